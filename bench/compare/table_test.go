package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/warrenmq/warren/bench/internal/load"
)

func TestTableShowsMediansAndRatiosInWarrensFavour(t *testing.T) {
	runs := func(values ...float64) (results []*load.Result) {
		for _, value := range values {
			results = append(results, &load.Result{Consumed: load.Throughput{Rate: value}, DeliveryLatency: &load.Latency{P99: value}})
		}
		return results
	}
	selected, err := selectWorkloads([]string{"latency", "durable"})
	require.NoError(t, err)
	var table strings.Builder
	require.NoError(t, printTable(&table, []comparison{
		{workload: selected[0], rabbitMQ: runs(9000, 1000, 2000), warren: runs(7000, 1, 8000)},
		{workload: selected[1], rabbitMQ: runs(1, 3), warren: runs(0.5, 0.5)},
	}))
	require.Equal(t, `| Workload         |     RabbitMQ |       warren |  Ratio |
| ---------------- | -----------: | -----------: | -----: |
| durable          |      2,000/s |      7,000/s |   3.5× |
| latency, p99     |     2.000 ms |     0.500 ms |   4.0× |
`, table.String())
}

func TestUnknownWorkloadIsRefusedWithTheKnownOnes(t *testing.T) {
	_, err := selectWorkloads([]string{"durabel"})
	require.ErrorContains(t, err, `--only "durabel": want some of transient, durable`)
}
