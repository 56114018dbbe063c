package statemachine

import (
	"github.com/warrenmq/warren/storage/message"
	"github.com/warrenmq/warren/storage/queue"
)

// These bound the dead letters that a queue has under way: their size, and how
// many batches are read for them, which is one for each jump in their ids.
const maxLetterBytes, maxLetterRuns = 1 << 20, 512

// Dead returns the messages that await dead-lettering, in order of death. The
// slice is good until the next command.
func (m *Machine) Dead() []Exit { return m.dead }

// Letters returns the first of the dead messages, or nil if view fails to point one at its bytes.
func (m *Machine) Letters(view func(id uint64, m *message.Message) bool) (letters []queue.DeadLetter) {
	const letterOverhead = 256
	size := 0
	for _, dead := range m.dead[:min(len(m.dead), maxLetterRuns)] {
		for id := dead.First; id <= dead.Last && size < maxLetterBytes; id++ {
			letter := queue.DeadLetter{Reason: dead.Reason}
			if !view(id, &letter.Message) {
				return nil
			}
			letter.Detach()
			letters, size = append(letters, letter), size+len(letter.Body)+letter.EnvelopeSize()+letterOverhead
		}
	}
	return letters
}

// Bury removes the first count of the dead messages, once their targets have them.
func (m *Machine) Bury(step *Step, count int) {
	for range count {
		first := &m.dead[0]
		step.exit(first.First, 0)
		if first.First++; first.First > first.Last {
			m.dead = m.dead[1:]
		}
	}
	if len(m.dead) == 0 {
		m.dead = nil
	}
}

// kill ends the life of a message that is neither ready nor checked out.
func (m *Machine) kill(step *Step, id uint64, reason queue.Reason) {
	if m.died[reason]++; m.settings.DeadLetterExchange == nil {
		if reason == queue.OverDeliveryLimit {
			step.Dropped++
		}
		reason = 0
	} else {
		m.dead = AppendExit(m.dead, Exit{queue.Span{First: id, Last: id}, reason})
	}
	m.remove(step, id, reason)
}
