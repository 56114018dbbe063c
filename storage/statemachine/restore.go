package statemachine

import "iter"

// Held returns how many messages [Machine.All] yields.
func (m *Machine) Held() int { return m.ready.count + m.checkedOut }

// All yields every message that is ready or checked out, which is what a queue
// whose consumers do not outlive it must save, along with [Machine.Dead].
func (m *Machine) All() iter.Seq[*Ref] {
	return func(yield func(*Ref) bool) {
		for _, c := range m.consumers.All() {
			for _, ref := range (*c).unsettled.All() {
				if !yield(ref) {
					return
				}
			}
		}
		m.ready.all(yield)
	}
}

// SuspectBelow returns the id below which messages are flagged as redelivered,
// whatever their count of deliveries.
func (m *Machine) SuspectBelow() uint64 { return m.suspectBelow }

// Restore puts a saved message back among the ready ones, in its place.
func (m *Machine) Restore(ref *Ref) { m.ready.insert(ref) }

// Resume ends a series of calls to Restore.
func (m *Machine) Resume(step *Step, nextID, suspectBelow uint64, dead []Exit) {
	m.nextID, m.suspectBelow, m.dead = nextID, suspectBelow, dead
	m.serve(step)
}
