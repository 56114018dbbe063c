package amqp10

import (
	"strings"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/convert"
	"github.com/warrenmq/warren/protocol/wire10"
	"github.com/warrenmq/warren/storage/message"
)

// A link has this many messages, as credit or unconfirmed, at most. It gets no more credit
// while so many bytes are unconfirmed. So a queue that does not answer holds up no other link.
const linkCredit, linkBytes = 2048, 8 << 20

// inbound is a link on which the client publishes.
type inbound struct {
	attachment
	// publisher is nil on a link to management.
	publisher protocol.Publisher
	// target is where messages go. On an anonymous link it is where the last one went, whose address was to.
	target        destination
	exchange, key []byte
	anonymous     bool
	to            string
	// needsQueue says that the link ends with the queue that it was attached to.
	needsQueue bool

	decoder convert.Decoder
	message message.Message
	// current is the delivery whose frames are coming, and parts what has come of it.
	current    arrival
	continuing bool
	parts      []byte
	staged     []arrival
	touched    bool

	// These are guarded by the connection's mutex.
	unconfirmed, unconfirmedBytes int
}

// arrival is a delivery from the client.
type arrival struct {
	id              uint32
	size            int32
	settled, routed bool
}

func attachInbound(a attachment, f *wire10.Fields) (err error) {
	target := wire10.FieldsOf(f[wire10.AttachTarget])
	l := &inbound{attachment: a, decoder: convert.Decoder{Native: true, Untrusted: true}}
	l.address, l.deliveryCount = target.Text(terminusAddress), f.Number(wire10.AttachDeliveryCount, 0)
	terminus, properties := f[wire10.AttachTarget].Append(nil), []byte(nil)
	switch {
	case !f.Present(wire10.AttachTarget):
		return invalidField.errorf("the link has no target")
	case l.address == managementAddress:
		properties = paired
	case target.Flag(terminusDynamic):
		err = l.createTemporary()
		l.aim(destination{key: l.temporary, isQueue: true})
		terminus = dynamicTerminus(wire10.TargetCode, l.temporary).Value(target[targetCapabilities]).End()
	case l.address == "":
		l.anonymous = true
	default:
		err = l.resolve()
	}
	if err != nil {
		return err
	}
	if l.address != managementAddress {
		l.publisher = a.session.line.NewPublisher()
	}
	a.session.setLink(a.handle, l)
	l.answer(f, f.Number(wire10.AttachSendMode, wire10.SendMixed), terminus, properties)
	a.session.connection.mutex.Lock()
	defer a.session.connection.mutex.Unlock()
	l.replenish()
	return nil
}

func (l *inbound) aim(target destination) {
	l.target, l.exchange, l.key = target, []byte(target.exchange), []byte(target.key)
}

func (l *inbound) resolve() error {
	broker := l.session.connection.broker
	target, err := parseAddress(l.address)
	if l.aim(target); err == nil {
		err = broker.CheckTarget(target.exchange)
	}
	if err == nil && target.isQueue && !strings.HasPrefix(target.key, protocol.ReplyQueue) {
		_, err = findQueue(broker, target)
		l.needsQueue = true
	}
	return err
}

// findQueue declares a queue that an older address names, if it is not there.
func findQueue(broker protocol.Session, d destination) (protocol.QueueInfo, error) {
	info, err := broker.DescribeQueue(d.key)
	if err != nil && d.declare {
		if _, _, err = broker.DeclareQueue(protocol.Queue{Name: d.key, Durable: true}); err == nil {
			return broker.DescribeQueue(d.key)
		}
	}
	return info, err
}

func (l *inbound) state() protocol.Link { return l.describe(true) }

func (l *inbound) shut() {
	c := l.session.connection
	c.mutex.Lock()
	l.detached = true
	c.mutex.Unlock()
	c.socket.Unfinished, l.parts = c.socket.Unfinished-len(l.parts), nil
	l.deleteTemporary()
}

