package broker

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/policy"
	"github.com/warrenmq/warren/node/internal/routing"
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/field"
	"github.com/warrenmq/warren/storage/queue"
	"github.com/warrenmq/warren/stream"
)

// The names of limits.
const (
	MaxConnections = "max-connections"
	MaxChannels    = "max-channels"
	MaxQueues      = "max-queues"
)

// vhost is a virtual host as this node serves it.
type vhost struct {
	name     string
	record   atomic.Pointer[metadata.VHost]
	policies atomic.Pointer[policy.Set]
	routes   routing.Table[*servedQueue]
	// exchanges holds each *servedExchange by name, the default one's too.
	exchanges sync.Map
	meter     protocol.Meter
	// queueCount is guarded by the metadata's view.
	queueCount int64
}

func (b *Broker) newVHost(name string) *vhost {
	v := &vhost{name: name, routes: routing.Table[*servedQueue]{Elsewhere: b.inboxFor, Local: b.isLocal}}
	v.policies.Store(new(policy.Set))
	v.exchanges.Store("", &servedExchange{record: DefaultExchange(name)})
	return v
}

// DefaultExchange describes a virtual host's exchange with no name, which is not in the metadata.
func DefaultExchange(vhost string) *metadata.Exchange {
	return &metadata.Exchange{VHost: vhost, Type: "direct", Durable: true}
}

func (b *Broker) vhost(name string) *vhost {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	return b.vhosts[name]
}

// describe names an exchange or a queue as RabbitMQ's errors do.
func describe(kind, name, vhost string) string {
	return kind + " '" + name + "' in vhost '" + vhost + "'"
}

func (v *vhost) describe(kind, name string) string { return describe(kind, name, v.name) }

func (v *vhost) notFound(kind, name string) error {
	return protocol.NotFound.Errorf("no %s", v.describe(kind, name))
}

func (v *vhost) servedExchange(name string) *servedExchange {
	found, _ := v.exchanges.Load(name)
	e, _ := found.(*servedExchange)
	return e
}

// limit returns a limit, and whether it is set.
func limit(limits map[string]int64, name string) (int64, bool) {
	most, set := limits[name]
	return most, set && most >= 0
}

// checkRoomForQueue is for a plan that has added so many queues already.
func (v *vhost) checkRoomForQueue(name string, added int64) error {
	if most, set := limit(v.record.Load().Limits, MaxQueues); set && v.queueCount+added >= most {
		return protocol.PreconditionFailed.Errorf("cannot declare queue '%s': queue limit in vhost '%s' (%d) is reached", name, v.name, most)
	}
	return nil
}

// Configuration is what a queue's arguments and policies come to.
type Configuration struct {
	policy.Applied
	Arguments field.Table
	Settings  queue.Settings
}

func (v *vhost) configurationOf(record *metadata.Queue) *Configuration {
	if record.Delays != "" {
		return delayConfiguration(record)
	}
	c := &Configuration{Applied: v.policies.Load().Match(queue.Type(record.Type), record.Name)}
	c.Arguments = c.Applied.Arguments(record.Arguments)
	c.Settings, _ = queue.ParseSettings(c.Kind, c.Arguments) // each value was checked before it was stored
	c.Settings.AutoDelete = record.AutoDelete
	return c
}

// Policies returns those that apply to a queue of some type, or to a [policy.Exchange].
func (b *Broker) Policies(vhostName string, kind queue.Type, name string) policy.Applied {
	if v := b.vhost(vhostName); v != nil {
		return v.policies.Load().Match(kind, name)
	}
	return policy.Applied{Kind: kind}
}

// Configuration returns a queue's, as it is now on this node, or nil.
func (b *Broker) Configuration(id metadata.ID) *Configuration {
	if q := b.servedByID(id); q != nil {
		return q.configuration.Load()
	}
	return nil
}

func (b *Broker) leastReplicas(record *metadata.Queue) int {
	if c := b.Configuration(record.ID); c != nil && c.Kind == queue.Quorum {
		least, _ := c.Definition().Get("target-group-size").Int()
		return int(least)
	}
	return 0
}

// routeThrough gives routing an exchange as it is under the policies.
func (v *vhost) routeThrough(r *metadata.Exchange) error {
	arguments := v.policies.Load().Match(policy.Exchange, r.Name).Arguments(r.Arguments)
	return v.routes.SetExchange(r.Name, routing.Exchange{Type: r.Type, Internal: r.Internal, Arguments: arguments})
}

// setPolicies applies new policies to the queues and exchanges that are there.
func (b *Broker) setPolicies(v *vhost, policies policy.Set) (err error) {
	before := v.policies.Swap(&policies)
	for name, e := range v.exchanges.Range {
		if name := name.(string); name != "" && err == nil && before.Match(policy.Exchange, name) != policies.Match(policy.Exchange, name) {
			err = v.routeThrough(e.(*servedExchange).record)
		}
	}
	for _, q := range b.servedQueues() {
		if q.vhost != v || q.forReplies || q.record.Delays != "" ||
			policies.Match(queue.Type(q.record.Type), q.record.Name) == q.configuration.Load().Applied {
			continue
		}
		next := v.configurationOf(q.record)
		if log, isStream := q.Queue.(*stream.Stream); isStream {
			log.Configure(next.Settings)
		}
		if held := b.holding(q.record.ID); !slices.Equal(q.configuration.Swap(next).Arguments, next.Arguments) && held.configure != nil {
			held.configure(next)
		}
	}
	b.janitor.repair()
	return err
}

// isLocal reports whether this node holds the queue, or a replica of it.
func (b *Broker) isLocal(q *servedQueue) bool { return slices.Contains(q.record.Nodes, b.Node) }
