package stream

import (
	"math"
	"sync"

	"github.com/warrenmq/warren/storage/ledger"
	"github.com/warrenmq/warren/storage/queue"
)

// bookmark stands between a named consumer and its subscription, and stores
// the offset up to which it has settled everything. What it requeued stays unsettled, to come again when it resumes.
type bookmark struct {
	queue.Subscription
	queue.Receiver
	stream *Stream
	name   string

	// storing keeps the stores in order. Callbacks never take it.
	storing sync.Mutex
	stored  uint64 // one more than the offset last stored

	mutex     sync.Mutex
	unsettled ledger.Ledger[uint64] // offsets, by delivery number
	delivered uint64                // the last number
	// end follows the last offset delivered, and requeued is the lowest that was requeued.
	end, requeued uint64
	first         uint64 // the first offset delivered
}

func newBookmark(stream *Stream, name string, receiver queue.Receiver) *bookmark {
	return &bookmark{Receiver: receiver, stream: stream, name: name, requeued: math.MaxUint64}
}

func (b *bookmark) Deliver(deliveries []queue.Delivery) {
	b.mutex.Lock()
	for i := range deliveries {
		offset, _ := deliveries[i].Headers().Get(OffsetHeader).Int()
		if b.delivered == 0 {
			b.first = uint64(offset)
		}
		b.delivered, b.end = deliveries[i].Number, uint64(offset)+1
		b.unsettled.Add(b.delivered, uint64(offset))
	}
	b.mutex.Unlock()
	b.Receiver.Deliver(deliveries)
}

func (b *bookmark) Settle(outcome queue.Outcome, numbers []queue.Span) {
	b.storing.Lock()
	defer b.storing.Unlock()
	if end := b.settle(outcome, numbers); end > b.stored {
		b.stored = end
		b.stream.StoreOffset(b.name, end-1, nil)
	}
	b.Subscription.Settle(outcome, numbers)
}

// settle returns the offset before which all that was delivered is settled, or zero if the first delivery is not.
func (b *bookmark) settle(outcome queue.Outcome, numbers []queue.Span) uint64 {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	removeSpans(&b.unsettled, numbers, b.delivered, func(offset uint64) {
		if outcome == queue.Requeue {
			b.requeued = min(b.requeued, offset)
		}
	})
	end := min(b.end, b.requeued)
	if b.unsettled.Len() > 0 {
		_, oldest := b.unsettled.First()
		end = min(end, *oldest)
	}
	if end == b.first {
		return 0
	}
	return end
}

func (b *bookmark) Close() {
	b.Subscription.Close()
	b.storing.Lock()
	defer b.storing.Unlock()
	b.stored = math.MaxUint64
}

// removeSpans takes the numbers out of a ledger that has none above last, and gives each one's item to removed.
func removeSpans[T any](items *ledger.Ledger[T], numbers []queue.Span, last uint64, removed func(T)) {
	for _, span := range numbers {
		if items.Len() == 0 {
			return
		}
		oldest, _ := items.First()
		for number := max(span.First, oldest); number <= min(span.Last, last); number++ {
			if item, found := items.Remove(number); found {
				removed(item)
			}
		}
	}
}
