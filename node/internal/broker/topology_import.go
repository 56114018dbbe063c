package broker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/routing"
	"github.com/warrenmq/warren/protocol"
)

// importBatch is how many records one change creates. Clients' changes get their turn between two.
const importBatch = 2000

// Topology is what is to be created in one virtual host. What exists already stays as it is.
type Topology struct {
	// VHost is the virtual host as it will be by then.
	VHost     *metadata.VHost
	Exchanges []protocol.Exchange
	Queues    []protocol.Queue
	Bindings  []protocol.Binding
}

// importer returns a session of the broker's own, good only for making records for a virtual host that may not exist yet.
func (b *Broker) importer(record *metadata.VHost) *session {
	s := &session{broker: b, vhost: &vhost{name: record.Name}}
	s.vhost.record.Store(record)
	return s
}

// CheckTopology says what would keep [Broker.CreateTopology] from finishing, if nothing changed meanwhile.
func (b *Broker) CheckTopology(view *metadata.View, t Topology) error {
	s := b.importer(t.VHost)
	v, exchangeTypes, queues := s.vhost, make(map[string]string), make(map[string]bool)
	for _, e := range standardExchanges {
		exchangeTypes[e.Name] = e.Type
	}
	for e := range metadata.All[metadata.Exchange](view) {
		if e.VHost == v.name {
			exchangeTypes[e.Name] = routing.MatchingType(e.Type, e.Arguments)
		}
	}
	for q := range metadata.All[metadata.Queue](view) {
		if q.VHost == v.name && q.Delays == "" {
			queues[q.Name] = true
		}
	}
	for _, e := range t.Exchanges {
		if !routing.KnownType(e.Type) {
			return protocol.PreconditionFailed.Errorf("%s: unknown exchange type '%s'", v.describe("exchange", e.Name), e.Type)
		} else if err := checkNewExchange(v.name, e); err != nil {
			return err
		}
		exchangeTypes[e.Name] = cmp.Or(exchangeTypes[e.Name], routing.MatchingType(e.Type, e.Arguments))
	}
	for _, q := range t.Queues {
		err := cmp.Or(checkUnreserved("queue", q.Name), checkNewQueue(q, s.newRecord(q)))
		if err == nil && !queues[q.Name] {
			err = v.checkRoomForQueue(q.Name, int64(len(queues)))
		}
		if queues[q.Name] = true; err != nil {
			return err
		}
	}
	for _, binding := range t.Bindings {
		if err := v.checkEnds(binding, func(name string) string { return exchangeTypes[name] }, queues[binding.Destination]); err != nil {
			return err
		}
	}
	return nil
}

// checkEnds takes the types of the exchanges that exist, and whether there is a queue with the destination's name.
func (v *vhost) checkEnds(b protocol.Binding, typeOf func(exchange string) string, queueExists bool) error {
	record, problem := v.bindingRecord(b), error(nil)
	switch {
	case typeOf(b.Source) == "":
		problem = fmt.Errorf("no exchange '%s'", b.Source)
	case b.ToExchange && typeOf(b.Destination) == "", !b.ToExchange && !queueExists:
		problem = fmt.Errorf("no %s '%s'", record.DestinationType, b.Destination)
	default:
		problem = routing.CheckBinding(typeOf(b.Source), routingBinding(record))
	}
	if problem != nil {
		return protocol.PreconditionFailed.Errorf("binding from '%s' to %s: %s", b.Source, v.describe(record.DestinationType, b.Destination), problem)
	}
	return nil
}

// CreateTopology creates, in a few changes, what has passed [Broker.CheckTopology].
func (b *Broker) CreateTopology(t Topology) error {
	opened, err := b.Administer(t.VHost.Name)
	if err != nil {
		return err
	}
	s := opened.(*session)
	if err := inBatches(s, t.Exchanges, s.addExchanges); err != nil {
		return err
	}
	if err := inBatches(s, t.Queues, s.addQueues); err != nil {
		return err
	}
	return inBatches(s, t.Bindings, s.addBindings)
}

func inBatches[T any](s *session, all []T, plan func(*metadata.Change, []T) error) error {
	for batch := range slices.Chunk(all, importBatch) {
		if err := s.update(func(c *metadata.Change) error { return plan(c, batch) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) addExchanges(c *metadata.Change, exchanges []protocol.Exchange) error {
	added := make(map[string]bool)
	for _, e := range exchanges {
		if !added[e.Name] && s.vhost.exchange(c.View, e.Name) == nil {
			added[e.Name] = true
			s.putExchange(c, e)
		}
	}
	return nil
}

func (s *session) addQueues(c *metadata.Change, queues []protocol.Queue) error {
	added := make(map[string]*metadata.Queue)
	// The batch counts while it is being placed, so that it is spread. The observer counts it for good.
	defer func() {
		for _, record := range added {
			s.broker.placer.Count(record, -1)
		}
	}()
	for _, q := range queues {
		if added[q.Name] != nil || s.vhost.queueRecord(c.View, q.Name) != nil {
			continue
		}
		record := s.newRecord(q)
		if err := cmp.Or(checkNewQueue(q, record), s.vhost.checkRoomForQueue(q.Name, int64(len(added)))); err != nil {
			return err
		}
		s.broker.place(c, s.vhost, record)
		s.broker.placer.Count(record, 1)
		added[q.Name] = record
	}
	return nil
}

func (s *session) addBindings(c *metadata.Change, bindings []protocol.Binding) error {
	v, added := s.vhost, make(map[metadata.Binding]bool)
	for _, b := range bindings {
		if err := v.checkEnds(b, func(name string) string {
			e := cmp.Or(v.exchange(c.View, name), new(metadata.Exchange))
			return routing.MatchingType(e.Type, e.Arguments)
		}, v.queueRecord(c.View, b.Destination) != nil); err != nil {
			return err
		}
		if record := v.bindingRecord(b); !added[*record] && metadata.Get(c.View, record) == nil {
			added[*record] = true
			c.Put(record)
		}
	}
	return nil
}
