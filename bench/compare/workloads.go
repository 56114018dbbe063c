package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/bench/internal/load"
)

// workload is one use of `warren bench`, and the figures that are read from it.
type workload struct {
	name string
	// flags are those that differ from the command's defaults.
	flags string
	// consumerNode is the index of the node that consumers connect to. Producers use the first.
	consumerNode int
	figures      []figure
}

var workloads = []workload{
	{name: "transient", flags: "--size 16 --transient --confirm 0 --auto-ack", figures: []figure{throughput}},
	{name: "durable", figures: []figure{throughput}},
	{name: "many-queues", flags: "--queues 100 --confirm 100 --prefetch 100", figures: []figure{throughput}},
	{name: "backlog", flags: "--backlog 500000", figures: []figure{fill, drain}},
	{name: "latency", flags: "--rate 1000", figures: []figure{tailLatency}},
}

// figure is one line of the comparison.
type figure struct {
	// suffix follows the workload's name.
	suffix string
	// latency marks milliseconds, of which fewer is better. Other figures are messages a second.
	latency bool
	read    func(*load.Result) float64
}

var (
	throughput  = figure{read: func(r *load.Result) float64 { return r.Consumed.Rate }}
	fill        = figure{suffix: ", fill", read: func(r *load.Result) float64 { return r.Published.Rate }}
	drain       = figure{suffix: ", drain", read: throughput.read}
	tailLatency = figure{suffix: ", p99", latency: true, read: func(r *load.Result) float64 { return r.DeliveryLatency.P99 }}
)

// arguments returns the command line that runs the workload on a broker.
func (w workload) arguments(b *broker, duration time.Duration) []string {
	arguments := append(strings.Fields(w.flags), "--json", "--url", b.urls[0], "--consumer-url", b.urls[w.consumerNode])
	if !slices.Contains(arguments, "--backlog") {
		arguments = append(arguments, "--duration", duration.String())
	}
	return arguments
}

func workloadNames() []string {
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return names
}

// selectWorkloads returns the named workloads in the table's order, or all of them if none is named.
func selectWorkloads(names []string) ([]workload, error) {
	for _, name := range names {
		if !slices.Contains(workloadNames(), name) {
			return nil, fmt.Errorf("--only %q: want some of %s", name, strings.Join(workloadNames(), ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool {
		return len(names) > 0 && !slices.Contains(names, w.name)
	}), nil
}
