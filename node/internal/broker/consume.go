package broker

import (
	"errors"
	"time"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/access"
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/field"
	"github.com/warrenmq/warren/storage/queue"
	"github.com/warrenmq/warren/stream"
)

func (ch *channel) Consume(
	name string, options queue.SubscribeOptions, arguments field.Table, receiver queue.Receiver,
) (consumption protocol.Consumption, err error) {
	s := ch.session
	if err := s.check(access.Read, metadata.ToQueue, name); err != nil {
		return consumption, err
	}
	err = s.withQueue(name, func(q *servedQueue) (err error) {
		if err := checkOrdinary(q.record); err != nil {
			return err
		}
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
		c := ch.newConsumer(q)
		c.Receiver, c.options, c.arguments, c.ackTimeout = receiver, options, arguments, time.Duration(millis)*time.Millisecond
		switch c.Subscription, err = c.subscribe(); {
		case errors.Is(err, queue.ErrExclusive):
			return protocol.AccessRefused.Errorf("%s in exclusive use", q)
		case err != nil:
			return err
		}
		c.list()
		// The right may have been revoked before the consumer could be found.
		if err = s.check(access.Read, metadata.ToQueue, name); err != nil {
			c.Close()
		}
		consumption = protocol.Consumption{Subscription: c, AckTimeout: c.ackTimeout, TakesTurns: q.settings().SingleActiveConsumer && !options.AutoAck}
		return err
	})
	return consumption, err
}

func (ch *channel) Get(name string, autoAck bool) (fetched *queue.Fetched, ackTimeout time.Duration, err error) {
	if err := ch.session.check(access.Read, metadata.ToQueue, name); err != nil {
		return nil, 0, err
	}
	err = ch.session.withQueue(name, func(q *servedQueue) (err error) {
		if err := checkOrdinary(q.record); err != nil {
			return err
		}
		c, event := ch.newConsumer(q), protocol.Got
		if autoAck {
			event = protocol.GotAutoAck
		}
		if fetched, err = q.Get(autoAck); fetched != nil {
			c.countDeliveries(event, []queue.Delivery{fetched.Delivery})
			c.Subscription, fetched.Subscription, ackTimeout = fetched.Subscription, c, q.ackTimeout()
		} else if err == nil {
			c.meters.count(protocol.GotEmpty, 1)
		}
		return q.explain("basic.get", err)
	})
	return fetched, ackTimeout, err
}

func (q *servedQueue) ackTimeout() time.Duration {
	if q.settings().ConsumerTimeout == queue.None {
		return q.broker.ConsumerTimeout
	}
	return time.Duration(q.settings().ConsumerTimeout) * time.Millisecond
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

// subscribe starts a consumer, with the arguments that only a stream reads.
func (c *consumer) subscribe() (queue.Subscription, error) {
	log, isStream := c.queue.Queue.(*stream.Stream)
	if !isStream {
		return c.queue.Subscribe(c.options, c)
	}
	selection, err := stream.ParseSelection(c.queue.String(), c.arguments, c.options, c.channel.state().GlobalPrefetch > 0)
	switch refusal, refused := errors.AsType[*stream.Refusal](err); {
	case !refused:
		return log.SubscribeTo(selection, c.options, c)
	case refusal.NotImplemented:
		return nil, protocol.NotImplemented.Errorf("%s", refusal)
	}
	return nil, protocol.PreconditionFailed.Errorf("%s", err)
}
