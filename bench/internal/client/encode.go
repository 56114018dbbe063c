package client

import "github.com/warrenmq/warren/protocol/wire091"

// Template encodes messages that differ only in the contents of their bodies.
type Template struct {
	// prefix is everything before the body's first byte.
	prefix     []byte
	maxPayload int
}

// Template prepares to publish bodies of a size, at least HeadSize, straight to a queue.
func (c *Connection) Template(queue string, size int, persistent bool) Template {
	var properties wire091.Properties
	if persistent {
		properties[wire091.DeliveryMode] = []byte{wire091.PersistentMode}
	}
	maxPayload := c.frameMax - wire091.FrameOverhead
	prefix := (&wire091.Publish{Key: []byte(queue)}).Append(nil, channel)
	prefix = wire091.AppendHeader(prefix, channel, size, properties.Append(nil))
	prefix = wire091.AppendFrameHead(prefix, wire091.FrameBody, channel, min(size, maxPayload))
	return Template{prefix: prefix, maxPayload: maxPayload}
}

// Append appends a message whose body is head and then rest, which together have the template's size.
func (t *Template) Append(frames []byte, head *[HeadSize]byte, rest []byte) []byte {
	frames = append(append(frames, t.prefix...), head[:]...)
	size := min(len(rest), t.maxPayload-HeadSize)
	for {
		frames = append(append(frames, rest[:size]...), wire091.FrameEnd)
		if rest = rest[size:]; len(rest) == 0 {
			return frames
		}
		size = min(len(rest), t.maxPayload)
		frames = wire091.AppendFrameHead(frames, wire091.FrameBody, channel, size)
	}
}

// AppendAck appends the acknowledgement of one delivery.
func AppendAck(frames []byte, tag uint64) []byte {
	return wire091.Settlement{Method: wire091.IDAck, Tag: tag}.Append(frames, channel)
}
