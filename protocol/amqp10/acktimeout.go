package amqp10

import "time"

// ackDeadline returns when a delivery made now must be settled, and sees to it that someone will look.
func (l *outbound) ackDeadline() int64 {
	if l.AckTimeout == 0 || l.settled {
		return 0
	}
	if l.ackTimer == nil {
		l.ackTimer = time.AfterFunc(l.AckTimeout, l.checkDeadline)
	}
	return time.Now().Add(l.AckTimeout).UnixMilli()
}

func (l *outbound) checkDeadline() {
	l.session.connection.mutex.Lock()
	defer l.session.connection.mutex.Unlock()
	l.ackTimer = nil
	for _, delivery := range l.session.unsettled.All() {
		if delivery.link != l {
			continue
		}
		if wait := time.Until(time.UnixMilli(delivery.due)); wait > 0 {
			l.ackTimer = time.AfterFunc(wait, l.checkDeadline)
		} else {
			l.fail(preconditionFailed.errorf("a delivery was not settled within %s: see consumer_timeout", l.AckTimeout))
		}
		return
	}
}
