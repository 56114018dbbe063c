package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/warrenmq/warren/bench/internal/load"
)

// comparison holds every run of one workload.
type comparison struct {
	workload workload
	// results is by the broker's name.
	results map[string][]*load.Result
}

// printTable prints the medians as Markdown. A ratio above one is in warren's favour.
func printTable(out io.Writer, comparisons []comparison) error {
	var text strings.Builder
	row := func(name, rabbitMQ, warren, ratio string) {
		fmt.Fprintf(&text, "| %-21s | %12s | %12s | %6s |\n", name, rabbitMQ, warren, ratio)
	}
	row("Workload", "RabbitMQ", "warren", "Ratio")
	row(strings.Repeat("-", 21), "-----------:", "-----------:", "-----:")
	for _, c := range comparisons {
		for _, f := range c.workload.figures {
			warren := f.median(c.results[warrenName])
			if len(c.results[rabbitMQName]) == 0 {
				row(c.workload.name+f.suffix, "", f.format(warren), "")
				continue
			}
			rabbitMQ := f.median(c.results[rabbitMQName])
			ratio := warren / rabbitMQ
			if f.latency {
				ratio = rabbitMQ / warren
			}
			row(c.workload.name+f.suffix, f.format(rabbitMQ), f.format(warren), fmt.Sprintf("%.1f×", ratio))
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func (f figure) median(results []*load.Result) float64 {
	values := make([]float64, len(results))
	for i, result := range results {
		values[i] = f.read(result)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (f figure) format(value float64) string {
	if f.latency {
		return fmt.Sprintf("%.3f ms", value)
	}
	return humanize.Comma(int64(math.Round(value))) + "/s"
}
