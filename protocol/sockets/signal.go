package sockets

// Signal wakes the one goroutine that receives from it. Calls to Raise that it has yet to notice count as one.
type Signal chan struct{}

// NewSignal returns one that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise does not block. Any goroutine may call it.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
