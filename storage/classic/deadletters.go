package classic

import "github.com/warrenmq/warren/storage/queue"

type deadLetterState uint8

const (
	nonePending deadLetterState = iota
	sending                     // a worker has them in hand
	stranded                    // they wait for the next start
)

// sendDeadLetters starts a worker if there are dead letters and none is running.
func (q *Queue) sendDeadLetters() {
	if q.deadLetters != nonePending || len(q.machine.Dead()) == 0 {
		return
	}
	q.deadLetters = sending
	q.store.workers.Go(func() {
		// A letter leaves this queue only after its targets have it, so a crash
		// in between can repeat it but cannot lose it.
		letters, count := q.nextDeadLetters(0)
		for count > 0 && (len(letters) == 0 || q.host.DeadLetter(letters)) {
			letters, count = q.nextDeadLetters(count)
		}
		if count > 0 {
			q.mutex.Lock()
			defer q.mutex.Unlock()
			q.strandDeadLetters()
		}
	})
}

func (q *Queue) strandDeadLetters() {
	q.deadLetters = stranded
	q.finishDeletions()
}

// nextDeadLetters buries the letters that were sent, and returns the next ones as [Queue.readableLetters] does.
func (q *Queue) nextDeadLetters(sent int) (letters []queue.DeadLetter, count int) {
	w := q.begin()
	defer q.end(w)
	if q.closed.Load() {
		return nil, 0
	}
	q.machine.Bury(&w.Step, sent)
	q.apply(w)

	if len(q.machine.Dead()) == 0 {
		q.deadLetters = nonePending
		q.finishDeletions()
		return nil, 0
	}
	if letters, count = q.readableLetters(); count == 0 {
		q.strandDeadLetters()
	}
	return letters, count
}
