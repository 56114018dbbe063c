// Command warren is a message broker that RabbitMQ's clients can use unchanged.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/bench"
	"github.com/warrenmq/warren/node/command"
	"github.com/warrenmq/warren/node/replay"
)

func main() {
	root := &cobra.Command{
		Use:           "warren",
		Short:         "A message broker that RabbitMQ's clients can use unchanged",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(command.Serve(), bench.Command(), replay.Command(), command.Version())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "warren:", err)
		os.Exit(1)
	}
}
