package amqp091

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/internal/inbox"
	"github.com/warrenmq/warren/protocol/wire091"
)

// connection is one client. Its fields, and those of its channels and consumers,
// are the reader's alone unless they say otherwise.
type connection struct {
	options *Options
	socket  net.Conn
	in      inbox.Inbox
	// lastHeard is when the client last sent anything.
	lastHeard time.Time

	// Set by the handshake.
	session                   protocol.Session
	frameMax, channelMax      int
	heartbeat                 time.Duration
	hearsCancel, hearsBlocked bool

	channels map[uint16]*channel
	// current is the channel of the last frame, which spares a lookup.
	current *channel
	// touched lists the channels that have something to flush.
	touched []*channel
	held    heldFrames
	// assembling is the bytes received of the bodies that are not whole yet.
	assembling int
	// admitted is set once this batch's publishes are known to be welcome.
	admitted bool
	// congested is set when the client must read its replies before it asks for more.
	congested  bool
	writeError error

	// mutex guards what queues, timers and the writer share with the reader. It
	// is never held during a call to a queue.
	mutex          sync.Mutex
	out            outbox
	writing        bool
	wroteRecently  bool
	ended          bool // nothing more is written
	consumerCount  int
	heartbeatTimer *time.Timer
	tasks          []func() error

	bytesIn, bytesOut atomic.Uint64
	blocked           atomic.Bool
	hasTasks          atomic.Bool
	wake              chan struct{}
	done              chan struct{}
	workers           sync.WaitGroup
}

func newConnection(options *Options, socket net.Conn) *connection {
	return &connection{
		options: options, socket: socket, frameMax: handshakeFrameMax,
		channels: make(map[uint16]*channel), wake: make(chan struct{}, 1), done: make(chan struct{}),
	}
}

func (c *connection) serve() {
	err := c.handshake()
	if errors.Is(err, errOtherVersion) {
		c.mutex.Lock()
		c.ended = true
		c.mutex.Unlock()
		c.options.Successor(c.socket, c.in)
		return
	}
	if err == nil {
		err = c.converse()
	}
	c.end(err)
}

func (c *connection) state() protocol.ClientState {
	return protocol.ClientState{BytesIn: c.bytesIn.Load(), BytesOut: c.bytesOut.Load(), Blocked: c.blocked.Load()}
}

// force starts to close the connection.
func (c *connection) force(reason string) {
	c.post(func() error { return protocol.ConnectionForced.Errorf("%s", reason) })
}

// converse handles the client's frames, and returns the reason to stop.
func (c *connection) converse() (err error) {
	for err == nil {
		if err = c.handleBuffered(); err == nil {
			err = c.awaitInput()
		}
	}
	return err
}

// handleBuffered handles the whole frames that have been read, as one batch.
func (c *connection) handleBuffered() error {
	var frame wire091.Frame
	for !c.congested && !c.held.full() {
		found, err := c.nextFrame(&frame)
		if err != nil {
			return err
		}
		if !found {
			break
		}
		if c.hold(&frame) {
			continue
		}
		if err := c.handle(&frame); err != nil {
			return err
		}
	}
	c.flush()
	c.admitted = false
	return nil
}

// nextFrame cuts the next frame, if it is whole. The frame is good until the next read.
func (c *connection) nextFrame(frame *wire091.Frame) (bool, error) {
	// Like RabbitMQ, this forgives clients that leave the framing out of frame_max.
	n, err := frame.Cut(c.in.Unread(), c.frameMax)
	if err != nil {
		return false, protocol.FrameError.Errorf("%s", err)
	}
	c.in.Skip(n)
	return n > 0, nil
}

// awaitInput returns when there may be more to handle.
func (c *connection) awaitInput() error {
	if c.congested || c.held.full() {
		if c.writeError != nil {
			return c.writeError
		}
		// The client is not heard meanwhile, so its silence does not count.
		<-c.wake
		c.lastHeard, c.congested = time.Now(), c.repliesBackedUp()
		return c.runTasks()
	}
	var deadline time.Time
	if c.heartbeat > 0 {
		deadline = c.lastHeard.Add(missedHeartbeats * c.heartbeat)
	}
	err := c.read(deadline)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		// A read past its deadline does not look, and it may be the broker that was stalled.
		err = c.read(time.Now().Add(lastLookTime))
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("missed heartbeats from client, timeout: %s", c.heartbeat)
	}
	return err
}

// read runs the posted tasks, or else waits for input until the deadline, if there is one.
func (c *connection) read(deadline time.Time) error {
	wait := deadline
	if c.in.Oversized() {
		if idle := time.Now().Add(inbox.IdleDelay); deadline.IsZero() || idle.Before(deadline) {
			wait = idle
		}
	}
	// Post sets its flag and then a deadline; the reverse order here misses neither.
	if err := c.socket.SetReadDeadline(wait); err != nil {
		return err
	}
	if c.hasTasks.Load() {
		return c.runTasks()
	}
	err := c.in.Fill(c.socket)
	switch {
	case err == nil:
		c.lastHeard = time.Now()
		c.bytesIn.Add(uint64(c.in.LastRead()))
	case !errors.Is(err, os.ErrDeadlineExceeded):
	case c.hasTasks.Load():
		return c.runTasks()
	case deadline.IsZero() || time.Now().Before(deadline):
		c.in.Shrink()
		return nil
	}
	return err
}

// post has the reader run a task. An error from it ends the connection.
func (c *connection) post(task func() error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.postLocked(task)
}

func (c *connection) postLocked(task func() error) {
	if c.ended {
		return
	}
	c.tasks = append(c.tasks, task)
	c.hasTasks.Store(true)
	_ = c.socket.SetReadDeadline(time.Unix(1, 0)) // fails only if reads do too
	c.wakeReader()
}

func (c *connection) wakeReader() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *connection) runTasks() error {
	c.mutex.Lock()
	tasks := c.tasks
	c.tasks = nil
	c.hasTasks.Store(false)
	c.mutex.Unlock()
	for _, task := range tasks {
		if err := task(); err != nil {
			return err
		}
	}
	return nil
}

// flush hands on what the channels have gathered. Publishes go first, so that a
// result is written no later than the ack of the message that it answers.
func (c *connection) flush() {
	if len(c.touched) == 0 {
		return
	}
	touched := c.touched
	c.touched = nil
	for _, ch := range touched {
		ch.touched = false
		ch.flushPublishes()
	}
	for _, ch := range touched {
		ch.flushSettlements()
	}
	clear(touched)
	c.touched = touched[:0]
}
