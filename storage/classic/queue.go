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

	deadLetters deadLetterState
	deleted     bool
	// awaitingErasure holds the done functions of deletions that wait for dead letters.
	awaitingErasure []func(error)
	closed          atomic.Bool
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
	if q.deleted {
		done(nil) // as if routed a moment later, to no queue
		return
	}
	if q.unusable() != nil || q.durable && q.store.seals.Load() > 0 {
		done(batch.Positions())
		return
	}
	first, durable := q.machine.NextID(), q.durable && batch.Persistent()
	q.batches.Add(first, batchInfo{count: uint16(batch.Len()), live: uint16(batch.Len()), durable: durable})
	q.admit(first, residentBatch{batch, w.Now})
	q.machine.Enqueue(&w.Step, batch)
	refused := append([]int(nil), w.Refused...)
	q.apply(w)

	answer := func(err error) {
		if err != nil {
			done(batch.Positions())
		} else {
			done(refused)
		}
	}
	switch {
	case q.batches.Get(first) == nil && durable && q.machine.Census().SeenKeys > 0:
		q.flush(answer) // a duplicate's confirm stands for the first, which may not be synced yet
	case q.batches.Get(first) == nil:
		answer(q.store.err()) // every message has left already
	case durable:
		q.writeBatches(messageLog, func(err error) { q.store.pace(answer, err) }, first)
	default:
		q.store.pace(answer, q.store.err())
	}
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

// Census returns all that is reported of the queue.
func (q *Queue) Census() queue.Census {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.machine.Census()
}

// Peek returns some of the messages, and changes nothing.
func (q *Queue) Peek(window queue.Window) (peeked []queue.Peeked, err error) {
	err = q.run(func(*work) { peeked = q.machine.Peek(window, (&cursor{queue: q}).view) })
	return peeked, err
}

// Configure applies the settings that a policy has changed.
func (q *Queue) Configure(settings queue.Settings) {
	q.command(func(m *statemachine.Machine, step *statemachine.Step) { m.Configure(step, settings) })
}

// run runs a client's command, unless the queue is gone or the store has failed.
func (q *Queue) run(command func(*work)) error {
	w := q.begin()
	defer q.end(w)
	if err := q.unusable(); err != nil {
		return err
	}
	if q.machine.Abandoned() {
		return queue.ErrGone
	}
	command(w)
	return q.store.err()
}

// unusable says why the queue takes no more commands. After a failed read it
// must not go on: its next delivery would pass over the one that was lost.
func (q *Queue) unusable() error {
	if q.deleted {
		return queue.ErrGone
	} else if q.closed.Load() {
		return queue.ErrUnavailable
	}
	return q.store.err()
}
