package broker

import (
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/protocol/sockets"
)

// maxCrowd is how many publishers may be handing messages to queues before others wait to begin.
const maxCrowd = 128

// crowd keeps thousands of publishers from all copying their messages, only to line up at the
// same queues. Handing over never waits for a sync or another node, so a wait here is short.
type crowd struct {
	inside atomic.Int32
	// line is held by the one that is next.
	line sync.Mutex
	left sockets.Signal
}

func (c *crowd) enter() { c.inside.Add(1) }

func (c *crowd) leave() {
	if c.inside.Add(-1) == maxCrowd-1 {
		c.left.Raise()
	}
}

func (c *crowd) awaitRoom() {
	if c.inside.Load() < maxCrowd {
		return
	}
	c.line.Lock()
	defer c.line.Unlock()
	for c.inside.Load() >= maxCrowd {
		<-c.left
	}
}
