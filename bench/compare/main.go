// Command compare runs the same workloads on RabbitMQ and on warren, and prints both figures and their ratio.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/bench/internal/client"
)

type settings struct {
	rabbitMQURL, warrenBinary string
	only                      []string
	runs                      int
	duration                  time.Duration
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := command().ExecuteContext(ctx)
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func command() *cobra.Command {
	var s settings
	command := &cobra.Command{
		Use:           "compare",
		Short:         "Run the same workloads on RabbitMQ and on warren, and print the ratios",
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE:          func(command *cobra.Command, _ []string) error { return s.run(command.Context()) },
	}
	flags := command.Flags()
	flags.StringVar(&s.rabbitMQURL, "rabbitmq", "", "`URL` of a running RabbitMQ (default: $RABBITMQ_URL, or else one is installed and started)")
	flags.StringVar(&s.warrenBinary, "warren", "./warren", "the warren `binary` to start")
	flags.StringSliceVar(&s.only, "only", nil, "`names` of the workloads to run: "+strings.Join(workloadNames(), ", "))
	flags.IntVar(&s.runs, "runs", 3, "runs of each workload on each broker, of which the median counts")
	flags.DurationVar(&s.duration, "duration", 10*time.Second, "length of each run, backlogs aside")
	return command
}

func (s *settings) check() error {
	if s.runs < 1 {
		return fmt.Errorf("--runs %d: want at least 1", s.runs)
	}
	if s.duration < 100*time.Millisecond {
		return fmt.Errorf("--duration %v: want at least 100ms", s.duration)
	}
	if s.rabbitMQURL != "" {
		if _, err := client.ParseAddress(s.rabbitMQURL); err != nil {
			return fmt.Errorf("--rabbitmq or RABBITMQ_URL: %w", err)
		}
	}
	if _, err := exec.LookPath(s.warrenBinary); err != nil {
		return fmt.Errorf("--warren: %w; build warren first, or name its binary", err)
	}
	return nil
}

func (s *settings) run(ctx context.Context) (err error) {
	s.rabbitMQURL = cmp.Or(s.rabbitMQURL, os.Getenv("RABBITMQ_URL"))
	selected, err := selectWorkloads(s.only)
	if err != nil {
		return err
	}
	if err := s.check(); err != nil {
		return err
	}
	warren, err := startWarren(ctx, s.warrenBinary)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, warren.stop()) }()
	rabbitMQ, err := startRabbitMQ(ctx, s.rabbitMQURL)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	defer func() { err = errors.Join(err, rabbitMQ.stop()) }()

	var comparisons []comparison
	for _, w := range selected {
		var c comparison
		if c, err = compare(ctx, w, rabbitMQ, warren, s.runs, s.duration); err != nil {
			break
		}
		comparisons = append(comparisons, c)
	}
	if len(comparisons) == 0 {
		return err
	}
	return errors.Join(err, printTable(os.Stdout, comparisons))
}