func (l *inbound) flow(f *wire10.Fields) error {
	l.session.connection.mutex.Lock()
	defer l.session.connection.mutex.Unlock()
	// The sender's count is the one that holds. It may have used up credit without sending.
	count := f.Number(wire10.FlowDeliveryCount, l.deliveryCount)
	l.credit, l.deliveryCount = wire10.Remaining(l.deliveryCount, l.credit, count), count
	if !l.replenish() && f.Flag(wire10.FlowEcho) {
		l.sendFlow()
	}
	return nil
}

// replenish reports whether it gave credit. It needs the connection's mutex.
func (l *inbound) replenish() bool {
	due := int(l.credit)+l.unconfirmed <= linkCredit*3/4 && l.unconfirmedBytes < linkBytes && !l.detached
	if due {
		l.credit = uint32(linkCredit - l.unconfirmed)
		l.sendFlow()
	}
	return due
}

func (l *inbound) sendFlow() {
	l.session.sendFlow(func(f wire10.Composite) wire10.Composite {
		return f.Uint(l.handle).Uint(l.deliveryCount).Uint(l.credit)
	})
}

func (s *session) transfer(f *wire10.Frame) error {
	c := s.connection
	attached, err := s.link(&f.Fields, wire10.TransferHandle)
	l, isInbound := attached.(*inbound)
	c.mutex.Lock()
	inWindow, hasCredit := s.tolerance > 0, true
	s.nextIncoming, s.window, s.tolerance = s.nextIncoming+1, max(s.window, 1)-1, s.tolerance-1
	if isInbound && !l.continuing {
		hasCredit = l.credit > 0
		l.credit, l.deliveryCount, l.unconfirmed = l.credit-1, l.deliveryCount+1, l.unconfirmed+1
	}
	c.mutex.Unlock()
	switch {
	case !inWindow:
		return windowViolation.errorf("incoming window violation: the session may send no more transfers")
	case attached == nil:
		s.reviewWindow()
		return err
	case !isInbound:
		err = illegalState.errorf("the client is the receiver of this link")
	case !hasCredit:
		err = transferLimitExceeded.errorf("the link has no credit")
	case f.Fields[wire10.TransferState].Code() == wire10.TransactionalStateCode:
		err = notImplemented.errorf("Transactions not supported")
	default:
		err = l.receive(f)
	}
	if err != nil {
		return s.detach(f.Number(wire10.TransferHandle, 0), err)
	}
	return nil
}

func (l *inbound) receive(f *wire10.Frame) error {
	c, payload := l.session.connection, f.Payload
	if !l.touched {
		l.touched, c.touched = true, append(c.touched, l)
	}
	if !l.continuing && !f.Present(wire10.TransferID) {
		return invalidField.errorf("the first transfer of a delivery has no delivery-id")
	} else if !l.continuing {
		l.current = arrival{id: f.Number(wire10.TransferID, 0)}
	}
	l.current.settled = l.current.settled || f.Flag(wire10.TransferSettled)
	l.continuing = f.Flag(wire10.TransferMore) && !f.Flag(wire10.TransferAborted)
	switch size, limit := len(l.parts)+len(payload), c.server.MaxMessageSize; {
	case size > limit:
		return messageSizeExceeded.errorf("message size (%d bytes) > maximum message size (%d bytes)", size, limit)
	case l.continuing && c.socket.Unfinished+len(payload) > 4*limit:
		return limitExceeded.errorf("the connection has more than %d bytes in messages that are not whole", 4*limit)
	case l.continuing:
		l.parts, c.socket.Unfinished = append(l.parts, payload...), c.socket.Unfinished+len(payload)
		return nil
	case l.parts != nil:
		payload, l.parts, c.socket.Unfinished = append(l.parts, payload...), nil, c.socket.Unfinished-len(l.parts)
	}
	switch {
	case f.Flag(wire10.TransferAborted):
		l.current.settled = true
		l.conclude(nil)
		return nil
	case l.publisher == nil:
		l.conclude(accepted)
		return l.manage(payload)
	}
	return l.publish(payload)
}
