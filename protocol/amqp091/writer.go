package amqp091

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/protocol/wire091"
	"github.com/warrenmq/warren/storage/queue"
)

const (
	// maxReplyBytes is how far a client may fall behind in reading replies,
	// returns and confirms before the connection stops reading from it.
	maxReplyBytes = 4 << 20

	// The consumers of a connection share its delivery window, down to this much for each.
	minConsumerWindow = 8 << 10

	// missedHeartbeats is how many intervals of silence end a connection.
	missedHeartbeats = 2
)

// send queues a method from the reader.
func (c *connection) send(channel uint16, method wire091.Method) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.sendLocked(channel, method)
	c.noteCongestion()
}

func (c *connection) sendLocked(channel uint16, method wire091.Method) {
	c.reply(func(b []byte) []byte { return wire091.AppendMethod(b, channel, method) })
}

// reply queues frames other than deliveries. The caller holds the mutex.
func (c *connection) reply(appendFrames func([]byte) []byte) {
	c.out.open()
	before := len(c.out.bytes)
	c.out.bytes = appendFrames(c.out.bytes)
	c.out.replyBytes += len(c.out.bytes) - before
	c.startWriter()
}

// noteCongestion is for the reader to call, with the mutex held, after it has replied.
func (c *connection) noteCongestion() { c.congested = c.out.replyBytes > maxReplyBytes }

func (c *connection) repliesBackedUp() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.out.replyBytes > maxReplyBytes
}

// startWriter makes sure that a writer will come. The caller holds the mutex.
func (c *connection) startWriter() {
	if c.noteUnwritten(); !c.writing && !c.ended {
		c.writing = true
		c.workers.Go(c.write)
	}
}

func (c *connection) noteUnwritten() { c.socket.NoteUnwritten(c.beingWritten + c.out.size()) }

// grant is credit to give once the mutex is released.
type grant struct {
	subscription queue.Subscription
	credit       queue.Credit
}

func give(grants []grant) {
	for _, g := range grants {
		g.subscription.Grant(g.credit)
	}
}

// giveInTurn is give for a node that is short of memory for deliveries.
func (c *connection) giveInTurn(grants []grant) {
	for _, g := range grants {
		g.credit.Wait = true
		_ = c.socket.Fetch(func() { g.subscription.Grant(g.credit) }) // fails only if the connection ends
	}
}

// write empties the outbox until it stays empty. Each round returns the byte
// credit of the deliveries that it wrote, which brings the next ones.
func (c *connection) write() {
	var grants []grant
	for {
		c.mutex.Lock()
		batch := c.out
		if c.writing = batch.pooled != nil; !c.writing {
			c.mutex.Unlock()
			return
		}
		c.out, c.beingWritten, c.wroteRecently, grants = outbox{}, batch.size(), true, grants[:0]
		for _, debtor := range batch.debtors {
			grants = append(grants, grant{debtor.Subscription, queue.Credit{Bytes: debtor.refill(c.socket.DeliveryWindow())}})
		}
		c.mutex.Unlock()

		if batch.replyBytes > maxReplyBytes {
			c.socket.Wake()
		}
		written, err := batch.drain(c.socket.Conn)
		if c.socket.Sent.Add(uint64(written)); err != nil {
			// Writing stays set, so no other writer starts. The reader goes on through
			// what the client had sent, and stops once it can go no further.
			c.socket.Post(func() error { c.writeError = err; return nil })
			return
		}
		c.mutex.Lock()
		c.beingWritten = 0
		c.noteUnwritten()
		c.mutex.Unlock()
		if c.socket.MayFetch() {
			give(grants)
		} else if later := slices.Clone(grants); len(later) > 0 {
			c.workers.Go(func() { c.giveInTurn(later) })
		}
	}
}

// beat sends a heartbeat unless something else was written since the last call.
func (c *connection) beat() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.ended {
		return
	}
	if !c.wroteRecently && !c.writing {
		c.reply(wire091.AppendHeartbeat)
	}
	c.wroteRecently = false
	c.scheduleBeat()
}

func (c *connection) scheduleBeat() {
	// A beat counts as a write, so an idle connection gets one at every other call.
	c.heartbeatTimer = time.AfterFunc(c.heartbeat/4, c.beat)
}
