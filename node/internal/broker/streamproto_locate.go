package broker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/cluster/rpc"
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/storage/queue"
)

const (
	// askPresence asks a node where its clients reach it, and about its replicas of some streams.
	askPresence rpc.Service[[]metadata.ID, presence] = "stream-presence"

	// answerPatience is how long a node that seems up is given to answer, and electionPatience a stream to find a leader.
	answerPatience, electionPatience = time.Second, 3 * time.Second
)

type presence struct {
	Endpoint protocol.Endpoint
	// Leads has an entry for each replica that the node holds.
	Leads map[metadata.ID]bool
	// Consumers is how many read those replicas, by any protocol.
	Consumers int
}

func (s *StreamService) presence(streams []metadata.ID) (presence, error) {
	p := presence{Endpoint: s.endpoint, Leads: make(map[metadata.ID]bool)}
	for _, id := range streams {
		if held := s.holding(id); held.group != nil {
			p.Leads[id] = s.leads(held)
			p.Consumers += held.census().Consumers + s.subscriptions(id)
		}
	}
	return p, nil
}

// askAround returns the presence of each node that answers in time.
func (b *Broker) askAround(streams ...metadata.ID) map[metadata.ID]presence {
	ctx, cancel := context.WithTimeout(b.stopping, answerPatience)
	defer cancel()
	up, _ := b.nodes()
	return askPresence.AskAll(ctx, b.Transport, up, streams)
}

func (s streamSession) Locate(names []string) []protocol.Location {
	locations, ids := make([]protocol.Location, len(names)), make([]metadata.ID, len(names))
	for i, name := range names {
		found, err := s.Stream(name, protocol.Locate)
		if locations[i].Err = err; err == nil {
			ids[i] = found.(*openStream).record.ID
		}
	}
	ctx, cancel := context.WithTimeout(s.broker.stopping, electionPatience)
	defer cancel()
	poll(ctx, func() (complete bool) {
		answers := s.broker.askAround(ids...)
		complete = true
		for i, id := range ids {
			if id != 0 {
				locations[i] = s.service.locate(id, answers)
				complete = complete && locations[i].Err == nil
			}
		}
		return complete
	})
	return locations
}

func (s *StreamService) locate(id metadata.ID, answers map[metadata.ID]presence) protocol.Location {
	location := protocol.Location{Err: queue.ErrUnavailable}
	for _, node := range slices.Sorted(maps.Keys(answers)) {
		answer := answers[node]
		if leads, holds := answer.Leads[id]; leads && location.Err != nil {
			// Any node takes publishes, so this one can stand in for a leader that has no listener.
			location.Leader, location.Err = cmp.Or(answer.Endpoint, s.endpoint), nil
		} else if holds && answer.Endpoint != (protocol.Endpoint{}) {
			location.Followers = append(location.Followers, answer.Endpoint)
		}
	}
	return location
}
