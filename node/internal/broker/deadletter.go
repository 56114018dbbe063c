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
	*message.Message
	history deaths
	// owed, unless nil, lists the only targets that have yet to take it.
	owed []*servedQueue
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
	settings := q.settings()
	if settings.DeadLetterExchange == nil {
		return true // a policy has taken it away since they died
	}
	letters, now := make([]letter, len(dead)), time.Now()
	for i := range dead {
		m := &dead[i].Message
		if letters[i].Message = m; dead[i].Reason == queue.Due {
			endDelay(m)
		} else {
			letters[i].history = recordDeath(m, q.record.Name, dead[i].Reason, now)
			readdress(m, settings)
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
		if group := b.holding(q.record.ID).group; q.record.Group != nil && (group == nil || group.Leader() != uint64(b.Node)) {
			return false
		}
	}
}

// forward makes one attempt, and returns the letters that need another.
func (q *servedQueue) forward(letters []letter) (again []letter) {
	insist := q.settings().DeadLetterStrategy == queue.AtLeastOnce
	s, unrouted := newShipment(), make([]bool, len(letters))
	for i := range letters {
		l := &letters[i]
		from := *l.Message
		if q.record.Delays != "" {
			from.Exchange = []byte(q.record.Delays) // which may not be the one that it was published to
		}
		targets := s.findRoute(q.vhost, &from).Queues
		unrouted[i] = len(targets) == 0
		s.aim(slices.DeleteFunc(targets, func(target *servedQueue) bool {
			return l.history.cyclesThrough(target.record.Name) || l.owed != nil && !slices.Contains(l.owed, target)
		}))
		s.add(l.Message)
		l.owed = nil
	}
	for _, r := range s.sendAndWait(q.broker.stopping) {
		if insist || r.unavailable {
			letters[r.position].owed = append(letters[r.position].owed, r.queue)
		}
	}
	for i, l := range letters {
		if l.owed != nil || insist && unrouted[i] {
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
