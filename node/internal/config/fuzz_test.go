package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzLineMeansTheSameWithOtherSpacing(f *testing.F) {
	for _, line := range []string{
		"listeners.tcp.default = [::1]:5672", "disk_free_limit.absolute = 2 GiB # note", "default_pass = '$(SECRET)'",
		"vm_memory_high_watermark.relative=0.5", "cluster_formation.classic_config.nodes.1 = rabbit@host", "ssl_options.versions.1 = tlsv1.2",
	} {
		f.Add(line)
	}
	outcome := func(line string) (Config, string) {
		a, err := parseLine(strings.TrimSpace(line), strings.ToLower)
		c := defaults()
		if err == nil {
			err = c.assign(a)
		}
		return c, fmt.Sprint(err)
	}
	f.Fuzz(func(t *testing.T, line string) {
		want, wantErr := outcome(line)
		got, gotErr := outcome(strings.Replace(line, "=", " \t=\t ", 1))
		require.Equal(t, wantErr, gotErr)
		require.Equal(t, want, got)
	})
}
