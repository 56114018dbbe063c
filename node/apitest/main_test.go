package apitest

import (
	"flag"
	"log"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/warrenmq/warren/node/internal/testnode"
)

// patience bounds every wait. It is long because only a failing test uses it up.
const patience = 30 * time.Second

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil { // these tests mostly wait
		log.Fatal(err)
	}
	testnode.Main(m)
}

func onRabbitMQ() bool { return os.Getenv("WARREN_TEST_PEER") == "rabbitmq" }

func onlyWarren(t *testing.T, why string) {
	t.Helper()
	if onRabbitMQ() {
		t.Skip(why)
	}
}

// startNode gives the test a warren process of its own, with these lines of rabbitmq.conf.
func startNode(t *testing.T, config ...string) (*testnode.Node, client) {
	t.Helper()
	onlyWarren(t, "needs a warren process of its own")
	t.Parallel()
	node := testnode.Start(t, testnode.Options{Config: config})
	return node, clientOf(t, node)
}

// eventually polls in the test's own goroutine, so the condition may fail the test.
func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for ticks, deadline := time.Tick(20*time.Millisecond), time.Now().Add(patience); !condition(); <-ticks {
		require.True(t, time.Now().Before(deadline), "timed out waiting until %s", what)
	}
}
