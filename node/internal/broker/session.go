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
	owned  map[string]*metadata.Queue
	credit credit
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

func (s *session) Close() {
	if len(s.owned) == 0 || s.broker.stopping.Err() != nil {
		return // the next start deletes them
	}
	owned := slices.Collect(maps.Values(s.owned))
	if len(owned) > sweepSize || s.broker.deleteQueues(owned...) != nil {
		s.broker.janitor.doom(owned...)
	}
}
