package broker

import (
	"sync"
	"sync/atomic"
)

// creditBytes is how much a session may have with queues that have yet to answer. It goes on
// once half is back. While all sessions together are over the node's budget, each gets scantCreditBytes:
// none is stopped by the others' queues, as those may never answer.
const creditBytes, scantCreditBytes = 4 << 20, 32 << 10

// creditPool is what all sessions have used together, and the node's budget for that.
type creditPool struct {
	used   atomic.Int64
	budget int64
}

// credit is the back-pressure from queues to a publishing session.
type credit struct {
	used atomic.Int64
	pool *creditPool
	// resumeAt, unless zero, is the use at which the session that waits goes on.
	resumeAt atomic.Int64

	mutex    sync.Mutex
	released chan struct{} // nil unless the session waits
}

func (c *credit) take(bytes int) {
	c.used.Add(int64(bytes))
	c.pool.used.Add(int64(bytes))
}

func (c *credit) give(bytes int) {
	if c.take(-bytes); c.resumeAt.Load() > 0 {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.releaseIfDue()
	}
}

func (c *credit) releaseIfDue() {
	if c.released != nil && c.used.Load() <= c.resumeAt.Load() {
		close(c.released)
		c.released = nil
		c.resumeAt.Store(0)
	}
}

// exhausted returns nil if there is credit, and otherwise a channel that is closed when there is.
func (c *credit) exhausted() <-chan struct{} {
	limit := int64(creditBytes)
	if c.pool.used.Load() > c.pool.budget {
		limit = scantCreditBytes
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.released == nil && c.used.Load() > limit {
		c.released = make(chan struct{})
		c.resumeAt.Store(limit / 2)
		c.releaseIfDue() // the answers may have come before the mark was set
	}
	return c.released
}
