package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/warrenmq/warren/bench"
	"github.com/warrenmq/warren/bench/internal/load"
)

// compare alternates between the brokers, so that a drift in the machine's speed affects both.
func compare(ctx context.Context, w workload, rabbitMQ, warren *broker, runs int, duration time.Duration) (comparison, error) {
	results := map[*broker][]*load.Result{}
	for run := 1; run <= runs; run++ {
		for _, b := range []*broker{rabbitMQ, warren} {
			result, err := measure(ctx, w.arguments(b, duration))
			if err != nil {
				return comparison{}, fmt.Errorf("%s on %s: %w", w.name, b.name, err)
			}
			for _, f := range w.figures {
				fmt.Fprintf(os.Stderr, "%-16s run %d of %d  %-8s %12s\n", w.name+f.suffix, run, runs, b.name, f.format(f.read(result)))
			}
			results[b] = append(results[b], result)
		}
	}
	return comparison{workload: w, rabbitMQ: results[rabbitMQ], warren: results[warren]}, nil
}

// measure runs `warren bench` in this process.
func measure(ctx context.Context, arguments []string) (*load.Result, error) {
	var output bytes.Buffer
	command := bench.Command()
	command.SetArgs(arguments)
	command.SetOut(&output)
	command.SetErr(io.Discard)
	if err := command.ExecuteContext(ctx); err != nil {
		return nil, err
	}
	var result load.Result
	if err := json.Unmarshal(output.Bytes(), &result); err != nil {
		return nil, err
	}
	if result.Interrupted {
		return nil, context.Canceled
	}
	return &result, nil
}
