package streams

import (
	"time"

	"github.com/warrenmq/warren/protocol/wirestream"
)

// maxReplyBytes is how far a client may fall behind in reading replies and
// confirms before the connection stops reading from it.
const maxReplyBytes = 4 << 20

func answerTo(request wirestream.Command, code wirestream.Code, body wirestream.Body) wirestream.Command {
	return wirestream.Command{Key: request.Key | wirestream.Response, Correlation: request.Correlation, Code: code, Body: body}
}

func (c *connection) answer(request wirestream.Command, code wirestream.Code, body wirestream.Body) {
	c.send(answerTo(request, code, body))
}

func (c *connection) send(command wirestream.Command) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.queue(command)
}

// queue is send for a caller that holds the mutex.
func (c *connection) queue(command wirestream.Command) {
	c.replies = command.Append(c.replies)
	c.startWriter()
}

// request queues a command with a new correlation, which it returns. The caller holds the mutex.
func (c *connection) request(command wirestream.Command) uint32 {
	c.correlation++
	command.Correlation = c.correlation
	c.queue(command)
	return c.correlation
}

func (c *connection) awaitRoomToReply() error {
	for {
		c.mutex.Lock()
		backlog := len(c.replies)
		c.mutex.Unlock()
		if backlog <= maxReplyBytes {
			return nil
		}
		if err := c.socket.Await(c.progress); err != nil {
			return err
		}
	}
}

// startWriter makes sure that a writer will come. The caller holds the mutex.
func (c *connection) startWriter() {
	if !c.writing && !c.ended {
		c.writing = true
		c.writer.Go(c.write)
	}
}

// write works in rounds until nothing is left. A round sends the replies, and
// then chunks for the subscriptions that were active after the last of those.
func (c *connection) write() {
	out := newOutbox(c.socket)
	defer out.release()
	var shares []share
	for {
		c.mutex.Lock()
		retired, version := c.retired, c.deliverVersion
		out.bytes, shares = append(out.bytes, c.replies...), c.takeDue(shares[:0])
		if c.replies, c.retired = c.replies[:0], nil; cap(c.replies) > keptReplyBytes {
			c.replies = nil
		}
		c.writing = len(out.bytes)+len(shares)+len(retired) > 0
		idle := !c.writing
		c.mutex.Unlock()
		if idle {
			return
		}
		c.progress.Raise()
		for _, reader := range retired {
			reader.Close()
		}
		if len(shares) > 0 && !c.socket.MayFetch() {
			out.flush()
			_ = c.socket.AwaitRoom() // the chunks that are due go out before the end, too
		}
		for _, share := range shares {
			c.deliver(out, share, version)
		}
		if out.flush(); out.err != nil {
			c.socket.End(out.err) // writing stays set, so no other writer starts
			return
		}
	}
}

// keptReplyBytes is the most room for replies that a connection keeps between rounds.
const keptReplyBytes = 16 << 10

// scheduleBeat sends a heartbeat each half interval in which little else was written. The caller holds the mutex.
func (c *connection) scheduleBeat() {
	const heartbeatSize = 8
	before := c.socket.Sent.Load()
	c.heartbeatTimer = time.AfterFunc(c.heartbeat/2, func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.ended {
			return
		}
		if !c.writing && c.socket.Sent.Load()-before <= heartbeatSize {
			c.queue(wirestream.Command{Key: wirestream.KeyHeartbeat})
		}
		c.scheduleBeat()
	})
}
