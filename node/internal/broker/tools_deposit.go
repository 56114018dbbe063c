package broker

import (
	"context"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/storage/message"
)

// Deposit puts messages from another broker straight into a queue, so that they
// keep their exchange, routing key and user id. It returns the positions of those
// that the queue has confirmed, also with an error. It stops at the queue's length
// limit, where drop-head would push out others, and refuses even no messages there.
func (b *Broker) Deposit(ctx context.Context, vhost, name string, messages []message.Message) (stored []int, err error) {
	opened, err := b.Administer(vhost)
	if err != nil {
		return nil, err
	}
	err = opened.(*session).withQueue(name, func(q *servedQueue) error {
		stored, err = q.deposit(ctx, messages)
		return err
	})
	return stored, err
}

func (q *servedQueue) deposit(ctx context.Context, messages []message.Message) (stored []int, err error) {
	if err := checkOrdinary(q.record); err != nil {
		return nil, err
	}
	room := q.room()
	if room < max(int64(len(messages)), 1) {
		messages, err = messages[:max(room, 0)], errFull(q)
	}
	s := newShipment()
	s.aim([]*servedQueue{q})
	for i := range messages {
		s.add(&messages[i])
	}
	refused := make([]bool, len(messages))
	for _, r := range s.sendAndWait(ctx) {
		refused[r.position], err = true, errFull(q)
	}
	if ctx.Err() != nil {
		return nil, protocol.InternalError.Errorf("%s has not confirmed the messages in time, and they may yet arrive", q)
	} else if q.withdrawn.Load() {
		return nil, q.vhost.notFound("queue", q.record.Name)
	}
	for i := range refused {
		if !refused[i] {
			stored = append(stored, i)
		}
	}
	return stored, err
}
