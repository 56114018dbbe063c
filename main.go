// Command warren is a message broker that RabbitMQ's clients can use unchanged.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/bench"
	"github.com/warrenmq/warren/node/command"
	"github.com/warrenmq/warren/node/ctl"
	"github.com/warrenmq/warren/node/migrate"
	"github.com/warrenmq/warren/node/replay"
)

func main() {
	root := &cobra.Command{
		Use:           "warren",
		Short:         "A message broker that RabbitMQ's clients can use unchanged",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(command.Serve(), ctl.Command(), bench.Command(), replay.Command(), command.Convert(), command.Recover(), migrate.Command(), command.Version())
	if linked := ctl.Program(filepath.Base(os.Args[0])); linked != nil {
		root = linked
	}
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, root.Name()+":", err)
		os.Exit(ctl.ExitStatus(err))
	}
}
