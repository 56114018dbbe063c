package broker

import (
	"time"

	"github.com/warrenmq/warren/cluster/rpc"
	"github.com/warrenmq/warren/protocol"
)

// The names of limits.
const (
	MaxConnections = "max-connections"
	MaxChannels    = "max-channels"
	MaxQueues      = "max-queues"
)

// limit returns a limit, and whether it is set.
func limit(limits map[string]int64, name string) (int64, bool) {
	most, set := limits[name]
	return most, set && most >= 0
}

func (s *session) userLimit(name string) (int64, bool) {
	if account := s.broker.User(s.user); account != nil {
		return limit(account.Limits, name)
	}
	return 0, false
}

// usage is what a user, and anyone in a virtual host, has open.
type usage struct{ VHostConnections, UserConnections, UserChannels int64 }

// askUsage takes a virtual host and a user.
const askUsage rpc.Service[[2]string, usage] = "usage"

func (b *Broker) usageHere(who [2]string) (found usage, _ error) {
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

// checkRoom refuses a connection, which is counted already, that this node cannot take.
func (b *Broker) checkRoom() error {
	if b.Drained() {
		return protocol.NotAllowed.Errorf("connection refused: the node is in maintenance mode")
	}
	if b.ConnectionMax >= 0 && b.sessions.count() > b.ConnectionMax {
		return protocol.NotAllowed.Errorf("connection refused: node connection limit (%d) is reached", b.ConnectionMax)
	}
	return nil
}

func (s *session) Identify(client protocol.Client) error {
	s.client, s.since = client, time.Now()
	s.broker.sessions.add(s)
	s.broker.churn.connectionsOpened.Add(1)
	refused := refusedVHost(s.vhost.name, s.user)
	if !s.grants().Admitted { // it may have been revoked before the session could be found
		return protocol.NotAllowed.Errorf("%s", refused)
	}
	if err := s.broker.checkRoom(); err != nil {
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
