package amqp091

import (
	"time"

	"github.com/warrenmq/warren/protocol/wire091"
)

const (
	// maxHeldBytes is how far a held-back connection is read ahead.
	maxHeldBytes = 1 << 20
	// creditPatience is how long the reader waits for credit before it reads ahead.
	creditPatience = 100 * time.Millisecond
)

// heldFrames is what a connection has sent since it was told to stop
// publishing. Reading on lets its acks through, which may be the very thing
// that clears an alarm.
type heldFrames struct {
	frames []byte
	// channels holds those with frames here. True means that acks must wait too,
	// behind a method that may change their meaning.
	channels map[uint16]bool
	// full is set once the connection is read no further.
	full bool
	// overtaken is set once an ack has passed a publish.
	overtaken bool
	// announced is set once the client has been sent connection.blocked.
	announced bool
}

func (h *heldFrames) active() bool { return h.channels != nil }

// hold keeps the frame for later, and says so, if it may not be handled now.
func (c *connection) hold(frame *wire091.Frame) bool {
	id, h := frame.MethodID(), &c.held
	// One message that has begun may end, so that the acks behind it get through.
	// One for each channel, or for each of many connections, could take more memory than there is.
	publishes := id == wire091.IDPublish ||
		frame.Type == wire091.FrameBody && (c.socket.Unfinished > c.server.MaxMessageSize || c.socket.Unfinished > 0 && c.socket.Tight())
	if !h.active() && (c.admitted || !publishes || c.admit()) {
		return false
	}
	acksWait, holding := h.channels[frame.Channel]
	switch ch := c.channels[frame.Channel]; {
	case frame.Type == wire091.FrameHeartbeat:
		return false
	case id.IsSettlement() && !acksWait && ch != nil && ch.transaction == nil && !ch.awaitsContent():
		h.overtaken = true
		return false
	case !holding && !publishes && frame.Channel != 0:
		return false
	}
	h.channels[frame.Channel] = acksWait || id != 0 && id != wire091.IDPublish
	h.frames = frame.Append(h.frames)
	h.full, c.socket.HeldBack = len(h.frames) >= maxHeldBytes || c.socket.Tight(), len(h.frames)
	return true
}

// admit reports whether the connection may publish, and starts to hold if not.
func (c *connection) admit() bool {
	alarm, released := c.session.HeldBack()
	if released != nil && alarm == "" {
		// Credit returns within a sync or two, and waiting is cheaper than holding.
		c.flush()
		select {
		case <-released:
		case <-time.After(creditPatience):
		}
		alarm, released = c.session.HeldBack()
	}
	if c.admitted = released == nil; !c.admitted {
		c.held.channels = make(map[uint16]bool)
		c.awaitRelease(alarm, released)
	}
	return c.admitted
}

func (c *connection) awaitRelease(alarm string, released <-chan struct{}) {
	if c.socket.Blocked.Store(alarm != ""); alarm != "" && c.hearsBlocked && !c.held.announced {
		c.held.announced = true
		c.send(0, &wire091.ConnectionBlocked{Reason: alarm})
	}
	c.workers.Go(func() {
		select {
		case <-released:
			c.socket.Post(c.release)
		case <-c.socket.Ending():
		}
	})
}

func (c *connection) release() error {
	if alarm, released := c.session.HeldBack(); released != nil {
		c.awaitRelease(alarm, released)
		return nil
	}
	if c.socket.Blocked.Store(false); c.held.announced {
		c.send(0, &wire091.ConnectionUnblocked{})
	}
	return c.handleHeld()
}

func (c *connection) handleHeld() error {
	frames := c.held.frames
	c.held, c.socket.HeldBack = heldFrames{}, 0
	var frame wire091.Frame
	for len(frames) > 0 {
		n, _ := frame.Cut(frames, c.frameMax) // it was cut once before
		if err := c.handle(&frame); err != nil {
			return err
		}
		frames = frames[n:]
	}
	c.flush()
	return nil
}

// publishHeld publishes the held messages of a connection that is ending. In an
// alarm it does so only if acks have passed them: they may be the results of the
// messages that were acked.
func (c *connection) publishHeld() {
	if alarm, _ := c.session.HeldBack(); alarm == "" || c.held.overtaken {
		_ = c.handleHeld() // the connection is ending already
	}
}
