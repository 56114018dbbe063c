package sockets

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// outputUnit is what unwritten bytes are rounded down to, so that small writes share no counter.
	outputUnit = 4 << 10
	// turnTime is how long a fetch keeps its turn. A queue with no leader must not keep it for
	// long, but much less would let a busy node read more large messages at once than it has room for.
	turnTime = time.Second

	// NarrowWindow and wideWindow are the bounds of [Socket.DeliveryWindow].
	NarrowWindow, wideWindow = 256 << 10, 1 << 20
)

// outputBudget bounds what all clients have yet to read. When it is spent no more
// messages are fetched, and the clients that have stopped reading are sent away.
type outputBudget struct {
	used atomic.Int64
	// turns has a place for each message of the largest size that the budget holds.
	turns chan struct{}

	mutex sync.Mutex
	// relief is nil unless the budget is spent, and is closed when it no longer is.
	relief chan struct{}
}

// output is a socket's account with the [outputBudget].
type output struct{ unwritten atomic.Int64 }

// NoteUnwritten says how much waits for the client, or is being written. Any goroutine may call it.
func (s *Socket) NoteUnwritten(bytes int) {
	now := int64(bytes - bytes%outputUnit)
	if s.unwritten.Load() == now {
		return
	}
	change, set := now-s.unwritten.Swap(now), s.set
	if used := set.output.used.Add(change); (used > set.options.Budget) != (used-change > set.options.Budget) {
		set.reviewOutput()
	}
}

// MayFetch reports whether there is memory for more deliveries. Any goroutine may call it.
func (s *Socket) MayFetch() bool { return s.set.output.used.Load() <= s.set.options.Budget }

// DeliveryWindow is the byte credit that a connection's consumers share, once they have shown
// that they read. A wide one covers the round trip to a replicated queue. It narrows when the
// windows of all connections would take over a quarter of the budget. Any goroutine may call it.
func (s *Socket) DeliveryWindow() int64 {
	return min(max(s.set.options.Budget/4/max(s.set.size.Load(), 1), NarrowWindow), wideWindow)
}

// reviewOutput returns nil if the budget has room, and otherwise a channel that is closed when it has.
func (set *Set) reviewOutput() <-chan struct{} {
	b := &set.output
	b.mutex.Lock()
	defer b.mutex.Unlock()
	switch spent := b.used.Load() > set.options.Budget; {
	case spent && b.relief == nil:
		relief := make(chan struct{})
		b.relief = relief
		set.workers.Go(func() { set.dismissStalled(relief) })
	case !spent && b.relief != nil:
		close(b.relief)
		b.relief = nil
	}
	return b.relief
}

// Fetch waits for room, and then makes a call that may bring messages into memory. It fails,
// without the call, if the connection is to end. Any goroutine but the writer may call it.
func (s *Socket) Fetch(fetch func()) error {
	select {
	case s.set.output.turns <- struct{}{}:
	case <-s.life.Done():
		return context.Cause(s.life)
	}
	endTurn := sync.OnceFunc(func() { <-s.set.output.turns })
	defer endTurn()
	if err := s.AwaitRoom(); err != nil {
		return err
	}
	defer time.AfterFunc(turnTime, endTurn).Stop()
	fetch()
	return nil
}

// AwaitRoom waits until MayFetch holds, or the connection is to end. Any goroutine may call it.
func (s *Socket) AwaitRoom() error {
	for !s.MayFetch() {
		if relief := s.set.reviewOutput(); relief != nil {
			select {
			case <-relief:
			case <-s.life.Done():
				return context.Cause(s.life)
			}
		}
	}
	return nil
}

// dismissStalled sends away those that hold the most and read the least, until there is relief.
func (set *Set) dismissStalled(relief <-chan struct{}) {
	type holder struct {
		*Socket
		bytes int64
		sent  uint64
	}
	// Most shortages pass by themselves, and are not worth a look at every socket.
	lasts := func(d time.Duration) bool {
		select {
		case <-relief:
			return false
		case <-time.After(d):
			return true
		}
	}
	for lasts(set.patience / 10) {
		var holders []holder
		for _, s := range set.all() {
			if bytes := s.unwritten.Load(); bytes > 0 {
				holders = append(holders, holder{s, bytes, s.Sent.Load()})
			}
		}
		if !lasts(set.patience) {
			return
		}
		slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(b.bytes, a.bytes) })
		excess := set.output.used.Load() - set.options.Budget/4
		for _, h := range holders {
			if excess > 0 && h.Sent.Load()-h.sent < leastProgress && h.unwritten.Load() >= h.bytes {
				h.Dismiss(fmt.Sprintf("the node is short of memory, and the client has left %d bytes unread for %s", h.bytes, set.patience))
				excess -= h.bytes
			}
		}
	}
}
