package greeting

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net"
	"time"

	proxyproto "github.com/pires/go-proxyproto"
)

// Proxied wants a header of the PROXY protocol, version 1 or 2, at the start of each
// connection to a TCP listener. The connection then has the addresses that the header gives.
func Proxied(plain net.Listener, timeout time.Duration, logger *slog.Logger) net.Listener {
	return listen(plain, timeout, logger, "no valid PROXY header", readProxyHeader)
}

func readProxyHeader(socket net.Conn) (net.Conn, error) {
	reader := bufio.NewReaderSize(socket, 256)
	if _, err := reader.Peek(1); err != nil {
		return nil, err
	}
	header, err := proxyproto.Read(reader)
	if errors.Is(err, proxyproto.ErrNoProxyProtocol) {
		return nil, errors.New("with proxy_protocol set, clients must come through a proxy that sends one")
	} else if err != nil {
		return nil, err
	}
	early, _ := reader.Peek(reader.Buffered())
	c := &proxiedConn{TCPConn: socket.(*net.TCPConn), early: bytes.Clone(early), client: socket.RemoteAddr(), local: socket.LocalAddr()}
	// A proxy's own health check names no client. And loopback on a proxy's machine is not this one's, where guest may log in.
	client, local, named := header.TCPAddrs()
	if named && header.Command.IsProxy() && (!client.IP.IsLoopback() || c.client.(*net.TCPAddr).IP.IsLoopback()) {
		c.client, c.local = client, local
	}
	return c, nil
}

// proxiedConn embeds the TCP connection itself, so that vectored writes and sendfile still work.
type proxiedConn struct {
	*net.TCPConn
	client, local net.Addr
	// early is what was read with the header.
	early []byte
}

func (c *proxiedConn) RemoteAddr() net.Addr { return c.client }
func (c *proxiedConn) LocalAddr() net.Addr  { return c.local }

func (c *proxiedConn) Read(into []byte) (int, error) {
	if len(c.early) == 0 {
		return c.TCPConn.Read(into)
	}
	n := copy(into, c.early)
	c.early = c.early[n:]
	return n, nil
}

// WriteTo hides that of the TCP connection, which would skip the early bytes.
func (c *proxiedConn) WriteTo(w io.Writer) (int64, error) { return io.Copy(w, struct{ io.Reader }{c}) }
