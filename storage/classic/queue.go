package classic

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/storage/ledger"
	"github.com/warrenmq/warren/storage/message"
	"github.com/warrenmq/warren/storage/queue"
	"github.com/warrenmq/warren/storage/statemachine"
)

// Definition says which queue to open.
type Definition struct {
	// ID is below 2^62, and is never given to another queue.
	ID uint64
	// Name is how errors speak of the queue.
	Name     string
	Durable  bool
	Settings queue.Settings
	Host     queue.Host
}

// Queue is a classic queue. It has no goroutine: each command runs on its
// caller's, under the queue's lock.
type Queue struct {
	store   *Store
	id      uint64
	name    string
	durable bool
	host    queue.Host

	mutex         sync.Mutex
	machine       statemachine.Machine
	subscriptions ledger.Ledger[*subscription] // by consumer id

	batches  ledger.Ledger[batchInfo] // by the id of their first message
	resident map[uint64]residentBatch // likewise
	holding  bool                     // listed among the store's holders
	journal  journal

	timer    *time.Timer
	timerDue statemachine.Time

	sendingDead bool
	// erased is set by Delete, to be called once the data is gone.
	erased func(error)
	closed atomic.Bool
}

var _ queue.Queue = (*Queue)(nil)

// Open opens a queue with whatever it held before. If it held anything, call
// [Store.Sync] before letting it deliver.
func (s *Store) Open(definition Definition) (*Queue, error) {
	q := &Queue{
		store: s, id: definition.ID, name: definition.Name, durable: definition.Durable, host: definition.Host,
		timerDue: statemachine.Never, journal: journal{due: statemachine.Never},
	}
	w := q.begin()
	defer q.end(w)
	q.machine = statemachine.New(w.Now, definition.Settings)
	if s.found[q.id] {
		if err := q.recover(w); err != nil {
			q.closed.Store(true)
			return nil, fmt.Errorf("recovering %s: %w", q.name, err)
		}
	}
	return q, nil
}

// Publish implements [queue.Queue].
func (q *Queue) Publish(batch message.Batch, done func(refused []int)) {
	w := q.begin()
	defer q.end(w)
	if q.erased != nil {
		done(nil) // as if routed a moment later, to no queue
		return
	}
	if q.closed.Load() {
		done(allPositions(batch))
		return
	}
	first, durable := q.machine.NextID(), q.durable && batch.Persistent()
	q.batches.Add(first, batchInfo{count: uint16(batch.Len()), live: uint16(batch.Len()), durable: durable})
	q.admit(first, residentBatch{batch, w.Now})
	q.machine.Enqueue(&w.Step, batch)
	refused := append([]int(nil), w.Refused...)
	q.apply(w)

	written := func(err error) {
		if err != nil {
			refused = allPositions(batch)
		}
		done(refused)
	}
	switch {
	case q.batches.Get(first) == nil:
		done(refused) // every message has left already
	case durable:
		q.writeBatches(messageLog, written, first)
	case q.store.overwhelmed():
		q.writeBatches(spillLog, written, first)
	default:
		done(refused)
	}
}

func allPositions(batch message.Batch) []int {
	positions := make([]int, batch.Len())
	for i := range positions {
		positions[i] = i
	}
	return positions
}

// Purge implements [queue.Queue].
func (q *Queue) Purge() (count int, err error) {
	err = q.run(func(w *work) {
		count = q.machine.Purge(&w.Step)
		q.apply(w)
		q.flush(nil)
	})
	if err == nil && count > 0 {
		err = q.store.Sync()
	}
	return count, err
}

// Status implements [queue.Queue].
func (q *Queue) Status(use bool) (status queue.Status, err error) {
	err = q.run(func(w *work) {
		if use {
			q.machine.Touch(&w.Step)
		}
		q.machine.Tick(&w.Step)
		status = q.machine.Status()
	})
	return status, err
}

// Delete cancels the consumers at once. It then lets the pending dead letters
// go, removes the queue's data, and calls done, which must not block.
func (q *Queue) Delete(done func(error)) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.erased = done
	for _, s := range q.subscriptions.All() {
		(*s).receiver.Cancelled()
	}
	if !q.sendingDead {
		q.erase()
	}
}

func (q *Queue) erase() {
	q.shut()
	if q.journal.used() || q.store.found[q.id] {
		q.store.Erase(q.id, q.erased)
	} else {
		q.erased(nil)
	}
}

// Close saves the queue, so that the next Open is quick and knows just which
// messages were delivered. Messages published after it are refused.
func (q *Queue) Close() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if !q.closed.Load() {
		q.saveAtClose()
		q.shut()
	}
}

func (q *Queue) shut() {
	q.closed.Store(true)
	if q.timer != nil {
		q.timer.Stop()
	}
	for first := range q.resident {
		q.dismiss(first)
	}
	if q.holding {
		q.store.forget()
	}
	q.machine, q.batches, q.subscriptions = statemachine.Machine{}, ledger.Ledger[batchInfo]{}, ledger.Ledger[*subscription]{}
}

// run runs a client's command, unless the queue is gone.
func (q *Queue) run(command func(*work)) error {
	w := q.begin()
	defer q.end(w)
	if q.erased != nil || q.closed.Load() || q.machine.Abandoned() {
		return queue.ErrGone
	}
	command(w)
	return nil
}
