package broker

import (
	"errors"
	"time"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/field"
	"github.com/warrenmq/warren/storage/queue"
)

func (s *session) Consume(
	name string, options queue.SubscribeOptions, arguments field.Table, receiver queue.Receiver,
) (consumption protocol.Consumption, err error) {
	err = s.withQueue(name, func(q *servedQueue) (err error) {
		if options.Priority, err = q.integerArgument(arguments, "x-priority", 0); err != nil {
			return err
		}
		millis, err := q.integerArgument(arguments, "x-consumer-timeout", q.ackTimeout().Milliseconds())
		if err != nil {
			return err
		}
		if millis < 0 || millis > queue.MaxMillis {
			return protocol.PreconditionFailed.Errorf(
				"invalid arg 'x-consumer-timeout' for %s: want a value from 0 to %d, got %d", q, int64(queue.MaxMillis), millis)
		}
		consumption.AckTimeout = time.Duration(millis) * time.Millisecond
		if consumption.Subscription, err = q.Subscribe(options, receiver); errors.Is(err, queue.ErrExclusive) {
			return protocol.AccessRefused.Errorf("%s in exclusive use", q)
		}
		return err
	})
	return consumption, err
}

func (s *session) Get(name string, autoAck bool) (fetched *queue.Fetched, ackTimeout time.Duration, err error) {
	err = s.withQueue(name, func(q *servedQueue) (err error) {
		ackTimeout = q.ackTimeout()
		fetched, err = q.Get(autoAck)
		return err
	})
	return fetched, ackTimeout, err
}

func (q *servedQueue) ackTimeout() time.Duration {
	if q.settings.ConsumerTimeout == queue.None {
		return q.broker.ConsumerTimeout
	}
	return time.Duration(q.settings.ConsumerTimeout) * time.Millisecond
}

func (q *servedQueue) integerArgument(arguments field.Table, name string, otherwise int64) (int64, error) {
	value := arguments.Get(name)
	if !value.Present() {
		return otherwise, nil
	}
	n, ok := value.Int()
	if !ok {
		return 0, protocol.PreconditionFailed.Errorf(
			"invalid arg '%s' for %s: want an integer, got a value of type '%s'", name, q, value.Kind)
	}
	return n, nil
}
