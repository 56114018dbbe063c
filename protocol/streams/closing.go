package streams

import (
	"errors"
	"io"
	"time"

	"github.com/warrenmq/warren/protocol/wirestream"
)

// lingerTime is how long a closing connection waits for its client to read and answer.
const lingerTime = 2 * time.Second

var errClientClosed = errors.New("the client closed the connection")

// farewellFor returns what to tell the client of the cause, or nil if there is no one to tell.
func farewellFor(cause error) *wirestream.Refusal {
	switch {
	case errors.Is(cause, wirestream.ErrTooLarge):
		return &wirestream.Refusal{Code: wirestream.FrameTooLarge, Reason: cause.Error()}
	case errors.Is(cause, wirestream.ErrMalformed), errors.Is(cause, wirestream.ErrUnknown):
		return &wirestream.Refusal{Code: wirestream.UnknownFrame, Reason: cause.Error()}
	}
	refusal, _ := errors.AsType[*wirestream.Refusal](cause)
	return refusal
}

// dismiss sends away a client that has done nothing wrong. Any goroutine may call it.
func (c *connection) dismiss(reason string) { c.interrupt(wirestream.OK.Errorf("%s", reason)) }

func (c *connection) end(cause error) {
	c.cancel(cause)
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

	_ = c.socket.SetDeadline(time.Now().Add(lingerTime)) // fails only if all else does too
	c.writer.Wait()
	for _, reader := range c.retired {
		reader.Close()
	}
	// Closing with input unread would reset the connection, and the client might never see why.
	if farewell != nil {
		c.awaitCloseAnswer()
	}
	if socket, ok := c.socket.(interface{ CloseWrite() error }); ok && socket.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c.socket)
	}
	c.socket.Close()
}

// awaitCloseAnswer gives up if the framing is broken.
func (c *connection) awaitCloseAnswer() {
	for {
		frame, found, err := c.in.Next(c.frameMax)
		if !found && err == nil {
			_, err = c.in.Fill(c.socket)
		}
		if err != nil || frame.Key == wirestream.KeyClose|wirestream.Response {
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
	switch logger := c.options.Logger.With("client", c.socket.RemoteAddr()); {
	case farewell != nil && farewell.Code == wirestream.OK:
		logger.Info(closed, "reason", farewell.Reason)
	case errors.Is(cause, io.EOF) && c.received.Load() == 0:
		logger.Debug(closed, "reason", "it said nothing, as a health check does")
	case errors.Is(cause, errClientClosed), errors.Is(cause, io.EOF): // not every client says goodbye
		logger.Info(closed)
	default:
		logger.Warn(closed, "reason", cause)
	}
}
