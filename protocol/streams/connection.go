package streams

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/sockets"
	"github.com/warrenmq/warren/protocol/wirestream"
	"github.com/warrenmq/warren/storage/offsetlog"
)

// missedHeartbeats is how many intervals of silence end a connection.
const missedHeartbeats = 2

// connection is one client. The fields before the mutex are the reader's alone, unless they say otherwise.
type connection struct {
	options *Options
	socket  *sockets.Socket
	name    string
	since   time.Time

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

	// storing counts the offsets that are on their way to a log.
	storing atomic.Int64
	// progress is raised when replies have been taken or offsets stored.
	progress sockets.Signal
	writer   sync.WaitGroup
}

func newConnection(options *Options, socket *sockets.Socket) *connection {
	c := &connection{
		options: options, socket: socket, name: socket.Conn.RemoteAddr().String() + " -> " + socket.Conn.LocalAddr().String(),
		since: time.Now(), frameMax: handshakeFrameMax, deliverVersion: 1, progress: sockets.NewSignal(),
		publishers: make(map[wirestream.ID]*publisher), subscriptions: make(map[wirestream.ID]*subscription),
	}
	socket.Idle = c.releaseDrafts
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

// nextFrame cuts the next frame, if it is whole. The frame is good until the next read.
func (c *connection) nextFrame() (_ wirestream.Frame, found bool, _ error) {
	frame, size, err := wirestream.Cut(c.socket.Unread(), c.frameMax)
	c.socket.Skip(size)
	return frame, size > 0, err
}

// handleBuffered handles the whole frames that have been read, as one batch.
func (c *connection) handleBuffered() error {
	c.admitted = false
	defer c.flush()
	for {
		frame, found, err := c.nextFrame()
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

func (c *connection) awaitInput() error {
	err := c.socket.Listen(missedHeartbeats * c.heartbeat)
	if errors.Is(err, sockets.ErrSilent) {
		return fmt.Errorf("missed heartbeats from client, timeout: %s", c.heartbeat)
	}
	return err
}
