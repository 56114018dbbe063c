// Package process starts and stops the brokers that a measuring program needs.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// stopTimeout is how long a child has between being asked to stop and being killed.
const stopTimeout = time.Minute

// Main runs a program. A signal ends the command's context, so that it can stop its children.
func Main(command *cobra.Command) {
	command.SilenceUsage, command.SilenceErrors = true, true
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := command.ExecuteContext(ctx)
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", command.Name(), err)
		os.Exit(1)
	}
}

// Child makes a command that the terminal's interrupt does not reach, so that things stop in order.
// Ending the context asks the command and its children to stop.
func Child(ctx context.Context, name string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, name, arguments...)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	command.WaitDelay = stopTimeout
	return command
}

// GuestURL returns the URL at which the default user reaches a broker.
func GuestURL(address string, port int) string {
	return fmt.Sprintf("amqp://guest:guest@%s:%d/", address, port)
}
