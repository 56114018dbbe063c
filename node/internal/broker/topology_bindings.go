package broker

import (
	"cmp"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/routing"
	"github.com/warrenmq/warren/protocol"
)

func (s *session) Bind(b protocol.Binding) error {
	return s.changeBinding(b, func(c *metadata.Change, record *metadata.Binding) error {
		source := s.vhost.exchange(c.View, b.Source)
		switch {
		case source == nil:
			return s.vhost.notFound("exchange", b.Source)
		case b.ToExchange && s.vhost.exchange(c.View, b.Destination) == nil,
			!b.ToExchange && s.vhost.queueRecord(c.View, b.Destination) == nil:
			return s.vhost.notFound(record.DestinationType, b.Destination)
		}
		if err := routing.CheckBinding(routing.MatchingType(source.Type, source.Arguments), routingBinding(record)); err != nil {
			return protocol.PreconditionFailed.Errorf("%s", err)
		}
		if metadata.Get(c.View, record) == nil {
			c.Put(record)
		}
		return nil
	})
}

func (s *session) Unbind(b protocol.Binding) error {
	return s.changeBinding(b, func(c *metadata.Change, record *metadata.Binding) error {
		if current := metadata.Get(c.View, record); current != nil {
			c.DeleteBindings(current)
		}
		return nil
	})
}

func (v *vhost) bindingRecord(b protocol.Binding) *metadata.Binding {
	record := &metadata.Binding{
		VHost: v.name, Source: b.Source, DestinationType: metadata.ToQueue, Destination: b.Destination,
		Key: b.Key, Arguments: string(b.Arguments.Sorted()),
	}
	if b.ToExchange {
		record.DestinationType = metadata.ToExchange
	}
	return record
}

func (s *session) changeBinding(b protocol.Binding, plan func(*metadata.Change, *metadata.Binding) error) error {
	if b.Source == "" || b.ToExchange && b.Destination == "" {
		return errDefaultExchange
	}
	record := s.vhost.bindingRecord(b)
	if err := s.checkBinding(record); err != nil {
		return err
	}
	return s.update(func(c *metadata.Change) error {
		if q := s.vhost.queueRecord(c.View, b.Destination); q != nil && !b.ToExchange {
			if err := cmp.Or(s.checkAccess(q), checkOrdinary(q)); err != nil {
				return err
			}
		}
		return plan(c, record)
	})
}
