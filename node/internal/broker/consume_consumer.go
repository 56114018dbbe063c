package broker

import (
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/field"
	"github.com/warrenmq/warren/storage/queue"
	"github.com/warrenmq/warren/stream"
)

// consumer stands between a front end and a queue: it counts what passes, and lets the broker end it.
type consumer struct {
	queue.Subscription
	queue.Receiver
	channel    *channel
	queue      *servedQueue
	options    queue.SubscribeOptions
	arguments  field.Table
	ackTimeout time.Duration
	meters     meters
	ended      atomic.Bool
	// position is one past the offset of the last delivery from a stream, or zero.
	position atomic.Uint64
}

func (ch *channel) newConsumer(q *servedQueue) *consumer {
	s := ch.session
	total := s.broker.total(Scope{s.client.Protocol, queue.Type(q.record.Type)})
	return &consumer{channel: ch, queue: q, meters: meters{&ch.meter, &s.vhost.meter, total, &q.meter}}
}

// list shows the consumer to operators, once it has its subscription.
func (c *consumer) list() {
	ch := c.channel
	ch.session.mutex.Lock()
	defer ch.session.mutex.Unlock()
	if ch.consumers == nil {
		ch.consumers = make(map[*consumer]struct{})
	}
	if !c.ended.Load() {
		ch.consumers[c] = struct{}{}
	}
}

// end reports whether the consumer had not ended before.
func (c *consumer) end() bool {
	first := !c.ended.Swap(true)
	c.channel.session.mutex.Lock()
	defer c.channel.session.mutex.Unlock()
	delete(c.channel.consumers, c)
	return first
}

// revoke cancels the consumer as its queue would. What it has been given, it may still settle.
func (c *consumer) revoke() {
	c.Subscription.Cancel()
	c.Cancelled()
}

func (c *consumer) Deliver(deliveries []queue.Delivery) {
	if c.options.AutoAck {
		c.countDeliveries(protocol.DeliveredAutoAck, deliveries)
	} else {
		c.countDeliveries(protocol.Delivered, deliveries)
	}
	c.notePosition(deliveries)
	c.Receiver.Deliver(deliveries)
}

func (c *consumer) countDeliveries(event protocol.Event, deliveries []queue.Delivery) {
	again := 0
	for i := range deliveries {
		if deliveries[i].Redelivered {
			again++
		}
	}
	c.meters.count(event, len(deliveries))
	c.meters.count(protocol.Redelivered, again)
}

func (c *consumer) Cancelled() {
	if c.end() {
		c.Receiver.Cancelled()
	}
}

var outcomeEvents = [...]protocol.Event{
	queue.Acknowledge: protocol.Acknowledged, queue.Requeue: protocol.Requeued, queue.Fail: protocol.Requeued,
	queue.Release: protocol.Requeued, queue.Reject: protocol.Rejected,
}

func (c *consumer) Settle(outcome queue.Outcome, numbers []queue.Span) {
	count := 0
	for _, span := range numbers {
		count += span.Len()
	}
	c.meters.count(outcomeEvents[outcome], count)
	c.Subscription.Settle(outcome, numbers)
}

func (c *consumer) Annotate(numbers queue.Span, headers field.Table) {
	if annotator, able := c.Subscription.(queue.Annotator); able {
		annotator.Annotate(numbers, headers)
	}
}

func (c *consumer) Cancel() {
	c.end()
	c.Subscription.Cancel()
}

func (c *consumer) Close() {
	c.end()
	c.Subscription.Close()
}

func (c *consumer) notePosition(deliveries []queue.Delivery) {
	if _, isStream := c.queue.Queue.(*stream.Stream); isStream && len(deliveries) > 0 {
		c.position.Store(offsetOf(&deliveries[len(deliveries)-1]) + 1)
	}
}
