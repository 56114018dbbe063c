package streams

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/wirestream"
	"github.com/warrenmq/warren/storage/offsetlog"
)

const (
	// idleDelay is how long a silent connection keeps its large buffers.
	idleDelay = time.Second
	// missedHeartbeats is how many intervals of silence end a connection.
	missedHeartbeats = 2
)

// connection is one client. The fields before the mutex are the reader's alone, unless they say otherwise.
type connection struct {
	options *Options
	socket  net.Conn
	name    string
	since   time.Time
	in      wirestream.Scanner

	// These are set by the handshake, and anyone may read them after that.
	session                protocol.StreamSession
	user, vhost, mechanism string
	properties             map[string]string
	frameMax               uint32
	heartbeat              time.Duration

	// drafting lists the publishers that may have something to append, and current is the latest.
	drafting []*publisher
	current  *publisher
	// admitted is set once this read's publishes are known to be welcome.
	admitted bool

	// mutex guards what logs, timers and the writer share with the reader. It is never held during a call to a log.
	mutex         sync.Mutex
	open, ended   bool
	publishers    map[wirestream.ID]*publisher
	subscriptions map[wirestream.ID]*subscription
	// replies, due and retired are the writer's work: frames, subscriptions that may have chunks, and readers to close.
	replies        []byte
	due            []*subscription
	retired        []offsetlog.Reader
	writing        bool
	deliverVersion uint16
	// correlation is that of the server's latest request.
	correlation    uint32
	heartbeatTimer *time.Timer

	received, sent atomic.Uint64
	blocked        atomic.Bool
	// storing counts the offsets that are on their way to a log.
	storing atomic.Int64
	// progress is signalled when replies have been taken or offsets stored.
	progress chan struct{}
	life     context.Context
	cancel   context.CancelCauseFunc
	writer   sync.WaitGroup
}

func newConnection(options *Options, socket net.Conn) *connection {
	c := &connection{
		options: options, socket: socket, name: socket.RemoteAddr().String() + " -> " + socket.LocalAddr().String(),
		since: time.Now(), frameMax: handshakeFrameMax, deliverVersion: 1, progress: make(chan struct{}, 1),
		publishers: make(map[wirestream.ID]*publisher), subscriptions: make(map[wirestream.ID]*subscription),
	}
	c.life, c.cancel = context.WithCancelCause(context.Background())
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

// interrupt has the reader end the connection. Any goroutine may call it.
func (c *connection) interrupt(cause error) {
	if c.life.Err() == nil {
		c.cancel(cause)
		_ = c.socket.SetReadDeadline(time.Unix(1, 0)) // fails only if reads do too
	}
}

// handleBuffered handles the whole frames that have been read, as one batch.
func (c *connection) handleBuffered() error {
	c.admitted = false
	defer c.flush()
	for {
		frame, found, err := c.in.Next(c.frameMax)
		if !found {
			return err
		}
		if frame.Key == wirestream.KeyPublish {
			err = c.publish(frame)
		} else {
			err = c.handle(frame)
		}
		if err != nil {
			return err
		}
	}
}

// awaitInput counts silence from its own start, so time spent held back does not count.
func (c *connection) awaitInput() error {
	if c.in.Oversized() {
		if err := c.read(time.Now().Add(idleDelay)); !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		c.in.Shrink()
		c.releaseDrafts()
	}
	// Each interval is a wait of its own, so that a stall of the broker uses up only one.
	for range missedHeartbeats {
		var deadline time.Time
		if c.heartbeat > 0 {
			deadline = time.Now().Add(c.heartbeat)
		}
		if err := c.read(deadline); !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
	return fmt.Errorf("missed heartbeats from client, timeout: %s", c.heartbeat)
}

func (c *connection) read(deadline time.Time) error {
	// Interrupt cancels and then sets a deadline; the reverse order here misses neither.
	err := c.socket.SetReadDeadline(deadline)
	if err == nil && c.life.Err() == nil {
		var n int
		n, err = c.in.Fill(c.socket)
		c.received.Add(uint64(n))
	}
	if c.life.Err() != nil {
		return context.Cause(c.life)
	}
	return err
}

func (c *connection) await(event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-c.life.Done():
		return context.Cause(c.life)
	}
}

func (c *connection) signalProgress() {
	select {
	case c.progress <- struct{}{}:
	default:
	}
}
