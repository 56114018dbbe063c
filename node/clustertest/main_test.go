package clustertest

import (
	"flag"
	"testing"

	"github.com/warrenmq/warren/node/internal/testnode"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for timeouts, so more of them run at once than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	testnode.Main(m)
}
