package queuetest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/warrenmq/warren/storage/queue"
)

// Consumer is a subscription, and a record of what the queue has told it.
type Consumer struct {
	queue.Subscription
	t        testing.TB
	received recorder
}

// Subscribe adds a consumer with so much message credit, and unlimited byte credit.
func Subscribe(t testing.TB, q queue.Queue, options queue.SubscribeOptions, credit int64) *Consumer {
	t.Helper()
	c := subscribe(t, q, options)
	c.Grant(queue.Credit{Messages: credit, Bytes: queue.Unlimited})
	return c
}

func subscribe(t testing.TB, q queue.Queue, options queue.SubscribeOptions) *Consumer {
	t.Helper()
	c := &Consumer{t: t}
	var err error
	c.Subscription, err = q.Subscribe(options, &c.received)
	require.NoError(t, err)
	return c
}

// Next waits for the next count deliveries.
func (c *Consumer) Next(count int) []queue.Delivery {
	c.t.Helper()
	return take(c.t, &c.received.monitor, &c.received.deliveries, count)
}

// Expect waits for the next deliveries, and checks their bodies.
func (c *Consumer) Expect(bodies ...string) []queue.Delivery {
	c.t.Helper()
	deliveries := c.Next(len(bodies))
	require.Equal(c.t, bodies, Bodies(deliveries))
	return deliveries
}

// Drain returns all that the queue can deliver now and the test has not yet
// taken, and the credit left over. It is how a test shows that nothing more comes.
func (c *Consumer) Drain() (deliveries []queue.Delivery, unused int64) {
	c.t.Helper()
	c.Grant(queue.Credit{Drain: true})
	r := &c.received
	unused = take(c.t, &r.monitor, &r.drained, 1)[0]
	r.update(func() { deliveries, r.deliveries = r.deliveries, nil })
	return deliveries, unused
}

// ExpectNoMore checks that the queue has nothing for the consumer, and leaves its credit as it was.
func (c *Consumer) ExpectNoMore() {
	c.t.Helper()
	deliveries, unused := c.Drain()
	require.Empty(c.t, Bodies(deliveries))
	c.Grant(queue.Credit{Messages: unused})
}

// Finish settles the deliveries.
func (c *Consumer) Finish(outcome queue.Outcome, deliveries ...queue.Delivery) {
	var numbers []queue.Span
	for _, delivery := range deliveries {
		numbers = queue.AppendNumber(numbers, delivery.Number)
	}
	c.Settle(outcome, numbers)
}

// AwaitStarved waits until the queue says that the consumer lacks only message credit.
func (c *Consumer) AwaitStarved() {
	c.t.Helper()
	take(c.t, &c.received.monitor, &c.received.starved, 1)
}

// AwaitCancelled waits until the queue ends the subscription.
func (c *Consumer) AwaitCancelled() {
	c.t.Helper()
	take(c.t, &c.received.monitor, &c.received.cancelled, 1)
}

type recorder struct {
	monitor
	deliveries         []queue.Delivery
	drained            []int64
	starved, cancelled []struct{}
}

func (r *recorder) Deliver(deliveries []queue.Delivery) {
	r.update(func() { r.deliveries = append(r.deliveries, deliveries...) })
}

func (r *recorder) Drained(unused int64) { r.update(func() { r.drained = append(r.drained, unused) }) }
func (r *recorder) Starved()             { r.update(func() { r.starved = append(r.starved, struct{}{}) }) }
func (r *recorder) Cancelled()           { r.update(func() { r.cancelled = append(r.cancelled, struct{}{}) }) }
