package broker

import (
	"context"
	"errors"
	"time"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/cluster/rpc"
	"github.com/warrenmq/warren/node/internal/access"
	"github.com/warrenmq/warren/node/internal/routing"
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/field"
	"github.com/warrenmq/warren/storage/message"
	"github.com/warrenmq/warren/storage/offsetlog"
	"github.com/warrenmq/warren/storage/queue"
	"github.com/warrenmq/warren/stream"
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

const (
	// MaxPeekCount is the most messages that one look may ask for. It also ends with the one that brings it to maxPeekBytes.
	MaxPeekCount = 1000
	maxPeekBytes = 16 << 20

	streamPeekTimeout = 10 * time.Second
)

type peekRequest struct {
	Queue  metadata.ID
	Window queue.Window
}

// askPeek is answered only by the node that has the queue, or leads it.
const askPeek rpc.Service[peekRequest, []queue.Peeked] = "peek"

func (b *Broker) peekHere(request peekRequest) ([]queue.Peeked, error) {
	held := b.holding(request.Queue)
	if held.peek == nil || held.group != nil && held.group.Leader() != uint64(b.Node) {
		return nil, queue.ErrUnavailable
	}
	return held.peek(request.Window)
}

func (s *session) Peek(ctx context.Context, name string, offset, count int) (peeked []queue.Peeked, err error) {
	if err := s.check(access.Read, metadata.ToQueue, name); err != nil {
		return nil, err
	}
	if offset < 0 || count < 1 || count > MaxPeekCount {
		return nil, protocol.PreconditionFailed.Errorf("want an offset of 0 or more and a count from 1 to %d, got %d and %d", MaxPeekCount, offset, count)
	}
	err = s.withQueue(name, func(q *servedQueue) (err error) {
		peeked, err = q.peek(ctx, queue.Window{Offset: offset, Count: count, Bytes: maxPeekBytes})
		return err
	})
	return peeked, err
}

func (q *servedQueue) peek(ctx context.Context, window queue.Window) ([]queue.Peeked, error) {
	if log, isStream := q.Queue.(*stream.Stream); isStream {
		return peekStream(ctx, log, window)
	}
	b, request := q.broker, peekRequest{q.record.ID, window}
	for range 2 {
		if peeked, err := b.peekHere(request); !errors.Is(err, queue.ErrUnavailable) {
			return peeked, err
		}
		var current *metadata.Queue
		if b.Metadata.Read(func(view *metadata.View) { current = metadata.Get(view, q.record) }); current == nil {
			return nil, queue.ErrGone
		}
		for _, peeked := range askPeek.AskAll(ctx, b.Transport, current.Nodes, request) {
			return peeked, nil
		}
		if _, err := q.Status(false); err != nil { // which waits for a leader
			return nil, err
		}
	}
	return nil, queue.ErrUnavailable
}

func peekStream(ctx context.Context, log *stream.Stream, window queue.Window) (peeked []queue.Peeked, err error) {
	statistics, err := log.Statistics()
	first := max(uint64(window.Offset), statistics.First)
	if err != nil || first >= statistics.Next {
		return nil, err
	}
	behind := int(statistics.Next - first)
	count := min(window.Count, behind)
	taker := newTaker(count)
	start := stream.Selection{Start: offsetlog.Start{Origin: offsetlog.Offset, Offset: first}}
	subscription, err := log.SubscribeTo(start, queue.SubscribeOptions{Prefetch: count}, taker)
	if err != nil {
		return nil, err
	}
	defer subscription.Close()
	subscription.Grant(queue.Credit{Messages: int64(count), Bytes: int64(window.Bytes)})
	ctx, cancel := context.WithTimeout(ctx, streamPeekTimeout)
	defer cancel()
	for size := 0; len(peeked) < count && size < window.Bytes; {
		select {
		case delivery := <-taker.deliveries:
			peeked, size = append(peeked, queue.Peeked{Delivery: delivery, Behind: behind - len(peeked) - 1}), size+int(delivery.Cost)
		case <-taker.ended:
			return nil, queue.ErrUnavailable
		case <-ctx.Done():
			return nil, queue.ErrUnavailable
		}
	}
	return peeked, nil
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

func (taker) Starved()        {}
func (t taker) Drained(int64) { t.ended <- true }
func (t taker) Cancelled()    { t.ended <- false }

func (s *session) Trace(exchange, key string, headers field.Table) ([]routing.Hop, error) {
	if err := s.check(access.Read, metadata.ToExchange, exchange); err != nil {
		return nil, err
	}
	if s.vhost.servedExchange(exchange) == nil {
		return nil, s.vhost.notFound("exchange", exchange)
	}
	m := &message.Message{Exchange: []byte(exchange), RoutingKey: []byte(key), Properties: []byte{0, 0}}
	m.SetHeaders(headers)
	if _, err := takeCopyHeaders(m); err != nil {
		return nil, err
	}
	return s.vhost.routes.Trace(m, new(shipment).keysOf(m)), nil
}
