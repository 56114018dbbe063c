// Package amqp10 is the front end for AMQP 1.0, as RabbitMQ speaks it. The
// package is not offered to other programs.
//
// It works as package amqp091 does. A connection's reader handles all that a
// read brought, and then flushes one batch for each link. Queues encode straight
// into the outbox, and a writer exists only while there is something to write.
package amqp10

import (
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/internal/inbox"
)

// The limits of a connection.
const (
	MaxSessions = 64
	// MaxLinks is for each session.
	MaxLinks = 256
)

// Options configures a [Server].
type Options struct {
	Broker protocol.Broker
	Logins protocol.Logins
	Logger *slog.Logger

	// ClusterName, Node and Version are shown to clients.
	ClusterName   func() string
	Node, Version string
	// DefaultVHost is for a client whose hostname does not start with "vhost:".
	DefaultVHost string

	// IdleTimeout is how long a client may be silent. Zero is for ever.
	IdleTimeout, HandshakeTimeout time.Duration
	FrameMax, MaxMessageSize      int
}

// Server serves connections until it is closed.
type Server struct {
	options Options

	mutex       sync.Mutex
	connections map[*connection]struct{}
	closed      bool
}

// NewServer returns a server with no connections.
func NewServer(options Options) *Server {
	return &Server{options: options, connections: make(map[*connection]struct{})}
}

// Serve serves a client to the end, given what has been read from it: its protocol header at least.
func (s *Server) Serve(socket net.Conn, in inbox.Inbox) {
	defer socket.Close()
	c := newConnection(&s.options, socket, in)
	s.mutex.Lock()
	if s.connections[c] = struct{}{}; s.closed {
		c.force(shutdown)
	}
	s.mutex.Unlock()
	c.serve()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.connections, c)
}

const shutdown = "broker forced connection closure with reason 'shutdown'"

// Close tells each client, and any that comes later, why it must go. It does not wait for the calls to Serve.
func (s *Server) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.closed = true
	for c := range s.connections {
		c.force(shutdown)
	}
}
