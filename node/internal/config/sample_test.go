package config

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEverySettingOfTheSampleIsValid(t *testing.T) {
	sample, err := os.ReadFile("../../../deploy/rabbitmq.conf")
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "rabbitmq.conf")
	require.NoError(t, os.WriteFile(file, regexp.MustCompile(`(?m)^# (\S+ = )`).ReplaceAll(sample, []byte("$1")), 0o600))
	c, err := Load(map[string]string{FileFlag: file}, func(string) string { return "" })
	require.NoError(t, err)
	require.Empty(t, c.Ignored)
	require.Len(t, c.Cluster.Join, 3)
}
