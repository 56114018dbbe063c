package convert

import (
	"bytes"
	"net/url"
	"slices"
	"strconv"

	"github.com/warrenmq/warren/protocol/field"
	"github.com/warrenmq/warren/protocol/wire091"
	"github.com/warrenmq/warren/protocol/wire10"
	"github.com/warrenmq/warren/storage/message"
)

// Decoder reads AMQP 1.0 messages. It does least for a message whose envelope is
// that of the one before. The zero Decoder is ready, for one goroutine at a time.
type Decoder struct {
	// DefaultKey is the routing key of a message that names none.
	DefaultKey []byte

	// envelope is the sections before the last message's body, if that was data. Last is what they became.
	envelope []byte
	last     message.Message

	view       wire10.Message
	headers    field.Table
	properties []byte
	scratch    [8]byte
}

// Decode points m at an AMQP 1.0 message. Its Properties are only lent; all else may be kept as long as the encoding.
func (d *Decoder) Decode(encoded []byte, m *message.Message) error {
	if rest, same := bytes.CutPrefix(encoded, d.envelope); same && d.last.Properties != nil {
		if body, isData := soleData(rest); isData {
			*m = d.last
			m.Body = body
			return nil
		}
	}
	view := &d.view
	if err := view.Decode(encoded); err != nil {
		return err
	}
	d.convertEnvelope(view)
	annotations := view.MessageAnnotations
	d.last.Exchange = keep(d.last.Exchange, shortBytes(annotations.Get(exchangeAnnotation)))
	key := shortBytes(annotations.Get(routingKeyAnnotation))
	if key == nil {
		key = d.DefaultKey
	}
	d.last.RoutingKey = keep(d.last.RoutingKey, key)
	*m = d.last
	body, isData := soleData(view.Body)
	if m.Body = body; isData && view.Footer.Kind() == wire10.Null && bytes.HasSuffix(encoded, view.Body) {
		d.envelope = append(d.envelope[:0], encoded[:len(encoded)-len(view.Body)]...)
		return nil
	}
	if d.last.Properties = nil; view.BodySection != wire10.DataSection {
		m.Body = view.Body
		return nil
	}
	m.Body = nil
	for data := range view.BodyValues() {
		m.Body = append(m.Body, data.Data...)
	}
	return nil
}

// keep returns a copy of next, which is the old copy if they are equal. So a decoder pins no message.
func keep(old, next []byte) []byte {
	if bytes.Equal(old, next) {
		return old
	}
	return slices.Clone(next)
}

// soleData returns the content of an encoding that is one data section and no more.
func soleData(b []byte) ([]byte, bool) {
	b, isData := bytes.CutPrefix(b, dataDescriptor)
	if !isData {
		return nil, false
	}
	value, rest, err := wire10.Cut(b)
	return value.Data, err == nil && len(rest) == 0 && value.Kind() == wire10.Binary
}

var dataDescriptor = wire10.AppendDescriptor(nil, wire10.DataSection)

// convertEnvelope sets, and lends, the last message's properties.
func (d *Decoder) convertEnvelope(view *wire10.Message) []byte {
	var p wire091.Properties
	if whole := view.MessageAnnotations.Get(propertiesAnnotation); whole.Kind() != wire10.Binary || p.Decode(whole.Data) != nil {
		p = wire091.Properties{}
		d.headers = d.headers[:0]
		convertHeaderSection(view, &p)
		d.convertPropertiesSection(view, &p)
		d.convertMaps(view, &p)
	}
	d.properties = p.Append(d.properties[:0])
	d.last.Properties, d.last.Priority = d.properties, p.Octet(wire091.Priority)
	d.last.Persistent, d.last.HasTTL, d.last.TTL = p.Octet(wire091.DeliveryMode) == wire091.PersistentMode, false, 0
	if p[wire091.Expiration] != nil {
		ttl, err := strconv.ParseInt(string(p[wire091.Expiration]), 10, 64)
		d.last.HasTTL, d.last.TTL = err == nil && ttl >= 0, max(ttl, 0)
	}
	return d.properties
}

