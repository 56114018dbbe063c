// Package amqp091 is the front end for AMQP 0-9-1, as RabbitMQ speaks it. The
// package is not offered to other programs.
//
// Each connection has one goroutine, its reader. That handles all that a read
// brought, and then flushes: one batch to each queue, and one list of
// settlements to each subscription. Queues encode their deliveries and confirms
// straight into the connection's outbox, which a writer empties; the writer
// exists only while there is something to write.
package amqp091

import (
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/internal/inbox"
)

// acceptRetryDelay is the pause after a failed accept, as when descriptors run out.
const acceptRetryDelay = 100 * time.Millisecond

// Options configures a [Server].
type Options struct {
	Broker protocol.Broker
	Logger *slog.Logger

	// ClusterName and Version are shown to clients.
	ClusterName func() string
	Version     string

	protocol.Logins

	// Heartbeat, FrameMax and ChannelMax are what the server proposes.
	Heartbeat  time.Duration
	FrameMax   uint32
	ChannelMax uint16

	// Successor, unless nil, serves a client of AMQP 1.0 to the end, given what has been read from it.
	Successor func(net.Conn, inbox.Inbox)

	HandshakeTimeout time.Duration
	MaxMessageSize   int
}

// Server serves connections until it is closed.
type Server struct {
	options Options
	workers sync.WaitGroup

	mutex       sync.Mutex
	listeners   []net.Listener
	connections map[*connection]struct{}
	closed      bool
}

// NewServer returns a server with no listener yet.
func NewServer(options Options) *Server {
	if options.ClusterName == nil {
		options.ClusterName = func() string { return "" }
	}
	return &Server{options: options, connections: make(map[*connection]struct{})}
}

// Serve accepts connections from the listener, in the background. Close closes it.
func (s *Server) Serve(listener net.Listener) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.listeners = append(s.listeners, listener)
	s.workers.Go(func() {
		for {
			socket, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				s.options.Logger.Warn("cannot accept a connection", "error", err)
				time.Sleep(acceptRetryDelay)
			default:
				s.start(socket)
			}
		}
	})
}

func (s *Server) start(socket net.Conn) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.closed {
		socket.Close()
		return
	}
	c := newConnection(&s.options, socket)
	s.connections[c] = struct{}{}
	s.workers.Go(func() {
		c.serve()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.connections, c)
	})
}

// Close stops listening, tells each client why it must go, and waits until all have.
func (s *Server) Close() {
	s.mutex.Lock()
	s.closed = true
	for _, listener := range s.listeners {
		listener.Close()
	}
	for c := range s.connections {
		c.force("broker forced connection closure with reason 'shutdown'")
	}
	s.mutex.Unlock()
	s.workers.Wait()
}
