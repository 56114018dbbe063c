package broker

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/cluster/rpc"
	"github.com/warrenmq/warren/protocol"
)

// askMembers asks a node for its members of a group of single active consumers.
const askMembers rpc.Service[memberQuery, []standing] = "stream-members"

type groupKey struct {
	Stream metadata.ID
	Name   string
}

type memberQuery struct {
	Group groupKey
	// Changed asks the node to review its own members.
	Changed bool
}

// standing is what other nodes know of a member. Times are in nanoseconds, and serve only to rank members.
type standing struct {
	ID     metadata.ID
	Joined int64
	// Partition is the stream's position in the member's super stream, or -1.
	Partition int
	// Holding lasts from a claim on the turn until that is withdrawn or yielded.
	Holding bool
	// ActiveSince is zero unless the member has been told that it is active, and not since that it is not.
	ActiveSince int64
}

// consumerGroup is this node's part of a group. It is guarded by the service's lock.
type consumerGroup struct {
	key     groupKey
	stream  *openStream
	members []*member
	// reviewing is set while a goroutine works on the group, and stale if that must look again.
	reviewing, stale bool
	// changed is set while other nodes have yet to hear of a change.
	changed bool
}

type member struct {
	standing
	service *StreamService
	group   *consumerGroup
	turn    func(active bool)
	// yielding lasts from the end of the member's turn until it has stopped.
	yielding bool
}

func (o *openStream) Join(name, superStream string, turn func(active bool)) protocol.Membership {
	s, key := o.session.service, groupKey{o.record.ID, name}
	partitions, _ := o.session.Partitions(superStream) // without a super stream it is a plain group
	m := &member{service: s, turn: turn, standing: standing{
		ID: metadata.NewID(), Joined: time.Now().UnixNano(),
		Partition: slices.IndexFunc(partitions, func(p protocol.Partition) bool { return p.Stream == o.record.Name }),
	}}
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.groups[key] == nil {
		s.groups[key] = &consumerGroup{key: key, stream: o}
	}
	m.group = s.groups[key]
	m.group.members = append(m.group.members, m)
	s.review(m.group, true)
	return m
}

func (m *member) Yield() {
	m.service.lock.Lock()
	defer m.service.lock.Unlock()
	if slices.Contains(m.group.members, m) {
		m.Holding, m.yielding = false, false
		m.service.review(m.group, true)
	}
}

func (m *member) Leave() {
	m.service.lock.Lock()
	defer m.service.lock.Unlock()
	if i := slices.Index(m.group.members, m); i >= 0 {
		m.group.members = slices.Delete(m.group.members, i, i+1)
		m.service.review(m.group, true)
	}
}

func (s *StreamService) members(query memberQuery) (standings []standing, _ error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if g := s.groups[query.Group]; g != nil {
		for _, m := range g.members {
			standings = append(standings, m.standing)
		}
		if query.Changed {
			s.review(g, false)
		}
	}
	return standings, nil
}

// reviewAll follows a node's coming or going.
func (s *StreamService) reviewAll() {
	s.lock.Lock()
	defer s.lock.Unlock()
	for _, g := range s.groups {
		s.review(g, true)
	}
}
