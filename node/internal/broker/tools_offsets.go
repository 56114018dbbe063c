package broker

import (
	"context"
	"time"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/access"
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/storage/offsetlog"
	"github.com/warrenmq/warren/storage/queue"
	"github.com/warrenmq/warren/stream"
)

// StreamTools finds an operator's way about a stream. Every session of this broker is one.
type StreamTools interface {
	// Extent tells what a stream holds. Like a queue's length, that needs no permission.
	Extent(name string) (offsetlog.Statistics, error)
	// OffsetAt returns the offset of the first message stored at or after a time, or else the next offset.
	OffsetAt(ctx context.Context, name string, at time.Time) (uint64, error)
}

var _ StreamTools = (*session)(nil)

func (s *session) withExtent(name string, use func(*stream.Stream, offsetlog.Statistics) error) error {
	return s.withQueue(name, func(q *servedQueue) error {
		log, isStream := q.Queue.(*stream.Stream)
		if !isStream {
			return protocol.PreconditionFailed.Errorf("queue '%s' is not a stream, and has no offsets", name)
		}
		extent, err := log.Statistics()
		if err != nil {
			return err
		}
		return use(log, extent)
	})
}

func (s *session) Extent(name string) (extent offsetlog.Statistics, err error) {
	err = s.withExtent(name, func(_ *stream.Stream, found offsetlog.Statistics) error { extent = found; return nil })
	return extent, err
}

func (s *session) OffsetAt(ctx context.Context, name string, at time.Time) (offset uint64, err error) {
	if err := s.check(access.Read, metadata.ToQueue, name); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, streamPeekTimeout)
	defer cancel()
	err = s.withExtent(name, func(log *stream.Stream, extent offsetlog.Statistics) error {
		if offset = extent.Next; at.After(time.Now()) {
			return nil
		}
		taker := newTaker(1)
		start := stream.Selection{Start: offsetlog.Start{Origin: offsetlog.Time, Time: at.UnixMilli()}}
		subscription, err := log.SubscribeTo(start, queue.SubscribeOptions{Prefetch: 1}, taker)
		if err != nil {
			return err
		}
		defer subscription.Close()
		subscription.Grant(queue.Credit{Messages: 1, Bytes: 1, Drain: true})
		select {
		case drained := <-taker.ended:
			if len(taker.deliveries) > 0 {
				offset = offsetOf(new(<-taker.deliveries))
			} else if !drained {
				return queue.ErrUnavailable
			}
			return nil
		case <-ctx.Done():
			return queue.ErrUnavailable
		}
	})
	return offset, err
}

// offsetOf is for a delivery from a stream.
func offsetOf(delivery *queue.Delivery) uint64 {
	offset, _ := delivery.Headers().Get(stream.OffsetHeader).Int() // the stream has put it there
	return uint64(offset)
}
