package cluster

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/warrenmq/warren/cluster/internal/gossip"
)

func TestNameThatGossipCannotCarryIsRefused(t *testing.T) {
	_, err := gossip.Start(gossip.Options{
		Card: gossip.Card{Name: strings.Repeat("n", 450)}, Bind: "127.0.0.1", Advertise: "127.0.0.1", Logger: slog.New(slog.DiscardHandler),
	})
	require.ErrorContains(t, err, "too long")
}
