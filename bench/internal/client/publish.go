package client

import "github.com/warrenmq/warren/protocol/wire091"

// StartPublishing implements [Client].
func (c *Connection) StartPublishing(p Publishing) error {
	var properties wire091.Properties
	if p.Persistent {
		properties[wire091.DeliveryMode] = []byte{wire091.PersistentMode}
	}
	c.prefix = (&wire091.Publish{Key: []byte(p.Queue)}).Append(nil, channel)
	c.prefix = wire091.AppendHeader(c.prefix, channel, p.Size, properties.Append(nil))
	c.prefix = wire091.AppendFrameHead(c.prefix, wire091.FrameBody, channel, min(p.Size, c.frameMax-wire091.FrameOverhead))
	if !p.Confirmed {
		return nil
	}
	return c.Call(&wire091.ConfirmSelect{})
}

// Begin implements [Client].
func (c *Connection) Begin(int) { c.frames = c.frames[:0] }

// Add implements [Client].
func (c *Connection) Add(head *[HeadSize]byte, rest []byte) {
	frames, maxPayload := append(append(c.frames, c.prefix...), head[:]...), c.frameMax-wire091.FrameOverhead
	size := min(len(rest), maxPayload-HeadSize)
	for {
		frames = append(append(frames, rest[:size]...), wire091.FrameEnd)
		if rest = rest[size:]; len(rest) == 0 {
			c.frames = frames
			return
		}
		size = min(len(rest), maxPayload)
		frames = wire091.AppendFrameHead(frames, wire091.FrameBody, channel, size)
	}
}

// Flush implements [Client].
func (c *Connection) Flush() error { return c.Write(c.frames) }

// StopPublishing implements [Client]. The answer shows that the broker has read everything, even without confirms.
func (c *Connection) StopPublishing() error {
	return c.Send(&wire091.ChannelClose{Code: 200, Text: "done"})
}
