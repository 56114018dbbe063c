package greeting

import (
	"crypto/tls"
	"log/slog"
	"net"
	"time"
)

// TLS speaks TLS on a listener, and gives each handshake that much time.
func TLS(plain net.Listener, config *tls.Config, timeout time.Duration, logger *slog.Logger) net.Listener {
	return listen(plain, timeout, logger, "TLS handshake failed", func(socket net.Conn) (net.Conn, error) {
		secured := tls.Server(socket, config)
		return secured, secured.Handshake()
	})
}
