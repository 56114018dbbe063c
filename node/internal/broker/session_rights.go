package broker

import (
	"cmp"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/access"
	"github.com/warrenmq/warren/node/internal/routing"
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/field"
)

const (
	// defaultExchange is the name under which permissions know the exchange with none.
	defaultExchange = "amq.default"
	// maxRemembered bounds the exchanges and keys that a session remembers as allowed.
	maxRemembered = 1024
)

// rights is a session's grants, as of one version of everyone's.
type rights struct {
	version uint64
	grants  *access.Grants
	// allowed holds the exchanges, and the topics, to which it has published. Matching a pattern costs more than routing.
	allowed map[topic]struct{}
}

// topic has a key only if that matters.
type topic struct {
	exchange, key string
	hasKey        bool
}

func (s *session) grants() *access.Grants {
	if s.user == "" {
		return access.Everything
	}
	if version := s.broker.access.Version(); s.rights.grants == nil || s.rights.version != version {
		s.rights = rights{version: version, grants: s.broker.access.Grants(s.vhost.name, s.user)}
	}
	return s.rights.grants
}

// check is the one place where a right to a queue or an exchange is refused.
func (s *session) check(right access.Right, kind, name string) error {
	if kind == metadata.ToExchange {
		name = cmp.Or(name, defaultExchange)
	}
	if !s.grants().Allows(right, name) {
		return protocol.AccessRefused.Errorf("%s access to %s refused for user '%s'", right, s.vhost.describe(kind, name), s.user)
	}
	return nil
}

func (s *session) checkTopic(right access.Right, exchange, key string) error {
	if e := s.vhost.servedExchange(exchange); e != nil && routing.MatchingType(e.record.Type, e.record.Arguments) == "topic" &&
		!s.grants().AllowsTopic(right, exchange, key) {
		return protocol.AccessRefused.Errorf(
			"%s access to topic '%s' in %s refused for user '%s'", right, key, s.vhost.describe("exchange", exchange), s.user)
	}
	return nil
}

// checkDetour checks a new queue or exchange that may pass its messages to an exchange.
func (s *session) checkDetour(kind, name string, exchange field.Value) error {
	if target, named := exchange.Text(); named {
		return cmp.Or(s.check(access.Read, kind, name), s.check(access.Write, metadata.ToExchange, target))
	}
	return nil
}

func (s *session) checkBinding(b *metadata.Binding) error {
	return cmp.Or(s.check(access.Write, b.DestinationType, b.Destination),
		s.check(access.Read, metadata.ToExchange, b.Source), s.checkTopic(access.Read, b.Source, b.Key))
}

// checkPublish checks all of a message's keys: those in CC and BCC route as well.
func (s *session) checkPublish(exchange []byte, keys [][]byte) error {
	grants := s.grants()
	if !grants.AllowsAll(access.Write) {
		if _, known := s.rights.allowed[topic{exchange: string(exchange)}]; !known {
			if err := s.check(access.Write, metadata.ToExchange, string(exchange)); err != nil {
				return err
			}
			s.rights.remember(topic{exchange: string(exchange)})
		}
	}
	for i := 0; i < len(keys) && grants.LimitsTopics(); i++ {
		if _, known := s.rights.allowed[topic{string(exchange), string(keys[i]), true}]; !known {
			if err := s.checkTopic(access.Write, string(exchange), string(keys[i])); err != nil {
				return err
			}
			// It may have passed only because there is no such topic exchange yet.
			if grants.AllowsTopic(access.Write, string(exchange), string(keys[i])) {
				s.rights.remember(topic{string(exchange), string(keys[i]), true})
			}
		}
	}
	return nil
}

func (r *rights) remember(t topic) {
	if r.allowed == nil || len(r.allowed) >= maxRemembered {
		r.allowed = make(map[topic]struct{})
	}
	r.allowed[t] = struct{}{}
}

// reviewRights ends what a user may do no longer. Anything that it begins is checked then.
func (b *Broker) reviewRights(vhost, user string) {
	grants := b.access.Grants(vhost, user)
	for _, s := range b.sessions.all() {
		if s.user != user || s.vhost.name != vhost {
			continue
		}
		if !grants.Admitted {
			s.client.Close(refusedVHost(vhost, user))
		}
		for _, c := range s.consumers() {
			if !grants.Allows(access.Read, c.queue.record.Name) {
				b.janitor.workers.Go(c.revoke)
			}
		}
	}
}

func refusedVHost(vhost, user string) string {
	return "access to vhost '" + vhost + "' refused for user '" + user + "'"
}

// Admits reports whether the user has permissions in the virtual host.
func (b *Broker) Admits(vhost, user string) bool { return b.access.Grants(vhost, user).Admitted }
