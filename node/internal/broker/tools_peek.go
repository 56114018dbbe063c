package broker

import (
	"context"
	"errors"
	"time"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/cluster/rpc"
	"github.com/warrenmq/warren/node/internal/access"
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/storage/offsetlog"
	"github.com/warrenmq/warren/storage/queue"
	"github.com/warrenmq/warren/stream"
)

const (
	// maxPeekCount is the most messages that one look may ask for. It also ends with the one that brings it to maxPeekBytes.
	maxPeekCount = 1000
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
	if held.peek == nil || held.group != nil && !b.leads(held) {
		return nil, queue.ErrUnavailable
	}
	return held.peek(request.Window)
}

func (s *session) Peek(ctx context.Context, name string, offset, count int) (peeked []queue.Peeked, err error) {
	if err := s.check(access.Read, metadata.ToQueue, name); err != nil {
		return nil, err
	}
	if offset < 0 || count < 1 || count > maxPeekCount {
		return nil, protocol.PreconditionFailed.Errorf("want an offset of 0 or more and a count from 1 to %d, got %d and %d", maxPeekCount, offset, count)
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
		current := b.currentRecord(q.record)
		if current == nil {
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
