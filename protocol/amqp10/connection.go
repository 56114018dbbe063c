package amqp10

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/internal/inbox"
	"github.com/warrenmq/warren/protocol/wire10"
)

// lingerTime is how long a closing connection waits for its client to read and answer.
const lingerTime = 2 * time.Second

var errClientClosed = errors.New("the client closed the connection")

// connection is one client. Its fields, and those of its sessions and links, are the reader's alone unless they say otherwise.
type connection struct {
	options *Options
	socket  net.Conn
	in      inbox.Inbox
	frame   wire10.Frame

	// Set by the handshake.
	broker          protocol.Session
	user, vhost     string
	opened          bool
	peerFrameMax    int
	peerIdleTimeout time.Duration

	sessions map[uint16]*session
	// touched lists the links that have something to flush.
	touched []flusher
	// assembling is the bytes received of the messages that are not whole yet.
	assembling int
	// awaitingRelease is set while someone watches for the end of an alarm.
	awaitingRelease bool

	// mutex guards what queues, timers and the writer share with the reader. It is never held during a call to a queue.
	mutex sync.Mutex
	outbox
	// unconfirmed is the bytes that the queues have yet to answer for.
	unconfirmed int
	tasks       []func() error

	bytesIn, bytesOut atomic.Uint64
	hasTasks, blocked atomic.Bool
	done              chan struct{}
	workers           sync.WaitGroup
}

type flusher interface{ flush() }

func newConnection(options *Options, socket net.Conn, in inbox.Inbox) *connection {
	c := &connection{options: options, socket: socket, in: in, sessions: make(map[uint16]*session), done: make(chan struct{})}
	c.drained.L = &c.mutex
	return c
}

func (c *connection) serve() {
	err := c.handshake()
	for err == nil {
		if err = c.handleBuffered(); err == nil {
			err = c.awaitInput()
		}
	}
	c.end(err)
}

func (c *connection) nextFrame(frameMax int) (bool, error) {
	size, err := c.frame.Cut(c.in.Unread(), frameMax)
	switch c.in.Skip(size); {
	case errors.Is(err, wire10.ErrFraming):
		err = framingError.errorf("%s", err)
	case err != nil:
		err = decodeError.errorf("%s", err)
	}
	return size > 0, err
}

func (c *connection) handleBuffered() error {
	defer c.flush()
	for {
		found, err := c.nextFrame(c.options.FrameMax)
		if found && c.frame.Code != 0 {
			err = c.handle(&c.frame)
		}
		if !found || err != nil {
			return err
		}
	}
}

func (c *connection) handle(f *wire10.Frame) error {
	if f.Code != wire10.TransferCode && f.Code != wire10.DispositionCode {
		c.flush()
		c.awaitRoom()
	}
	switch s := c.sessions[f.Channel]; {
	case f.Code <= wire10.OpenCode || f.Code > wire10.CloseCode:
		return framingError.errorf("unexpected frame with descriptor %#x", f.Code)
	case f.Code == wire10.CloseCode:
		return errClientClosed
	case f.Code == wire10.BeginCode && s == nil:
		return c.begin(f)
	case f.Code == wire10.BeginCode || s == nil:
		return illegalState.errorf("channel %d has no session, or has one already", f.Channel)
	default:
		return s.handle(f)
	}
}

func (c *connection) flush() {
	for i := 0; i < len(c.touched); i++ {
		c.touched[i].flush()
	}
	clear(c.touched)
	c.touched = c.touched[:0]
}

func (c *connection) awaitInput() error {
	c.awaitRoom()
	var deadline time.Time
	if c.options.IdleTimeout > 0 {
		deadline = time.Now().Add(c.options.IdleTimeout)
	}
	err := c.read(deadline)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return limitExceeded.errorf("no frame received from client within idle timeout threshold")
	}
	return err
}

// read runs posted tasks until there is input, or the deadline has come, if there is one.
func (c *connection) read(deadline time.Time) error {
	for {
		wait := deadline
		if idle := time.Now().Add(inbox.IdleDelay); c.in.Oversized() && (deadline.IsZero() || idle.Before(deadline)) {
			wait = idle
		}
		// Post sets its flag and then a deadline; the reverse order here misses neither.
		if err := c.socket.SetReadDeadline(wait); err != nil {
			return err
		}
		if c.hasTasks.Load() {
			if err := c.runTasks(); err != nil {
				return err
			}
			continue
		}
		switch err := c.in.Fill(c.socket); {
		case err == nil:
			c.bytesIn.Add(uint64(c.in.LastRead()))
			return nil
		case !errors.Is(err, os.ErrDeadlineExceeded), !c.hasTasks.Load() && wait.Equal(deadline):
			return err
		case !c.hasTasks.Load():
			c.in.Shrink()
		}
	}
}

// post has the reader run a task. An error from it ends the connection. It needs the mutex.
func (c *connection) post(task func() error) {
	if !c.ended {
		c.tasks = append(c.tasks, task)
		c.hasTasks.Store(true)
		c.drained.Signal()
		_ = c.socket.SetReadDeadline(time.Unix(1, 0)) // fails only if reads do too
	}
}

func (c *connection) runTasks() (err error) {
	c.mutex.Lock()
	tasks := c.tasks
	c.tasks = nil
	c.hasTasks.Store(false)
	c.mutex.Unlock()
	for i := 0; i < len(tasks) && err == nil; i++ {
		err = tasks[i]()
	}
	return err
}

// force starts to close the connection.
func (c *connection) force(reason string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.forced = true
	c.post(func() error { return connectionForced.errorf("Connection forced: %q", reason) })
}

func (c *connection) state() protocol.ClientState {
	return protocol.ClientState{BytesIn: c.bytesIn.Load(), BytesOut: c.bytesOut.Load(), Blocked: c.blocked.Load()}
}

func (c *connection) end(cause error) {
	if c.flush(); c.broker != nil {
		c.endSessions()
		c.broker.Close()
	}
	refusal, refused := errors.AsType[*fault](cause)
	logger := c.options.Logger.With("client", c.socket.RemoteAddr())
	if errors.Is(cause, errClientClosed) || refused && refusal.condition == connectionForced {
		logger.Info("connection closed")
	} else {
		logger.Warn("connection closed", "reason", cause)
	}

	c.mutex.Lock()
	if c.opened && refused {
		c.send(0, wire10.CloseCode, func(f wire10.Composite) wire10.Composite { return f.Encoded(encodeError(cause)) })
	} else if errors.Is(cause, errClientClosed) {
		c.send(0, wire10.CloseCode, nil)
	}
	if c.ended = true; c.beatTimer != nil {
		c.beatTimer.Stop()
	}
	c.mutex.Unlock()
	close(c.done)
	_ = c.socket.SetDeadline(time.Now().Add(lingerTime)) // fails only if all else does too
	c.workers.Wait()
	// Closing with input unread would reset the connection, and the client might never see why.
	if half, able := c.socket.(interface{ CloseWrite() error }); able && half.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

// endSessions stops every consumer first, so that none is given what another returns.
func (c *connection) endSessions() {
	for _, s := range c.sessions {
		s.stopConsumers()
	}
	for _, s := range c.sessions {
		s.shut()
	}
}
