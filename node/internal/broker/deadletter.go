package broker

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/protocol/wire091"
	"github.com/warrenmq/warren/storage/message"
	"github.com/warrenmq/warren/storage/queue"
)

// The pauses between attempts at a dead letter grow from the first to the second.
const minLetterDelay, maxLetterDelay = 50 * time.Millisecond, 2 * time.Second

// letter is a dead message on its way.
type letter struct {
	// Message has the address at which it died.
	*message.Message
	history deaths
	// served lists the targets that are done with it. Its route may gain others between attempts.
	served []*servedQueue
}

// DeadLetter implements [queue.Host]. As in RabbitMQ, a letter is dropped if it
// would go round for ever and, unless the strategy is at-least-once, if it has no
// route or its target refuses it. It waits for a target whose node is down.
func (q *servedQueue) DeadLetter(dead []queue.DeadLetter) bool {
	b := q.broker
	select {
	case <-b.loaded:
	case <-b.stopping.Done():
		return false
	}
	letters, now := make([]letter, len(dead)), time.Now()
	for i := range dead {
		m := &dead[i].Message
		if letters[i].Message = m; dead[i].Reason == queue.Due {
			endDelay(m)
		} else {
			letters[i].history = recordDeath(m, q.record.Name, dead[i].Reason, now)
		}
	}
	for delay := minLetterDelay; ; delay = min(2*delay, maxLetterDelay) {
		// A target that is being closed refuses everything, and that must not count.
		if letters = q.forward(letters); len(letters) == 0 || b.stopping.Err() != nil {
			return b.stopping.Err() == nil
		}
		if delay == minLetterDelay {
			b.Logger.Warn("dead letters wait for a queue that can take them", "queue", q.record.Name, "vhost", q.vhost.name)
		}
		select {
		case <-time.After(delay):
		case <-b.stopping.Done():
			return false
		}
		if q.record.Group != nil && !b.leads(b.holding(q.record.ID)) {
			return false
		}
	}
}

// forward makes one attempt, and returns the letters that need another.
func (q *servedQueue) forward(letters []letter) (again []letter) {
	// A policy may change the settings between attempts, as when it corrects an address that has no route.
	settings := q.settings()
	if settings.DeadLetterExchange == nil {
		return nil
	}
	insist := settings.DeadLetterStrategy == queue.AtLeastOnce
	s, owed := newShipment(), make([]bool, len(letters))
	for i := range letters {
		l := &letters[i]
		m := *l.Message
		if l.history != nil { // a delayed message has not died, and keeps its address
			readdress(&m, settings)
		}
		from := m
		if q.record.Delays != "" {
			from.Exchange = []byte(q.record.Delays) // which may not be the one that it was published to
		}
		targets := s.findRoute(q.vhost, &from).Queues
		owed[i] = insist && len(targets) == 0
		targets = slices.DeleteFunc(targets, func(target *servedQueue) bool {
			return l.history.cyclesThrough(target.record.Name) || slices.Contains(l.served, target)
		})
		l.served = append(l.served, targets...)
		s.aim(targets)
		s.add(&m)
	}
	for _, r := range s.sendAndWait(q.broker.stopping) {
		if l := &letters[r.position]; insist || r.unavailable {
			l.served = slices.DeleteFunc(l.served, func(target *servedQueue) bool { return target == r.queue })
			owed[r.position] = true
		}
	}
	for i, l := range letters {
		if owed[i] {
			again = append(again, l)
		}
	}
	return again
}

// readdress sends a dead message to the dead-letter exchange, and stops it from expiring again.
func readdress(m *message.Message, settings *queue.Settings) {
	m.Exchange = []byte(*settings.DeadLetterExchange)
	if key := settings.DeadLetterKey; key != nil {
		m.RoutingKey, m.Annotations = []byte(*key), m.Annotations.Without(bccHeader)
		m.SetHeaders(m.Headers().Without(ccHeader))
	}
	if m.HasTTL {
		m.Properties, m.HasTTL = wire091.Replace(m.Properties, wire091.Expiration, nil), false
	}
}