var transient, persistent = []byte{1}, []byte{wire091.PersistentMode}

func convertHeaderSection(view *wire10.Message, p *wire091.Properties) {
	var fields [wire10.HeaderFields]wire10.Value
	view.Header.Fields(fields[:])
	if durable, present := fields[wire10.Durable].Bool(); durable {
		p[wire091.DeliveryMode] = persistent
	} else if present {
		p[wire091.DeliveryMode] = transient
	}
	if priority := fields[wire10.Priority]; priority.Kind() == wire10.Ubyte {
		p[wire091.Priority] = priority.Data
	}
	if ttl, present := fields[wire10.TTL].Unsigned(); present {
		p[wire091.Expiration] = strconv.AppendUint(nil, ttl, 10)
	}
}

func (d *Decoder) convertPropertiesSection(view *wire10.Message, p *wire091.Properties) {
	var fields [wire10.PropertiesFields]wire10.Value
	view.Properties.Fields(fields[:])
	p[wire091.MessageID] = d.convertID(fields[wire10.MessageID], "x-message-id")
	p[wire091.CorrelationID] = d.convertID(fields[wire10.CorrelationID], "x-correlation-id")
	p[wire091.UserID], p[wire091.AppID] = shortBytes(fields[wire10.UserID]), shortBytes(fields[wire10.GroupID])
	p[wire091.ContentType], p[wire091.ContentEncoding] = shortBytes(fields[wire10.ContentType]), shortBytes(fields[wire10.ContentEncoding])
	replyTo := fields[wire10.ReplyTo]
	if escaped, isQueue := bytes.CutPrefix(replyTo.Text(), []byte(queueAddress)); isQueue {
		if name, err := url.PathUnescape(string(escaped)); err == nil {
			replyTo.Data = []byte(name)
		}
	}
	p[wire091.ReplyTo] = shortBytes(replyTo)
	if millis, present := fields[wire10.CreationTime].Signed(); present {
		p[wire091.Timestamp] = field.Timestamp(millis / 1000).Data
	}
}

// convertID returns an id as a property, or else adds it as a header.
func (d *Decoder) convertID(id wire10.Value, header string) []byte {
	switch number, numeric := id.Unsigned(); {
	case numeric:
		return strconv.AppendUint(nil, number, 10)
	case id.Kind() == wire10.UUID:
		return formatUUID(id.Data)
	case id.Kind() == wire10.Binary:
		d.headers = d.headers.Append(header, field.Value{Kind: field.KindBytes, Data: id.Data})
		return nil
	case len(id.Text()) > maxShortString:
		d.headers = d.headers.Append(header, field.Value{Kind: field.KindText, Data: id.Data})
		return nil
	}
	return id.Text()
}

func (d *Decoder) convertMaps(view *wire10.Message, p *wire091.Properties) {
	for key, value := range view.ApplicationProperties.Pairs() {
		d.headers = appendHeader(d.headers, key.Text(), fieldOf(value, &d.scratch))
	}
	for key, value := range view.MessageAnnotations.Pairs() {
		if name := key.Text(); string(name) == typeAnnotation {
			p[wire091.Type] = shortBytes(value)
		} else if isAnnotation(name) && !isReserved(name) {
			d.headers = appendHeader(d.headers, name, fieldOf(value, &d.scratch))
		}
	}
	if len(d.headers) > 0 {
		p[wire091.Headers] = d.headers
	}
	if view.BodySection > wire10.DataSection {
		p[wire091.Type] = []byte(encodedBodyType)
	}
}

// shortBytes returns the bytes of a binary, string or symbol that fits a short string, or else nil.
func shortBytes(v wire10.Value) []byte {
	if kind := v.Kind(); kind < wire10.Binary || kind > wire10.Symbol || len(v.Data) > maxShortString {
		return nil
	}
	return v.Data
}
