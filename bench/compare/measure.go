package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/warrenmq/warren/bench/internal/load"
)

// faultAfter is how long a workload runs undisturbed before its fault.
const faultAfter = 2 * time.Second

// compare alternates between the brokers, so that a drift in the machine's speed affects both.
func compare(ctx context.Context, w workload, brokers []*broker, runs int, duration time.Duration) (comparison, error) {
	c := comparison{workload: w, results: map[string][]*load.Result{}, costs: map[string][]float64{}}
	for run := 1; run <= runs; run++ {
		for _, b := range brokers {
			if w.warrenOnly && b.name != warrenName {
				continue
			}
			before := b.processorSeconds()
			result, err := measure(ctx, w, b, duration)
			if err != nil {
				return c, fmt.Errorf("%s on %s: %w", w.name, b.name, err)
			}
			for _, f := range w.figures {
				fmt.Fprintf(os.Stderr, "%-21s run %d of %d  %-8s %12s%s\n",
					w.name+f.suffix, run, runs, b.name, f.format(f.read(result)), disturbances(result))
			}
			if used := b.processorSeconds() - before; w.fault == 0 && used > 0 {
				c.costs[b.name] = append(c.costs[b.name], used*1e6/float64(result.Published.Messages))
			}
			c.results[b.name] = append(c.results[b.name], result)
		}
	}
	return c, nil
}

// disturbances describes what the clients had to recover from, if anything.
func disturbances(result *load.Result) string {
	if result.Reconnects+result.Republished+result.Repeats == 0 {
		return ""
	}
	return fmt.Sprintf("  (%d reconnects, %d republished, %d explained repeats)", result.Reconnects, result.Republished, result.Repeats)
}

// measure runs the workload once, in this process.
func measure(ctx context.Context, w workload, b *broker, duration time.Duration) (*load.Result, error) {
	options, err := w.options(b.urls, duration)
	if err != nil {
		return nil, err
	}
	var observer load.Observer
	var faultErr error
	if w.fault != 0 {
		observer = injectFault(ctx, w, b, &faultErr)
	}
	result, err := load.Run(ctx, options, observer)
	if err := cmp.Or(ctx.Err(), err, faultErr); err != nil {
		return nil, err
	}
	return result, result.Faults.Err()
}

// injectFault strikes node 0 during a run, and brings it back only once every confirm has come.
func injectFault(ctx context.Context, w workload, b *broker, failure *error) load.Observer {
	struck := false
	*failure = errors.New("the run ended before its fault: give a longer --duration")
	return load.Observer{
		Progress: func(progress load.Progress) {
			if !struck && progress.Seconds >= faultAfter.Seconds() {
				struck, *failure = true, b.signal(ctx, w.fault)
			}
		},
		Measured: func() {
			if struck {
				*failure = errors.Join(*failure, b.restart(ctx))
			}
		},
	}
}
