package broker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/cluster/placement"
	"github.com/warrenmq/warren/cluster/rpc"
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/raftlog"
)

const (
	// askReplica asks a node how its replica of a queue stands.
	askReplica rpc.Service[metadata.ID, raftlog.Status] = "replica"
	// askLed asks a node which queues it leads.
	askLed rpc.Service[struct{}, []metadata.ID] = "led"
	// askHandOver asks a node to hand queues over, each to the given node.
	askHandOver rpc.Service[map[metadata.ID]metadata.ID, struct{}] = "hand-over"

	pollInterval = 20 * time.Millisecond
)

// ReplicaStatus tells how this node's replica of a queue stands, if it has one.
func (b *Broker) ReplicaStatus(id metadata.ID) (raftlog.Status, error) {
	if group := b.holding(id).group; group != nil {
		return group.Inspect()
	}
	return raftlog.Status{}, raftlog.ErrStopped
}

func (b *Broker) serveReplicaCalls() {
	askReplica.Serve(b.Transport, b.ReplicaStatus)
	askLed.Serve(b.Transport, func(struct{}) (led []metadata.ID, _ error) {
		for id, held := range b.holdings() {
			if held.group != nil && held.group.Leader() == uint64(b.Node) {
				led = append(led, id)
			}
		}
		return led, nil
	})
	askVoters.Serve(b.Transport, b.voters)
	askHandOver.Serve(b.Transport, func(moves map[metadata.ID]metadata.ID) (struct{}, error) {
		for id, to := range moves {
			if group := b.holding(id).group; group != nil {
				group.TransferLeadership(uint64(to))
			}
		}
		return struct{}{}, nil
	})
}

func (b *Broker) nodeName(id metadata.ID) (name string) {
	name = id.String()
	b.Metadata.Read(func(view *metadata.View) {
		for node := range metadata.All[metadata.Node](view) {
			if node.ID == id {
				name = node.Name
			}
		}
	})
	return name
}

func findNode(view *metadata.View, name string) (metadata.ID, error) {
	if node := metadata.Get(view, &metadata.Node{Name: name}); node != nil {
		return node.ID, nil
	}
	return 0, protocol.NotFound.Errorf("no node '%s' in the cluster", name)
}

// Replica is how one node's replica of a queue stands.
type Replica struct {
	Node string
	// Status has no Role if the node did not answer.
	raftlog.Status
}

// Replicas asks the nodes of a replicated queue how they stand.
func (b *Broker) Replicas(ctx context.Context, q *metadata.Queue) (replicas []Replica, err error) {
	if q.Group == nil {
		return nil, placement.ErrNotReplicated
	}
	answers := askReplica.AskAll(ctx, b.Transport, q.Nodes, q.ID)
	for _, node := range q.Nodes {
		replicas = append(replicas, Replica{b.nodeName(node), answers[node]})
	}
	slices.SortFunc(replicas, func(a, b Replica) int { return strings.Compare(a.Node, b.Node) })
	return replicas, nil
}

// Resizing is what came of adding or removing one queue's replica.
type Resizing struct {
	Queue *metadata.Queue
	// Size is how many replicas the queue now has.
	Size int
	Err  error
}

// Resize adds a replica on a node, or removes it, for each chosen queue that is
// replicated. It returns once the groups have followed, or the context has ended.
func (b *Broker) Resize(ctx context.Context, nodeName string, grow bool, chosen func(*metadata.Queue) bool) (results []Resizing, err error) {
	change, step := placement.Shrink, -1
	if grow {
		change, step = placement.Grow, 1
	}
	var node metadata.ID
	err = b.Metadata.Update(func(c *metadata.Change) (err error) {
		if node, err = findNode(c.View, nodeName); err != nil {
			return err
		}
		if grow && !b.placer.Usable(node) {
			return protocol.PreconditionFailed.Errorf("node '%s' is down or drained", nodeName)
		}
		results = nil
		for q := range metadata.All[metadata.Queue](c.View) {
			if q.Group != nil && chosen(q) {
				result := Resizing{q, len(placement.Staying(q)), change(c, q, node)}
				if result.Err == nil {
					result.Size += step
				}
				results = append(results, result)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, result := range results {
		if result.Err == nil && !poll(ctx, func() bool { return b.resized(ctx, result.Queue, node, grow) }) {
			results[i].Err = errors.New("the queue has yet to follow, and will when a majority of its nodes is up and has caught up")
		}
	}
	return results, nil
}

func (b *Broker) resized(ctx context.Context, q *metadata.Queue, node metadata.ID, grown bool) (done bool) {
	var current *metadata.Queue
	b.Metadata.Read(func(view *metadata.View) { current = metadata.Get(view, q) })
	if current == nil || !slices.Contains(current.Nodes, node) {
		return true
	}
	status, _ := askReplica.Ask(ctx, b.Transport, node, q.ID) // no answer is no voter
	return grown && status.Voter
}

// poll reports whether the condition came to hold before the context ended.
func poll(ctx context.Context, holds func() bool) bool {
	for ticks := time.Tick(pollInterval); !holds(); {
		select {
		case <-ticks:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// Leaders returns the node that leads each replicated queue that has a leader.
func (b *Broker) Leaders(ctx context.Context) map[metadata.ID]metadata.ID {
	up, _ := b.nodes()
	leaders := make(map[metadata.ID]metadata.ID)
	for node, led := range askLed.AskAll(ctx, b.Transport, up, struct{}{}) {
		for _, id := range led {
			leaders[id] = node
		}
	}
	return leaders
}

// Rebalance spreads the leaders of the chosen queues evenly, and returns how many each node then has.
func (b *Broker) Rebalance(ctx context.Context, chosen func(*metadata.Queue) bool) (counts map[string]int, err error) {
	const retryPolls = 25
	var queues []*metadata.Queue
	b.Metadata.Read(func(view *metadata.View) {
		for q := range metadata.All[metadata.Queue](view) {
			if q.Group != nil && chosen(q) {
				queues = append(queues, q)
			}
		}
	})
	leaders := b.Leaders(ctx)
	goal, polls := b.placer.Balance(queues, leaders), 0
	if !poll(ctx, func() (done bool) {
		leaders, done = b.Leaders(ctx), true
		moves := make(map[metadata.ID]metadata.ID)
		for id, to := range goal {
			if leaders[id] != to {
				moves[id], done = to, false
			}
		}
		if polls++; !done && polls%retryPolls == 1 {
			up, _ := b.nodes()
			askHandOver.AskAll(ctx, b.Transport, up, moves)
		}
		return done
	}) {
		return nil, errors.New("some leaders have not moved in time")
	}
	counts = make(map[string]int)
	for _, q := range queues {
		if leader := leaders[q.ID]; leader != 0 {
			counts[b.nodeName(leader)]++
		}
	}
	return counts, nil
}
