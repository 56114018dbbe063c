// Package streams is the front end for the RabbitMQ stream protocol. The package
// is not offered to other programs.
//
// Each connection has one goroutine, its reader. That handles all that a read
// brought, and then appends one chunk for each publisher. A writer exists only
// while there is something to write: replies, or chunks that it takes straight
// from the subscriptions' logs.
package streams

import (
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/protocol"
)

// acceptRetryDelay is the pause after a failed accept, as when descriptors run out.
const acceptRetryDelay = 100 * time.Millisecond

// Options configures a [Server].
type Options struct {
	Broker protocol.StreamBroker
	Logger *slog.Logger

	// ClusterName, Version and Endpoint are shown to clients.
	ClusterName func() string
	Version     string
	Endpoint    protocol.Endpoint

	// Of the Mechanisms, PLAIN, EXTERNAL and ANONYMOUS are offered. The last stands for the user given here.
	Mechanisms                       []string
	AnonymousUser, AnonymousPassword string
	// CertifiedUser names the user of EXTERNAL.
	CertifiedUser func(net.Conn) (string, error)

	// Heartbeat is what the server proposes, and FrameMax the most that it takes.
	Heartbeat time.Duration
	FrameMax  uint32

	HandshakeTimeout time.Duration
	MaxMessageSize   int
}

// Server serves connections until it is closed.
type Server struct {
	options Options
	workers sync.WaitGroup

	mutex     sync.Mutex
	listeners []net.Listener
	// connections holds each by its name, and is nil once the server is closed.
	connections map[string]*connection
}

// NewServer returns a server with no listener yet.
func NewServer(options Options) *Server {
	options.Mechanisms = slices.DeleteFunc(slices.Clone(options.Mechanisms), func(name string) bool { return name != plain && name != external && name != anonymous })
	if options.ClusterName == nil {
		options.ClusterName = func() string { return "" }
	}
	return &Server{options: options, connections: make(map[string]*connection)}
}

// Serve accepts connections from the listener, in the background. Close closes it.
func (s *Server) Serve(listener net.Listener) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.listeners = append(s.listeners, listener)
	s.workers.Go(func() {
		for closed := false; !closed; {
			closed = s.accept(listener)
		}
	})
}

func (s *Server) accept(listener net.Listener) (closed bool) {
	socket, err := listener.Accept()
	if err != nil {
		if closed = errors.Is(err, net.ErrClosed); !closed {
			s.options.Logger.Warn("cannot accept a stream connection", "error", err)
			time.Sleep(acceptRetryDelay)
		}
		return closed
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.connections == nil {
		socket.Close()
		return true
	}
	c := newConnection(&s.options, socket)
	s.connections[c.name] = c
	s.workers.Go(func() {
		c.serve()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if s.connections[c.name] == c {
			delete(s.connections, c.name)
		}
	})
	return false
}

// Connections describes the connections that have opened a virtual host, in order of name.
func (s *Server) Connections() (described []Connection) {
	s.mutex.Lock()
	connections := maps.Clone(s.connections)
	s.mutex.Unlock()
	for _, name := range slices.Sorted(maps.Keys(connections)) {
		if description, open := connections[name].describe(); open {
			described = append(described, description)
		}
	}
	return described
}

// CloseConnection tells the named connection's client the reason, and sends it away. It does not wait.
func (s *Server) CloseConnection(name, reason string) (found bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	c, found := s.connections[name]
	if found {
		c.dismiss(reason)
	}
	return found
}

// Close stops listening, tells each client why it must go, and waits until all have.
func (s *Server) Close() {
	s.mutex.Lock()
	for _, listener := range s.listeners {
		listener.Close()
	}
	for _, c := range s.connections {
		c.dismiss("the broker is shutting down")
	}
	s.connections = nil
	s.mutex.Unlock()
	s.workers.Wait()
}
