package broker

import (
	"sync"
	"sync/atomic"
)

// creditBytes is how much a session may have with queues that have yet to answer.
// It goes on once half is back.
const creditBytes = 4 << 20

// credit is the back-pressure from queues to a publishing session.
type credit struct {
	used atomic.Int64

	mutex    sync.Mutex
	released chan struct{} // nil unless the session waits
}

func (c *credit) take(bytes int) { c.used.Add(int64(bytes)) }

func (c *credit) give(bytes int) {
	if now := c.used.Add(-int64(bytes)); now > creditBytes/2 || now+int64(bytes) <= creditBytes/2 {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.released != nil {
		close(c.released)
		c.released = nil
	}
}

// exhausted returns nil if there is credit, and otherwise a channel that is closed when there is.
func (c *credit) exhausted() <-chan struct{} {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.released == nil && c.used.Load() > creditBytes {
		c.released = make(chan struct{})
	}
	return c.released
}
