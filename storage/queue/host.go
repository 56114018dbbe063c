package queue

import "github.com/warrenmq/warren/storage/message"

// Host is what a queue asks of the broker around it.
type Host interface {
	// DeadLetter routes the letters on, in order, and returns once their targets
	// have answered; until then the queue keeps them. It returns false if the
	// broker is stopping or no longer leads the queue, which must keep them for
	// the next start or leader. The queue holds no lock during the call.
	DeadLetter(letters []DeadLetter) bool

	// Dropped says that so many messages reached their delivery limit, and had no
	// dead-letter exchange. It is a callback in the sense of [Queue].
	Dropped(count int)

	// Abandoned asks for the queue's deletion: it has expired, or is auto-delete
	// and has lost its last consumer. It is a callback in the sense of [Queue].
	Abandoned()
}

// DeadLetter is a message that has died in a queue.
type DeadLetter struct {
	message.Message
	Reason Reason
}

// Reason is why a message died. Its values are stored.
type Reason uint8

// The reasons. The zero Reason is none.
const (
	Rejected Reason = iota + 1
	Expired
	OverLimit
	OverDeliveryLimit
	// Due is no death: a message that an exchange has delayed leaves its queue in the same way.
	Due

	// Reasons is how many values there are.
	Reasons = iota + 1
)

// String returns the reason as the x-death header gives it.
func (r Reason) String() string {
	return [...]string{"", "rejected", "expired", "maxlen", "delivery_limit", "due"}[r]
}
