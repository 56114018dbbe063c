package amqp10

import (
	"sync"
	"time"

	"github.com/warrenmq/warren/protocol/wire10"
)

const (
	// maxUnwritten is how far a client may fall behind in reading before the connection stops reading from it.
	// Credit keeps deliveries from bringing that about by themselves.
	maxUnwritten = 4 << 20
	// maxPooledOutbox keeps a rare huge buffer out of the pool.
	maxPooledOutbox = 2 << 20
)

var outboxPool = sync.Pool{New: func() any { return new([]byte) }}

// outbox is frames that await the writer. An empty one holds no memory.
type outbox struct {
	out *[]byte
	// deliveryBytes is the part of it that credit keeps in bounds.
	deliveryBytes int
	// debtors are the links whose byte credit returns once it is written.
	debtors []*outbound

	// kept is the size of the messages that wait elsewhere: with the writer, or with their links.
	kept int

	writing, wroteRecently bool
	ended                  bool // nothing more is written
	beatTimer              *time.Timer
}

// put appends to the outbox. It needs the mutex.
func (c *connection) put(appendFrames func([]byte) []byte) {
	if c.ended {
		return
	}
	if c.out == nil {
		c.out = outboxPool.Get().(*[]byte)
	}
	*c.out = appendFrames(*c.out)
	if c.keep(0); !c.writing {
		c.writing = true
		c.workers.Go(c.write)
	}
}

// send queues a performative, whose fields may be nil for none. It needs the mutex.
func (c *connection) send(channel uint16, code uint64, fill func(wire10.Composite) wire10.Composite) {
	c.put(func(b []byte) []byte {
		performative := wire10.BeginFrame(b, channel, code)
		if fill != nil {
			performative = fill(performative)
		}
		return wire10.EndFrame(performative.End(), len(b))
	})
}

// reply is send for a caller that does not hold the mutex.
func (c *connection) reply(channel uint16, code uint64, fill func(wire10.Composite) wire10.Composite) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.send(channel, code, fill)
}

// keep changes what waits outside the outbox, and tells the socket the new total. It needs the mutex.
func (c *connection) keep(bytes int64) {
	if c.kept += int(bytes); c.out == nil {
		c.socket.NoteUnwritten(c.kept)
	} else {
		c.socket.NoteUnwritten(c.kept + len(*c.out))
	}
}

// write empties the outbox until it stays empty. Each round returns the byte
// credit of the deliveries that it wrote, which brings the next ones.
func (c *connection) write() {
	for {
		c.mutex.Lock()
		out, debtors := c.out, c.debtors
		if c.writing = out != nil; !c.writing {
			c.mutex.Unlock()
			return
		}
		c.out, c.debtors, c.deliveryBytes, c.wroteRecently = nil, nil, 0, true
		for _, link := range debtors {
			link.writing, link.unwritten = link.writing+link.unwritten, 0
		}
		c.keep(int64(len(*out)))
		c.mutex.Unlock()
		c.progress.Raise()

		written, err := c.socket.Conn.Write(*out)
		if c.socket.Sent.Add(uint64(written)); err != nil {
			c.socket.End(err) // writing stays set, so no other writer starts
			return
		}
		c.mutex.Lock()
		c.keep(-int64(written))
		c.mutex.Unlock()
		if *out = (*out)[:0]; cap(*out) <= maxPooledOutbox {
			outboxPool.Put(out)
		}
		for _, link := range debtors {
			if c.socket.MayFetch() {
				link.advance(link.repay)
			} else {
				c.workers.Go(func() { _ = link.advanceInTurn(link.repay) }) // fails only if the connection ends
			}
		}
	}
}

// beat sends an empty frame unless something else was written since the last call.
func (c *connection) beat() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.wroteRecently && !c.writing {
		c.put(func(b []byte) []byte { return append(b, wire10.EmptyFrame...) })
	}
	if c.wroteRecently = false; !c.ended {
		// A beat counts as a write, so an idle connection gets one at every other call.
		c.beatTimer = time.AfterFunc(c.peerIdleTimeout/4, c.beat)
	}
}
