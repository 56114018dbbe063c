package amqp091

import (
	"math"
	"time"

	"github.com/warrenmq/warren/protocol"
)

// Ack deadlines count from here, on the monotonic clock.
var clockStart = time.Now()

const noDeadline = time.Duration(math.MaxInt64)

// ackDeadline returns when a delivery made now must be settled, and sees to it
// that the channel looks by then. It needs the connection's mutex.
func (ch *channel) ackDeadline(timeout time.Duration) time.Duration {
	if timeout == 0 {
		return noDeadline
	}
	due := time.Since(clockStart) + timeout
	ch.checkAcksAt(due)
	return due
}

func (ch *channel) checkAcksAt(due time.Duration) {
	if ch.ackTimer != nil {
		if ch.ackTimerDue <= due {
			return
		}
		ch.ackTimer.Stop()
	}
	ch.ackTimerDue = due
	ch.ackTimer = time.AfterFunc(due-time.Since(clockStart), func() { ch.connection.socket.Post(ch.checkAcks) })
}

// checkAcks closes the channel if a delivery is overdue.
func (ch *channel) checkAcks() error {
	ch.connection.mutex.Lock()
	first := unacked{due: noDeadline}
	for _, delivery := range ch.unacked.All() {
		if delivery.due < first.due {
			first = *delivery
		}
	}
	overdue := first.due <= time.Since(clockStart)
	if ch.ackTimer = nil; !overdue && first.due != noDeadline {
		ch.checkAcksAt(first.due)
	}
	ch.connection.mutex.Unlock()
	if !overdue {
		return nil
	}
	return ch.fail(0, protocol.PreconditionFailed.Errorf(
		"delivery acknowledgement on channel %d timed out. Timeout value used: %d ms. "+
			"This timeout value can be configured, with consumer_timeout or x-consumer-timeout",
		ch.number, first.consumer.AckTimeout.Milliseconds()))
}
