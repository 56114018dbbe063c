package classic

import (
	"github.com/warrenmq/warren/storage/queue"
	"github.com/warrenmq/warren/storage/statemachine"
)

type subscription struct {
	queue    *Queue
	id       statemachine.ConsumerID
	receiver queue.Receiver
}

// Subscribe implements [queue.Queue].
func (q *Queue) Subscribe(options queue.SubscribeOptions, receiver queue.Receiver) (queue.Subscription, error) {
	var (
		added   queue.Subscription
		refusal error
	)
	err := q.run(func(*work) {
		var id statemachine.ConsumerID
		if id, refusal = q.machine.Subscribe(options); refusal == nil {
			added = q.register(id, receiver)
		}
	})
	if err != nil {
		return nil, err
	}
	return added, refusal
}

// Get implements [queue.Queue].
func (q *Queue) Get(autoAck bool) (*queue.Fetched, error) {
	var f fetcher
	err := q.run(func(w *work) {
		if q.machine.Get(&w.Step, autoAck); len(w.Deliveries) == 0 {
			return
		}
		added := q.register(w.Deliveries[0].Consumer, &f)
		if q.apply(w); f.fetched != nil {
			f.fetched.Subscription, f.fetched.Remaining = added, q.machine.Status().Ready
		}
	})
	fetched := f.fetched
	f.fetched = nil // the subscription must not keep the body in memory
	if err != nil {
		return nil, err
	}
	return fetched, nil
}

// fetcher receives the one delivery of a Get.
type fetcher struct{ fetched *queue.Fetched }

func (f *fetcher) Deliver(deliveries []queue.Delivery) {
	f.fetched = &queue.Fetched{Delivery: deliveries[0]}
}
func (*fetcher) Starved()      {}
func (*fetcher) Drained(int64) {}
func (*fetcher) Cancelled()    {}

func (q *Queue) register(id statemachine.ConsumerID, receiver queue.Receiver) *subscription {
	s := &subscription{q, id, receiver}
	q.subscriptions.Add(uint64(id), s)
	return s
}

func (q *Queue) receiver(id statemachine.ConsumerID) queue.Receiver {
	return (*q.subscriptions.Get(uint64(id))).receiver
}

func (s *subscription) Grant(credit queue.Credit) {
	s.queue.command(func(m *statemachine.Machine, step *statemachine.Step) { m.Grant(step, s.id, credit) })
}

func (s *subscription) Settle(outcome queue.Outcome, numbers []queue.Span) {
	s.queue.command(func(m *statemachine.Machine, step *statemachine.Step) { m.Settle(step, s.id, outcome, numbers) })
}

func (s *subscription) Cancel() {
	s.queue.command(func(m *statemachine.Machine, step *statemachine.Step) { m.Cancel(step, s.id, false) })
}

func (s *subscription) Close() {
	s.queue.command(func(m *statemachine.Machine, step *statemachine.Step) { m.Cancel(step, s.id, true) })
}
