package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/warrenmq/warren/bench"
	"github.com/warrenmq/warren/bench/internal/load"
)

// delays has every message pending before the first is due. The run fails if one comes early.
func delays(ctx context.Context, t *trial) error {
	const longestDelay = time.Minute
	count, delay := t.scaled(delayedMessages), time.Duration(t.scaled(int(longestDelay)))
	options, err := bench.Parse("--url", t.node.URL, "--size", "100", "--backlog", strconv.Itoa(count), "--delay", delay.String())
	if err != nil {
		return err
	}
	var result *load.Result
	peak, err := t.peak(func() (err error) {
		result, err = load.Run(ctx, options, load.Observer{})
		return cmp.Or(ctx.Err(), err)
	})
	if err != nil {
		return err
	}
	subject := fmt.Sprintf("%s delayed messages of 100 B: ", whole(count))
	t.note(subject+"anonymous memory, peak", peak, mebibytes)
	t.note(subject+"lateness, p99", result.DeliveryLatency.P99, milliseconds)
	return result.Faults.Err()
}
