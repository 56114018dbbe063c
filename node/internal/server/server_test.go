package server

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/warrenmq/warren/node/internal/config"
)

// startOn starts a node that opens no port but the one for `warren ctl`.
func startOn(t *testing.T, dataDir string, settings map[string]string) (*Server, error) {
	c, err := config.FromMap(map[string]string{
		"data_dir": dataDir, "bind": "127.0.0.1", "listeners.tcp": "none", "stream.listeners.tcp": "none", "management.tcp": "none", "prometheus.tcp": "none",
	}, settings)
	require.NoError(t, err)
	return Start(t.Context(), c, slog.New(slog.DiscardHandler))
}

func TestDirectoryOfTheMemoryEngineCannotServeInACluster(t *testing.T) {
	dataDir, secretFile := t.TempDir(), filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(secretFile, []byte("the secret of a test's cluster"), 0o600))
	s, err := startOn(t, dataDir, map[string]string{"storage.engine": "memory"})
	require.NoError(t, err)
	require.NoError(t, s.Close())

	_, err = startOn(t, dataDir, map[string]string{"cluster.secret_file": secretFile})
	require.ErrorContains(t, err, "must remember its votes")
}
