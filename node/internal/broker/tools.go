package broker

import (
	"context"
	"math"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/access"
	"github.com/warrenmq/warren/node/internal/routing"
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/field"
	"github.com/warrenmq/warren/storage/message"
	"github.com/warrenmq/warren/storage/queue"
)

// Tools is what an operator can do with messages beyond any protocol. Every session of this broker is one.
type Tools interface {
	// Peek returns a queue's messages from a position on, and changes nothing. In a stream the position is an offset.
	Peek(ctx context.Context, name string, offset, count int) ([]queue.Peeked, error)
	// Move moves ready messages to other queues, and returns how many it has moved, also with an error.
	Move(ctx context.Context, name string, move Move) (int, error)
	// Trace tells where a message would go.
	Trace(exchange, key string, headers field.Table) ([]routing.Hop, error)
}

var _ Tools = (*session)(nil)

func (s *session) Trace(exchange, key string, headers field.Table) ([]routing.Hop, error) {
	if err := s.check(access.Read, metadata.ToExchange, exchange); err != nil {
		return nil, err
	}
	if s.vhost.servedExchange(exchange) == nil {
		return nil, s.vhost.notFound("exchange", exchange)
	}
	m := &message.Message{Exchange: []byte(exchange), RoutingKey: []byte(key), Properties: []byte{0, 0}}
	m.SetHeaders(headers)
	if _, err := takeCopyHeaders(m, true); err != nil {
		return nil, err
	}
	return s.vhost.routes.Trace(m, new(shipment).keysOf(m)), nil
}

// taker is a consumer of the broker's own, which will get no more than so many deliveries.
type taker struct {
	deliveries chan queue.Delivery
	// ended gets true when the taker has been drained, and false when it has been cancelled.
	ended chan bool
}

func newTaker(most int) taker { return taker{make(chan queue.Delivery, most), make(chan bool, 2)} }

func (t taker) Deliver(deliveries []queue.Delivery) {
	for _, delivery := range deliveries {
		t.deliveries <- delivery
	}
}

func (taker) Starved() {}

func (t taker) Drained(int64) { t.ended <- true }

func (t taker) Cancelled() { t.ended <- false }

// room is how many more messages the queue's length limit allows. One that cannot be asked has none.
func (q *servedQueue) room() int64 {
	limit := q.settings().MaxLength
	if limit == queue.None {
		return math.MaxInt64
	}
	status, err := q.Status(false)
	if err != nil {
		return 0
	}
	return limit - int64(status.Ready)
}

func errFull(target *servedQueue) error {
	return protocol.PreconditionFailed.Errorf("%s is full, or cannot be reached: the rest of the messages stay where they were", target)
}
