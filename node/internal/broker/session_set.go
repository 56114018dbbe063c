package broker

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/protocol"
)

// sessionSet is the sessions of this node's connections.
type sessionSet struct {
	mutex   sync.Mutex
	members map[*session]struct{}
}

func (set *sessionSet) add(s *session) {
	set.mutex.Lock()
	defer set.mutex.Unlock()
	if set.members == nil {
		set.members = make(map[*session]struct{})
	}
	set.members[s] = struct{}{}
}

func (set *sessionSet) remove(s *session) bool {
	set.mutex.Lock()
	defer set.mutex.Unlock()
	_, found := set.members[s]
	delete(set.members, s)
	return found
}

func (set *sessionSet) all() []*session {
	set.mutex.Lock()
	defer set.mutex.Unlock()
	return slices.Collect(maps.Keys(set.members))
}

func (set *sessionSet) disconnect(chosen func(*session) bool, reason string) (count int) {
	for _, s := range set.all() {
		if chosen(s) {
			s.client.Close(reason)
			count++
		}
	}
	return count
}

func (s *session) Identify(client protocol.Client) error {
	s.client, s.since = client, time.Now()
	s.broker.sessions.add(s)
	s.broker.churn.connectionsOpened.Add(1)
	refused := refusedVHost(s.vhost.name, s.user)
	if !s.grants().Admitted { // it may have been revoked before the session could be found
		return protocol.NotAllowed.Errorf("%s", refused)
	}
	if err := s.broker.hasRoom(); err != nil {
		return err
	}
	if most, set := limit(s.vhost.record.Load().Limits, MaxConnections); set && s.usage().VHostConnections > most {
		return protocol.NotAllowed.Errorf("%s: connection limit (%d) is reached", refused, most)
	}
	if most, set := s.userLimit(MaxConnections); set && s.usage().UserConnections > most {
		return protocol.NotAllowed.Errorf("connection refused for user '%s': user connection limit (%d) is reached", s.user, most)
	}
	return nil
}

// Disconnect starts to close the chosen connections to this node, and returns their number.
func (b *Broker) Disconnect(chosen func(Connection) bool, reason string) int {
	return b.sessions.disconnect(func(s *session) bool { return chosen(s.describe()) }, reason)
}
