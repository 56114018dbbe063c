package streams

import (
	"github.com/warrenmq/warren/protocol/wirestream"
	"github.com/warrenmq/warren/storage/offsetlog"
)

// shareBytes is roughly how much one subscription sends before replies and the others get their turn.
const shareBytes = 1 << 20

// share is a subscription's part in one round of the writer.
type share struct {
	subscription *subscription
	reader       offsetlog.Reader
	credit       int
}

// takeDue empties the writer's list. The caller holds the mutex.
func (c *connection) takeDue(shares []share) []share {
	for _, s := range c.due {
		if s.due = false; s.reader != nil {
			shares = append(shares, share{s, s.reader, s.Credit})
		}
	}
	clear(c.due)
	c.due = c.due[:0]
	return shares
}

func (c *connection) deliver(out *outbox, share share, version uint16) {
	var (
		s             = share.subscription
		last          wirestream.Delivery
		chunks, bytes int
		messages      uint64
		caughtUp      bool
	)
	for chunks < share.credit && bytes < shareBytes && out.err == nil {
		next, err := share.reader.Next()
		if err == nil && next != nil {
			last = wirestream.Delivery{Subscription: wirestream.ID(s.ID), Committed: next.Committed, Header: next.Header}
			err = out.addChunk(last, version, next)
		}
		if err != nil {
			c.failSubscription(s, err)
			return
		}
		if caughtUp = next == nil; caughtUp {
			break
		}
		chunks, bytes, messages = chunks+1, bytes+int(next.Size), messages+uint64(next.Records)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if s.Credit, s.Consumed = s.Credit-chunks, s.Consumed+messages; chunks > 0 {
		s.Offset, s.Lag = last.First, max(last.Committed, last.First)-last.First
	}
	if !caughtUp {
		c.markDue(s)
	}
}

// failSubscription deals with a log that cannot be read.
func (c *connection) failSubscription(s *subscription, err error) {
	if codeOf(err) == wirestream.InternalError {
		c.socket.End(wirestream.InternalError.Errorf("reading stream '%s': %s", s.Stream, err))
	} else {
		c.lose(&s.attachment, s.Stream)
	}
}
