package broker

import (
	"sync"

	"github.com/warrenmq/warren/storage/queue"
)

// receipt gathers the queues' answers to a shipment, and reports each message when it has all of its own.
type receipt struct {
	first  uint64
	report func(queue.Span, bool)

	mutex    sync.Mutex
	messages []awaitedMessage // by position

	// The run that has yet to be reported.
	start, length int32
	refused       bool
}

type awaitedMessage struct {
	queues  int32
	refused bool
}

// newReceipt reports at once the messages that have no queue.
func newReceipt(first uint64, count int, parcels []parcel, report func(queue.Span, bool)) *receipt {
	r := &receipt{first: first, report: report, messages: make([]awaitedMessage, count)}
	for _, p := range parcels {
		for _, position := range p.positions {
			r.messages[position].queues++
		}
	}
	for position := range int32(count) {
		r.reportIfAnswered(position)
	}
	r.endRun()
	return r
}

// answer takes one queue's answer for a batch of the messages at those positions.
func (r *receipt) answer(positions []int32, refused []int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, i := range refused {
		r.messages[positions[i]].refused = true
	}
	for _, position := range positions {
		r.messages[position].queues--
		r.reportIfAnswered(position)
	}
	r.endRun()
}

func (r *receipt) reportIfAnswered(position int32) {
	m := r.messages[position]
	if m.queues > 0 {
		return
	}
	if position != r.start+r.length || m.refused != r.refused {
		r.endRun()
		r.start, r.refused = position, m.refused
	}
	r.length++
}

func (r *receipt) endRun() {
	if r.length > 0 {
		first := r.first + uint64(r.start)
		r.report(queue.Span{First: first, Last: first + uint64(r.length) - 1}, !r.refused)
		r.length = 0
	}
}
