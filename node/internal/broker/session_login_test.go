package broker

import (
	"log/slog"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/warrenmq/warren/cluster/metadata"
)

func TestLoopbackUserIsRefusedFromAnyOtherAddress(t *testing.T) {
	store, err := metadata.Open(t.Context(), metadata.Options{
		Dir: t.TempDir(), Node: 1, Logger: slog.New(slog.DiscardHandler), Fail: func(err error) { t.Error(err) },
	})
	require.NoError(t, err)
	defer store.Close()
	require.NoError(t, store.Update(Seed{User: "guest", Password: "secret", VHost: "/"}.plant))

	restricted := New(Options{Metadata: store, LoopbackUsers: map[string]bool{"guest": true}})
	unrestricted := New(Options{Metadata: store})
	from := func(ip string) net.Addr { return &net.TCPAddr{IP: net.ParseIP(ip)} }
	restricted.BeginStop() // so that no refusal is delayed
	for _, ip := range []string{"127.0.0.1", "127.8.9.10", "::1", "::ffff:127.0.0.1"} {
		require.NoError(t, restricted.Authenticate("guest", "secret", from(ip)), ip)
		require.ErrorContains(t, restricted.Authenticate("guest", "wrong", from(ip)), "invalid credentials", ip)
	}
	for _, ip := range []string{"192.0.2.1", "2001:db8::1", "::ffff:192.0.2.1", "0.0.0.0"} {
		require.ErrorContains(t, restricted.Authenticate("guest", "secret", from(ip)), "can only connect via localhost", ip)
		require.NoError(t, unrestricted.Authenticate("guest", "secret", from(ip)), ip)
	}
}
