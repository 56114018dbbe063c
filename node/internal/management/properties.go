package management

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/warrenmq/warren/node/internal/admin"
	"github.com/warrenmq/warren/protocol/field"
	"github.com/warrenmq/warren/protocol/wire091"
	"github.com/warrenmq/warren/storage/message"
)

// propertyNames is in the order of [wire091.Property].
var propertyNames = []string{
	"content_type", "content_encoding", "headers", "delivery_mode", "priority", "correlation_id", "reply_to",
	"expiration", "message_id", "timestamp", "type", "user_id", "app_id", "cluster_id",
}

func parseProperties(given field.Table) (properties wire091.Properties, err error) {
	for name, value := range given.All() {
		property := wire091.Property(slices.Index(propertyNames, string(name)))
		if property < 0 {
			return properties, badRequest("unknown property '%s'", name)
		}
		if value.Kind != field.KindVoid {
			var want string
			if properties[property], want = parseProperty(property, value); want != "" {
				return properties, badRequest("property '%s': want %s", name, want)
			}
		}
	}
	return properties, nil
}

// parseProperty returns the wire form, or else says what would have been right.
func parseProperty(property wire091.Property, value field.Value) (encoded []byte, want string) {
	text, isText := value.Text()
	if n, isNumber := value.Int(); isNumber {
		text, isText = strconv.FormatInt(n, 10), true
	}
	n, err := strconv.ParseUint(text, 10, 64)
	switch property {
	case wire091.Headers:
		if value.Kind != field.KindTable && (value.Kind != field.KindArray || len(value.Data) > 0) {
			return nil, "an object"
		}
		return append([]byte{}, value.Data...), ""
	case wire091.DeliveryMode, wire091.Priority:
		if err != nil || n > math.MaxUint8 {
			return nil, "a number from 0 to 255"
		}
		return []byte{byte(n)}, ""
	case wire091.Timestamp:
		if err != nil {
			return nil, "seconds since 1970"
		}
		return binary.BigEndian.AppendUint64(nil, n), ""
	}
	if !isText || len(text) > math.MaxUint8 {
		return nil, "a string of at most 255 bytes"
	}
	return append([]byte{}, text...), ""
}

func showProperties(encoded []byte) object {
	var properties wire091.Properties
	_ = properties.Decode(encoded) // they were validated on the way in
	shown := object{}
	for i, value := range properties {
		switch name, property := propertyNames[i], wire091.Property(i); {
		case value == nil:
		case property == wire091.Headers:
			shown[name] = field.Table(value).Plain()
		case property == wire091.DeliveryMode, property == wire091.Priority:
			shown[name] = value[0]
		case property == wire091.Timestamp:
			shown[name] = binary.BigEndian.Uint64(value)
		default:
			shown[name] = string(value)
		}
	}
	return shown
}

// payloadFormat is how a message's body is to be shown.
type payloadFormat struct {
	// Encoding is base64, or auto for text where the body is UTF-8.
	Encoding string `json:"encoding"`
	// Truncate, unless zero, is the most bytes to show.
	Truncate admin.Number `json:"truncate"`
}

func (f payloadFormat) check() error {
	if f.Encoding != "auto" && f.Encoding != "base64" {
		return badRequest("'encoding': want auto or base64")
	} else if f.Truncate < 0 {
		return badRequest("'truncate': want a number of bytes")
	}
	return nil
}

func (f payloadFormat) show(m *message.Message, redelivered bool, remaining int) object {
	body := m.Body
	if f.Truncate > 0 {
		body = body[:min(len(body), int(f.Truncate))]
	}
	payload, encoding := string(body), "string"
	if f.Encoding == "base64" || !utf8.Valid(body) {
		payload, encoding = base64.StdEncoding.EncodeToString(body), "base64"
	}
	return object{
		"exchange": string(m.Exchange), "routing_key": string(m.RoutingKey), "redelivered": redelivered, "message_count": remaining,
		"properties": showProperties(m.Properties), "payload": payload, "payload_encoding": encoding, "payload_bytes": len(m.Body),
	}
}
