package protocol

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/protocol/field"
)

// AMQP10 is the Protocol of a [Client] whose channels have links.
const AMQP10 = "AMQP 1-0"

// Client is a connection, as its front end shows it to the broker. Its functions may be called from any goroutine.
type Client struct {
	// Protocol is its name in RabbitMQ's HTTP API, such as "AMQP 0-9-1".
	Protocol, Mechanism string
	// Container is how a client of AMQP 1.0 names itself.
	Container string
	// Socket tells the addresses, and of TLS. The broker neither reads nor writes it.
	Socket               net.Conn
	Properties           field.Table
	Heartbeat            time.Duration
	FrameMax, ChannelMax int

	State func() ClientState
	// Close starts to close the connection, and does not wait.
	Close func(reason string)
}

// ClientState is how a connection stands.
type ClientState struct {
	BytesIn, BytesOut uint64
	// Blocked is set while its publishes are held back.
	Blocked bool
}

// ChannelState is what only the front end knows of a channel.
type ChannelState struct {
	Prefetch, GlobalPrefetch, Unacknowledged int
	Confirms, Transactional                  bool
	// Links are those of an AMQP 1.0 session.
	Links []Link
}

// Link is one way of an AMQP 1.0 session. An inbound one brings messages from the client.
type Link struct {
	Handle                uint32
	Name, Address         string
	Inbound               bool
	DeliveryCount, Credit uint32
}

// Event is something that happens to a message, and is counted.
type Event uint8

// The events.
const (
	// Published counts what clients send. At a queue it counts what is routed there.
	Published Event = iota
	// Routed counts copies that are sent on to queues.
	Routed
	Confirmed
	// Refused counts messages that were to be confirmed, and were not accepted.
	Refused
	// Returned and Dropped count messages that had no route.
	Returned
	Dropped

	Delivered
	DeliveredAutoAck
	Got
	GotAutoAck
	GotEmpty
	Redelivered
	Acknowledged
	Rejected
	Requeued

	eventCount
)

// Traffic is how often each [Event] has happened.
type Traffic [eventCount]uint64

// Add adds other counts.
func (t *Traffic) Add(other *Traffic) {
	for event, count := range other {
		t[event] += count
	}
}

// Meter counts traffic. It is safe for concurrent use.
type Meter [eventCount]atomic.Uint64

// Count notes that an event has happened to that many messages.
func (m *Meter) Count(event Event, messages int) { m[event].Add(uint64(messages)) }

// Read returns the counts so far.
func (m *Meter) Read() (t Traffic) {
	for event := range m {
		t[event] = m[event].Load()
	}
	return t
}
