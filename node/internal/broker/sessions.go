package broker

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/cluster/rpc"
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

// usage is what a user, and anyone in a virtual host, has open.
type usage struct{ VHostConnections, UserConnections, UserChannels int64 }

// askUsage takes a virtual host and a user.
const askUsage rpc.Service[[2]string, usage] = "usage"

func (b *Broker) serveSessionCalls() {
	askUsage.Serve(b.Transport, func(who [2]string) (found usage, _ error) {
		for _, s := range b.sessions.all() {
			if s.vhost.name == who[0] {
				found.VHostConnections++
			}
			if s.user == who[1] {
				found.UserConnections++
				found.UserChannels += int64(len(s.openChannels()))
			}
		}
		return found, nil
	})
}

// usage adds up the nodes that answer. Each counts what is being opened, so clients that race may all be refused, but not all let in.
func (s *session) usage() (total usage) {
	b := s.broker
	up, _ := b.nodes()
	for _, found := range askUsage.AskAll(b.stopping, b.Transport, up, [2]string{s.vhost.name, s.user}) {
		total.VHostConnections += found.VHostConnections
		total.UserConnections += found.UserConnections
		total.UserChannels += found.UserChannels
	}
	return total
}

func (s *session) userLimit(name string) (int64, bool) {
	if account := s.broker.User(s.user); account != nil {
		return limit(account.Limits, name)
	}
	return 0, false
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

// User returns a user's record, or nil.
func (b *Broker) User(name string) (user *metadata.User) {
	b.Metadata.Read(func(v *metadata.View) { user = metadata.Get(v, &metadata.User{Name: name}) })
	return user
}
