package bench_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/warrenmq/warren/bench"
	"github.com/warrenmq/warren/bench/internal/check"
	"github.com/warrenmq/warren/bench/internal/load"
)

func run(ctx context.Context, t *testing.T, url, flags string) (load.Result, error) {
	t.Helper()
	var output bytes.Buffer
	command := bench.Command()
	if !strings.Contains(flags, "--url") {
		flags += " --url " + url
	}
	command.SetArgs(append(strings.Fields(flags), "--json"))
	command.SetOut(&output)
	command.SetErr(io.Discard)
	err := command.ExecuteContext(ctx)
	var result load.Result
	require.NoError(t, json.Unmarshal(output.Bytes(), &result), "the command returned %v", err)
	return result, err
}

func behave(int) fate { return deliver }

func tenth(f fate) func(int) fate {
	return func(publish int) fate {
		if publish == 10 {
			return f
		}
		return deliver
	}
}

func TestFaultsFailTheRun(t *testing.T) {
	for message, test := range map[string]struct {
		fate fate
		want check.Faults
	}{
		"1 lost":         {lose, check.Faults{Lost: 1}},
		"1 duplicated":   {duplicate, check.Faults{Duplicated: 1}},
		"1 out of order": {delay, check.Faults{Reordered: 1}},
	} {
		t.Run(message, func(t *testing.T) {
			t.Parallel()
			relay := startRelay(t, tenth(test.fate))
			result, err := run(t.Context(), t, relay.url, "--backlog 100 --size 16 --patience 2s")
			require.ErrorContains(t, err, message)
			require.Equal(t, test.want, result.Faults)
			require.Zero(t, relay.queueCount())
		})
	}
}

func TestNackedMessageIsRepublished(t *testing.T) {
	result, err := run(t.Context(), t, startRelay(t, tenth(nack)).url, "--backlog 100 --size 10000")
	require.NoError(t, err)
	require.EqualValues(t, 1, result.Republished)
	require.EqualValues(t, 100, result.Consumed.Messages)
}

func TestLostConnectionRepublishesWhatWasUnconfirmed(t *testing.T) {
	result, err := run(t.Context(), t, startRelay(t, tenth(hangUp)).url, "--backlog 100 --confirm 1")
	require.NoError(t, err)
	require.EqualValues(t, 1, result.Reconnects)
	require.EqualValues(t, 1, result.Republished)
	require.Equal(t, check.Tally{Repeats: 1}, result.Tally)
	require.EqualValues(t, 100, result.Published.Messages)
}

func TestRateLimitsAllProducersTogether(t *testing.T) {
	result, err := run(t.Context(), t, startRelay(t, behave).url, "--rate 10 --producers 2 --duration 1s")
	require.NoError(t, err)
	require.LessOrEqual(t, result.Consumed.Messages, uint64(10))
	require.Equal(t, result.Published.Messages, result.Consumed.Messages)
	require.NotNil(t, result.DeliveryLatency)
}

func TestProducerWaitsForItsConsumer(t *testing.T) {
	relay := startRelay(t, func(int) fate { return lose })
	result, err := run(t.Context(), t, relay.url, "--size 16 --confirm 0 --duration 1s --patience 1s")
	require.ErrorContains(t, err, "20000 lost")
	require.EqualValues(t, 20_000, result.Published.Messages)
}

func TestInterruptEndsCleanlyAndDeletesTheQueue(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	relay := startRelay(t, func(int) fate {
		interrupt()
		return deliver
	})
	result, err := run(ctx, t, relay.url, "--duration 1h")
	require.NoError(t, err)
	require.True(t, result.Interrupted)
	require.Zero(t, relay.queueCount())
}

func TestQueuesAreDeclaredAtTheDeclareURL(t *testing.T) {
	leader, other := startRelay(t, behave), startRelay(t, behave)
	_, err := run(t.Context(), t, other.url, "--backlog 10 --declare-url "+leader.url)
	require.NoError(t, err)
	// The two relays share nothing, so the deletion, which goes to --url, leaves it there.
	require.Equal(t, 1, leader.queueCount())
}
