package statemachine

import "github.com/warrenmq/warren/storage/queue"

// Dead returns the messages that await dead-lettering, in order of death. The
// slice is good until the next command.
func (m *Machine) Dead() []Exit { return m.dead }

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
	if m.settings.DeadLetterExchange == nil {
		reason = 0
	} else {
		m.dead = AppendExit(m.dead, Exit{queue.Span{First: id, Last: id}, reason})
	}
	step.exit(id, reason)
}
