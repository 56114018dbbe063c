package testnode

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	// runDir holds the binary and the shared node's data until Main returns.
	runDir string
	// shared is the process behind SharedURL, if any test has needed one.
	shared *process
)

// Main runs a package's tests, clears up after them, and exits.
func Main(m *testing.M) {
	status, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func run(m *testing.M) (status int, err error) {
	if runDir, err = os.MkdirTemp("", "warren-test-"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(runDir)
	if status = m.Run(); shared == nil {
		return status, nil
	}
	shared.kill()
	return status, shared.fault()
}

// SharedURL returns the broker for tests that need no process of their own: the
// one that WARREN_TEST_URL names, or else a node that lasts for the whole run.
func SharedURL(t testing.TB) string {
	t.Helper()
	if url := os.Getenv("WARREN_TEST_URL"); url != "" {
		return url
	}
	address, err := sharedAddress()
	require.NoError(t, err)
	return guestURL(address)
}

var sharedAddress = sync.OnceValues(func() (address string, err error) {
	if shared, err = (Options{DataDir: filepath.Join(runDir, "data")}).launch(runDir); err != nil {
		return "", err
	}
	if _, err := shared.awaitLine(readyText); err != nil {
		return "", err
	}
	return shared.address("amqp")
})
