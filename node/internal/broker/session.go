package broker

import (
	"maps"
	"slices"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/protocol"
)

type session struct {
	broker *Broker
	vhost  *vhost
	user   string
	id     metadata.ID
	// owned holds the session's exclusive queues, by name.
	owned map[string]*metadata.Queue
	// ownedLimit is the size at which owned is next rid of queues that have gone by themselves.
	ownedLimit int
	credit     credit
}

// Open implements [protocol.Broker].
func (b *Broker) Open(user, vhost string) (protocol.Session, error) {
	v := b.vhost(vhost)
	if v == nil {
		return nil, protocol.NotAllowed.Errorf("vhost %s not found", vhost)
	}
	return &session{broker: b, vhost: v, user: user, id: metadata.NewID()}, nil
}

func (s *session) HeldBack() (string, <-chan struct{}) {
	if reason, changed := s.broker.Alarms.Raised(); changed != nil {
		return reason, changed
	}
	return "", s.credit.exhausted()
}

// own notes an exclusive queue, before it is created: a change that seems to have failed may yet take effect.
func (s *session) own(record *metadata.Queue) {
	if s.owned == nil {
		s.owned = make(map[string]*metadata.Queue)
	}
	if len(s.owned) >= s.ownedLimit {
		maps.DeleteFunc(s.owned, func(name string, _ *metadata.Queue) bool { return s.vhost.routes.Queue(name) == nil })
		s.ownedLimit = 2*len(s.owned) + 16
	}
	s.owned[record.Name] = record
}

func (s *session) Close() {
	if len(s.owned) == 0 || s.broker.stopping.Err() != nil {
		return // the next start deletes them
	}
	owned := slices.Collect(maps.Values(s.owned))
	if len(owned) > sweepSize || s.broker.deleteQueues(owned...) != nil {
		s.broker.janitor.doom(owned...)
	}
}
