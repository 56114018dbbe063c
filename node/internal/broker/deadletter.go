package broker

import (
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/protocol/wire091"
	"github.com/warrenmq/warren/storage/message"
	"github.com/warrenmq/warren/storage/queue"
)

// DeadLetter implements [queue.Host]. As in RabbitMQ, a letter is dropped if it
// has no route, if its target refuses it, or if it would go round for ever.
func (q *servedQueue) DeadLetter(letters []queue.DeadLetter) bool {
	b := q.broker
	select {
	case <-b.loaded:
	case <-b.stopping.Done():
		return false
	}
	s, now := newShipment(), time.Now()
	for i := range letters {
		m := &letters[i].Message
		history := recordDeath(m, q.record.Name, letters[i].Reason, now)
		q.readdress(m)
		s.aim(slices.DeleteFunc(s.findRoute(q.vhost, m).Queues, func(target *servedQueue) bool {
			return history.cyclesThrough(target.record.Name)
		}))
		s.add(m)
	}
	var answered sync.WaitGroup
	answered.Add(len(letters))
	s.send(new(credit), 0, func(numbers queue.Span, _ bool) { answered.Add(-numbers.Len()) })
	s.recycle()
	answered.Wait()
	// A target that is being closed refuses everything, and that must not count.
	return b.stopping.Err() == nil
}

// readdress sends a dead message to the dead-letter exchange, and stops it from expiring again.
func (q *servedQueue) readdress(m *message.Message) {
	m.Exchange = []byte(*q.settings.DeadLetterExchange)
	if key := q.settings.DeadLetterKey; key != nil {
		m.RoutingKey, m.Annotations = []byte(*key), m.Annotations.Without(bccHeader)
		m.SetHeaders(m.Headers().Without(ccHeader))
	}
	if m.HasTTL {
		m.Properties, m.HasTTL = wire091.Replace(m.Properties, wire091.Expiration, nil), false
	}
}
