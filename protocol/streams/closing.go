package streams

import (
	"errors"
	"io"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/wirestream"
)

var errClientClosed = errors.New("the client closed the connection")

// farewellFor returns what to tell the client of the cause, or nil if there is no one to tell.
func farewellFor(cause error) *wirestream.Refusal {
	switch {
	case errors.Is(cause, wirestream.ErrTooLarge):
		return &wirestream.Refusal{Code: wirestream.FrameTooLarge, Reason: cause.Error()}
	case errors.Is(cause, wirestream.ErrMalformed), errors.Is(cause, wirestream.ErrUnknown):
		return &wirestream.Refusal{Code: wirestream.UnknownFrame, Reason: cause.Error()}
	}
	if forced, is := errors.AsType[*protocol.Error](cause); is && forced.Code == protocol.ConnectionForced {
		return &wirestream.Refusal{Code: wirestream.OK, Reason: forced.Reason}
	}
	refusal, _ := errors.AsType[*wirestream.Refusal](cause)
	return refusal
}

func (c *connection) end(cause error) {
	c.socket.End(cause)
	c.leave()
	farewell := farewellFor(cause)
	c.logEnd(cause, farewell)

	c.mutex.Lock()
	if farewell != nil {
		c.request(wirestream.Command{Key: wirestream.KeyClose, Code: farewell.Code, Body: new(wirestream.Name(farewell.Reason))})
	}
	if c.ended = true; c.heartbeatTimer != nil {
		c.heartbeatTimer.Stop()
	}
	c.mutex.Unlock()

	c.socket.Linger()
	c.writer.Wait()
	for _, reader := range c.retired {
		reader.Close()
	}
	if farewell != nil {
		c.awaitCloseAnswer()
	}
	c.socket.HangUp()
}

// awaitCloseAnswer gives up if the framing is broken.
func (c *connection) awaitCloseAnswer() {
	for {
		frame, found, err := c.nextFrame()
		if err != nil || frame.Key == wirestream.KeyClose|wirestream.Response || !found && !c.socket.ReadOn() {
			return
		}
	}
}

// leave gives back all that the connection holds in the broker.
func (c *connection) leave() {
	if c.session == nil {
		return
	}
	c.awaitStoredOffsets()
	c.mutex.Lock()
	c.dropAll(func(string) bool { return true })
	c.mutex.Unlock()
	c.session.Close()
	c.session = nil
}

func (c *connection) logEnd(cause error, farewell *wirestream.Refusal) {
	const closed = "stream connection closed"
	switch logger := c.options.Logger.With("client", c.socket.Conn.RemoteAddr()); {
	case farewell != nil && farewell.Code == wirestream.OK:
		logger.Info(closed, "reason", farewell.Reason)
	case errors.Is(cause, io.EOF) && c.socket.Received.Load() == 0:
		logger.Debug(closed, "reason", "it said nothing, as a health check does")
	case errors.Is(cause, errClientClosed), errors.Is(cause, io.EOF): // not every client says goodbye
		logger.Info(closed)
	default:
		logger.Warn(closed, "reason", cause)
	}
}
