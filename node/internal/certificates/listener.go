package certificates

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"
)

// listener hands out connections only after their handshakes, which run side by
// side. A front end may then interrupt a read with a deadline: during a
// handshake that would break the connection for good.
type listener struct {
	net.Listener
	config  *tls.Config
	timeout time.Duration
	logger  *slog.Logger

	arrivals chan arrival
	open     context.Context
	shut     context.CancelFunc
	workers  sync.WaitGroup
}

type arrival struct {
	socket net.Conn
	err    error
}

// Listen speaks TLS on a listener, and gives each handshake that much time.
func Listen(plain net.Listener, config *tls.Config, timeout time.Duration, logger *slog.Logger) net.Listener {
	l := &listener{Listener: plain, config: config, timeout: timeout, logger: logger, arrivals: make(chan arrival)}
	l.open, l.shut = context.WithCancel(context.Background())
	l.workers.Go(func() {
		for l.open.Err() == nil {
			if socket, err := plain.Accept(); err != nil {
				l.offer(arrival{err: err})
			} else {
				l.workers.Go(func() { l.greet(tls.Server(socket, config)) })
			}
		}
	})
	return l
}

func (l *listener) greet(socket *tls.Conn) {
	ctx, cancel := context.WithTimeout(l.open, l.timeout)
	defer cancel()
	err := socket.HandshakeContext(ctx)
	if err == nil && l.offer(arrival{socket: socket}) {
		return
	}
	if l.open.Err() == nil && !errors.Is(err, io.EOF) { // a probe of the port is no news
		l.logger.Warn("TLS handshake failed", "client", socket.RemoteAddr(), "reason", err)
	}
	socket.NetConn().Close()
}

func (l *listener) offer(a arrival) (taken bool) {
	select {
	case l.arrivals <- a:
		return true
	case <-l.open.Done():
		return false
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case a := <-l.arrivals:
		return a.socket, a.err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.shut()
	defer l.workers.Wait()
	return l.Listener.Close()
}
