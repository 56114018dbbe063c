package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/cluster/rpc"
)

const (
	// askLed asks a node which queues it leads.
	askLed rpc.Service[struct{}, []metadata.ID] = "led"
	// askHandOver asks a node to hand queues over, each to the given node.
	askHandOver rpc.Service[map[metadata.ID]metadata.ID, struct{}] = "hand-over"
)

// leads reports whether what this node holds is the leading replica of a queue.
func (b *Broker) leads(held holding) bool {
	return held.group != nil && held.group.Leader() == uint64(b.Node)
}

func (b *Broker) ledHere(struct{}) (led []metadata.ID, _ error) {
	for id, held := range b.holdings() {
		if b.leads(held) {
			led = append(led, id)
		}
	}
	return led, nil
}

func (b *Broker) transferLeaderships(moves map[metadata.ID]metadata.ID) (struct{}, error) {
	for id, to := range moves {
		if group := b.holding(id).group; group != nil {
			group.TransferLeadership(uint64(to))
		}
	}
	return struct{}{}, nil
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

// HandOver returns once this node leads no queue that another could lead.
func (b *Broker) HandOver(ctx context.Context) error {
	const retryPolls = 10
	led := b.offerLeaderships(true)
	if led == 0 {
		return nil
	}
	var polls, left int
	if poll(ctx, func() bool { polls++; left = b.offerLeaderships(polls%retryPolls == 0); return left == 0 }) {
		b.Logger.Info("other nodes now lead this one's queues", "queues", led)
		return nil
	}
	return fmt.Errorf("the node still leads %d queues, and hands them over as other replicas catch up", left)
}

// offerLeaderships counts the queues that this node leads and another could, and if told to act starts to hand them over.
func (b *Broker) offerLeaderships(act bool) (count int) {
	for id, held := range b.holdings() {
		q := b.servedByID(id)
		if q == nil || !b.leads(held) {
			continue
		}
		var nodes []metadata.ID
		if current := b.currentRecord(q.record); current != nil {
			nodes = slices.Clone(current.Nodes)
		}
		members := len(nodes)
		heirs := slices.DeleteFunc(nodes, func(node metadata.ID) bool { return node == b.Node || !b.usable(node) })
		if len(heirs) == 0 {
			continue
		}
		var heir metadata.ID // any: whichever is furthest ahead
		if count++; len(heirs) < members-1 {
			heir = heirs[count%len(heirs)]
		}
		if act {
			held.group.TransferLeadership(uint64(heir))
		}
	}
	return count
}
