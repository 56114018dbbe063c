package broker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/cluster/rpc"
)

// A drained node says so again at each interval, and others believe it for a
// few of those. So a drain needs no majority, and ends with the process.
const drainInterval, drainBelief = time.Second, 3 * time.Second

const tellDrained rpc.Service[drainNotice, struct{}] = "drained"

type drainNotice struct {
	Node    metadata.ID
	Drained bool
}

type drainState struct {
	here atomic.Bool
	// others holds, by node, the time until which it counts as drained.
	others sync.Map
	// telling keeps this node's notices in order.
	telling sync.Mutex
}

// Drained reports whether this node is out of service.
func (b *Broker) Drained() bool { return b.drain.here.Load() }

func (b *Broker) drained(node metadata.ID) bool {
	if node == b.Node {
		return b.Drained()
	}
	until, found := b.drain.others.Load(node)
	return found && time.Now().Before(until.(time.Time))
}

func (b *Broker) serveDrain() {
	tellDrained.Serve(b.Transport, func(notice drainNotice) (struct{}, error) {
		if notice.Drained {
			b.drain.others.Store(notice.Node, time.Now().Add(drainBelief))
		} else if _, was := b.drain.others.LoadAndDelete(notice.Node); was {
			b.janitor.repair()
		}
		return struct{}{}, nil
	})
	b.janitor.every(drainInterval, func() {
		if b.Drained() {
			b.announceDrain()
			b.offerLeaderships(true) // it may have won an election since
		}
	})
}

func (b *Broker) announceDrain() {
	b.drain.telling.Lock()
	defer b.drain.telling.Unlock()
	ctx, cancel := context.WithTimeout(b.stopping, drainInterval)
	defer cancel()
	up, _ := b.nodes()
	tellDrained.AskAll(ctx, b.Transport, up, drainNotice{b.Node, b.Drained()})
}

// Drain takes the node out of service: it sends its clients away, admits no
// others, and is given no queue or leadership. It keeps its replicas.
func (b *Broker) Drain(ctx context.Context) error {
	b.drain.here.Store(true)
	b.announceDrain()
	b.sessions.disconnect(func(*session) bool { return true }, "Node was put into maintenance mode")
	return b.HandOver(ctx)
}

// Revive undoes [Broker.Drain].
func (b *Broker) Revive() {
	b.drain.here.Store(false)
	b.announceDrain()
}
