package classic

import "github.com/warrenmq/warren/storage/queue"

// deadLetterBytes bounds the dead letters that a queue has under way.
const deadLetterBytes = 1 << 20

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
		letters := q.nextDeadLetters(0)
		for len(letters) > 0 && q.host.DeadLetter(letters) {
			letters = q.nextDeadLetters(len(letters))
		}
		if len(letters) > 0 {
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

// nextDeadLetters buries the letters that were sent, and returns the next ones.
func (q *Queue) nextDeadLetters(sent int) []queue.DeadLetter {
	w := q.begin()
	defer q.end(w)
	if q.closed.Load() {
		return nil
	}
	q.machine.Bury(&w.Step, sent)
	q.apply(w)

	var letters []queue.DeadLetter
	bodies, size := cursor{queue: q}, 0
	for _, dead := range q.machine.Dead() {
		for id := dead.First; id <= dead.Last; id++ {
			letter := queue.DeadLetter{Reason: dead.Reason}
			if !bodies.view(id, &letter.Message) {
				q.strandDeadLetters()
				return nil
			}
			letters = append(letters, letter)
			// A letter pins its whole batch, and takes room of its own.
			if size += len(letter.Body) + letter.EnvelopeSize() + 256; size >= deadLetterBytes || bodies.bytesSeen >= 8*deadLetterBytes {
				return letters
			}
		}
	}
	if len(letters) == 0 {
		q.deadLetters = nonePending
		q.finishDeletions()
	}
	return letters
}
