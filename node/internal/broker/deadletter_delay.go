package broker

import (
	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/routing"
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/field"
	"github.com/warrenmq/warren/storage/message"
	"github.com/warrenmq/warren/storage/queue"
)

// A delaying exchange keeps its messages in a quorum queue of its own. Each leaves
// that queue when it is due, as a dead letter would, and is routed then.

// maxDelayedBatch keeps that queue's batches small: its messages are read back one at a time.
const maxDelayedBatch = 32

// putExchange stores a new exchange, with its queue if it delays.
func (s *session) putExchange(c *metadata.Change, declared protocol.Exchange) {
	if c.Put(s.vhost.exchangeRecord(declared)); declared.Type == routing.DelayedType {
		s.broker.place(c, s.vhost, &metadata.Queue{
			VHost: s.vhost.name, Name: metadata.DelayPrefix + declared.Name, ID: metadata.NewID(),
			Type: string(queue.Quorum), Durable: true, Delays: declared.Name,
		})
	}
}

func delayConfiguration(record *metadata.Queue) *Configuration {
	c := &Configuration{Settings: queue.DefaultSettings(queue.Quorum)}
	c.Kind, c.Settings.Delays, c.Settings.DeadLetterExchange = queue.Quorum, true, &record.Delays
	return c
}

// endDelay makes the header negative, as RabbitMQ's plugin does, so that nothing delays the message again.
func endDelay(m *message.Message) {
	m.SetHeaders(m.Headers().With(message.DelayHeader, field.Int(-m.Delay())))
}

// checkOrdinary refuses a delaying exchange's queue to all but those who count, look or purge.
func checkOrdinary(record *metadata.Queue) error {
	if record != nil && record.Delays != "" {
		return protocol.AccessRefused.Errorf("%s holds the messages that exchange '%s' delays: it can only be inspected and purged",
			describe("queue", record.Name, record.VHost), record.Delays)
	}
	return nil
}
