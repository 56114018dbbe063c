package broker

import (
	"fmt"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/routing"
)

// observe makes the node match a change in the metadata. Nothing else opens or
// deletes a declared queue, so what a crash left half done is finished at the next start.
func (b *Broker) observe(event metadata.Event) {
	if old, ok := event.Old.(*metadata.Queue); ok {
		b.placer.Count(old, -1)
		if next, _ := event.New.(*metadata.Queue); next == nil || next.ID != old.ID {
			b.unserve(old)
		}
	}
	if event.New == nil {
		b.withdraw(event.Old)
	} else if err := b.adopt(event.New); err != nil {
		b.stop(err)
		b.Fail(err)
	}
}

func (b *Broker) adopt(record metadata.Record) error {
	switch r := record.(type) {
	case *metadata.VHost:
		b.mutex.Lock()
		defer b.mutex.Unlock()
		if b.vhosts[r.Name] == nil {
			b.vhosts[r.Name] = &vhost{name: r.Name, routes: routing.Table[*servedQueue]{Elsewhere: b.inboxFor}}
		}
	case *metadata.Node:
		b.janitor.repair()
	case *metadata.Exchange:
		v := b.vhost(r.VHost)
		if err := v.routes.SetExchange(r.Name, routing.Exchange{Type: r.Type, Internal: r.Internal, Arguments: r.Arguments}); err != nil {
			return fmt.Errorf("loading %s: %w", v.describe("exchange", r.Name), err)
		}
	case *metadata.Queue:
		return b.adoptQueue(r)
	case *metadata.Binding:
		b.vhost(r.VHost).routes.Bind(r.Source, routingBinding(r))
	case *metadata.Tombstone:
		if r.Node == b.Node {
			b.erase(r.Queue, func() { b.janitor.retire(r) })
		}
	}
	return nil
}

func (b *Broker) withdraw(record metadata.Record) {
	switch r := record.(type) {
	case *metadata.Exchange:
		b.vhost(r.VHost).routes.RemoveExchange(r.Name)
	case *metadata.Binding:
		b.vhost(r.VHost).routes.Unbind(r.Source, routingBinding(r))
	}
}

func (b *Broker) adoptQueue(record *metadata.Queue) error {
	b.placer.Count(record, 1)
	v := b.vhost(record.VHost)
	if q := v.routes.Queue(record.Name); q != nil {
		return b.followGroup(q, record)
	}
	if b.outlived(record) {
		b.janitor.doom(record)
		return nil
	}
	return b.serve(&servedQueue{broker: b, vhost: v, record: record})
}

// outlived reports whether the queue was a transient one of an earlier run of this node.
func (b *Broker) outlived(record *metadata.Queue) bool {
	return record.Run != 0 && record.Run != b.run && record.Nodes[0] == b.Node
}

func routingBinding(b *metadata.Binding) routing.Binding {
	return routing.Binding{
		Destination: routing.Destination{Name: b.Destination, IsExchange: b.DestinationType == metadata.ToExchange},
		Key:         b.Key, Arguments: b.Arguments,
	}
}
