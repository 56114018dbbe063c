package amqp10

import (
	"cmp"
	"strings"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/convert"
	"github.com/warrenmq/warren/protocol/field"
	"github.com/warrenmq/warren/protocol/filter10"
	"github.com/warrenmq/warren/protocol/wire10"
	"github.com/warrenmq/warren/storage/queue"
)

// replyCapability asks, of a dynamic source, for direct reply-to.
const replyCapability = "rabbitmq:volatile-queue"

// streamFilters gives the consumer argument that each of RabbitMQ's filters stands for.
var streamFilters = map[string]string{
	"rabbitmq:stream-offset-spec": "x-stream-offset", "rabbitmq:stream-filter": "x-stream-filter",
	"rabbitmq:stream-match-unfiltered": "x-stream-match-unfiltered",
}

func attachOutbound(a attachment, f *wire10.Fields) (err error) {
	s, source := a.session, wire10.FieldsOf(f[wire10.AttachSource])
	l := &outbound{attachment: a, settled: f.Number(wire10.AttachSendMode, wire10.SendMixed) == wire10.SendSettled}
	l.maxSize, _ = f[wire10.AttachMaxMessageSize].Unsigned()
	l.address = source.Text(terminusAddress)
	var terminus, properties []byte
	switch {
	case l.address == managementAddress:
		l.settled, s.pairs[l.name] = true, l
		terminus, properties = f[wire10.AttachSource].Append(nil), paired
	case source.Flag(terminusDynamic) && source[sourceCapabilities].Has(replyCapability):
		var address string
		address, l.Consumption, err = s.line.ConsumeReplies(l)
		l.settled, l.address = true, convert.QueueAddress(address)
		terminus = dynamicTerminus(wire10.SourceCode, address).Skip(4).Value(source[sourceCapabilities]).End()
	default:
		if terminus, err = l.consume(f, &source); err != nil {
			l.deleteTemporary()
		}
	}
	if err != nil {
		return err
	}
	mode := uint32(wire10.SendUnsettled)
	if l.settled {
		mode = wire10.SendSettled
	}
	s.setLink(l.handle, l)
	l.answer(f, mode, terminus, properties)
	return nil
}

// consume subscribes, and returns the source as it really is.
func (l *outbound) consume(f, source *wire10.Fields) ([]byte, error) {
	info, err := l.findSource(source)
	if err != nil {
		return nil, err
	}
	if source.Text(sourceDistribution) == "copy" && info.Type != queue.Stream && l.temporary == "" {
		return nil, notImplemented.errorf("only a stream can be browsed: this link would remove the messages that it reads")
	}
	var arguments field.Table
	if priority := convert.Field(f[wire10.AttachProperties].Get("rabbitmq:priority")); priority.Present() && priority.Kind != field.KindVoid {
		arguments = arguments.Append("x-priority", priority)
	}
	var inForce []byte
	if info.Type == queue.Stream {
		arguments, inForce = readFilters(source[sourceFilter], arguments)
	}
	l.warnOfIgnored(source[sourceFilter], inForce)
	l.Consumption, err = l.session.line.Consume(info.Name, queue.SubscribeOptions{Tag: l.name[:min(len(l.name), maxNameSize)], AutoAck: l.settled}, arguments, l)
	terminus := wire10.BeginComposite(nil, wire10.SourceCode).Text(wire10.String, l.address).Value(source[1]).Value(source[2]).Skip(3)
	if source.Flag(terminusDynamic) {
		terminus, l.address = dynamicTerminus(wire10.SourceCode, info.Name), convert.QueueAddress(info.Name)
	}
	distribution := "move"
	if info.Type == queue.Stream {
		distribution = "copy"
	}
	outcomes := wire10.AppendTexts(nil, wire10.Symbol, "amqp:accepted:list", "amqp:rejected:list", "amqp:released:list", "amqp:modified:list")
	return terminus.Text(wire10.Symbol, distribution).Encoded(inForce).Encoded(released).Encoded(outcomes).Value(source[sourceCapabilities]).End(), err
}

// warnOfIgnored is for clients that do not check, as the specification has them do, which filters are in force.
func (l *outbound) warnOfIgnored(filters wire10.Value, inForce []byte) {
	c := l.session.connection
	kept, _, _ := wire10.Cut(inForce) // none is as an empty map
	for name := range filters.Pairs() {
		if kept.Get(string(name.Text())).Kind() == wire10.Null {
			c.server.Logger.Warn("a link's filter is not supported on its source, and has no effect",
				"client", c.socket.Conn.RemoteAddr(), "source", l.address, "filter", string(name.Text()))
			return
		}
	}
}

// findSource makes a queue for a dynamic source, and for an older address of an exchange.
func (l *outbound) findSource(source *wire10.Fields) (info protocol.QueueInfo, err error) {
	broker := l.session.connection.broker
	from, dynamic := destination{}, source.Flag(terminusDynamic)
	if !dynamic {
		from, err = parseAddress(l.address)
	}
	switch {
	case err != nil:
		return info, err
	case from.isQueue:
		return findQueue(broker, from)
	case !dynamic && (from.exchange == "" || strings.HasPrefix(l.address, "/exchanges/")):
		return info, invalidField.errorf("bad source address %q: want /queues/NAME", l.address)
	}
	if err = l.createTemporary(); err == nil && !dynamic {
		err = broker.Bind(protocol.Binding{Source: from.exchange, Destination: l.temporary, Key: from.key})
	}
	info.Name = l.temporary
	return info, err
}

// readFilters adds a stream consumer's arguments, and returns the filters that they put in force, as a map.
func readFilters(filters wire10.Value, arguments field.Table) (field.Table, []byte) {
	inForce := namedValues{kind: wire10.Symbol}
	var expressions []byte
	for key, filter := range filters.Pairs() {
		name := string(key.Text())
		switch argument := cmp.Or(streamFilters[string(filter.Descriptor().Text())], streamFilters[name]); {
		case argument != "" && convert.Field(filter).Present():
			arguments = arguments.Append(argument, convert.Field(filter))
		case filter10.Is(filter):
			expressions = filter.Append(expressions)
		default:
			continue // the client can tell by its absence
		}
		inForce = inForce.with(name, filter.Append(nil))
	}
	if arguments = arguments.Append(queue.NativeArgument, field.Bool(true)); expressions != nil {
		arguments = arguments.Append(queue.FilterArgument, field.Value{Kind: field.KindBytes, Data: expressions})
	}
	if inForce.count == 0 {
		return arguments, nil
	}
	return arguments, inForce.encode()
}
