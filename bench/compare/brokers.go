package main

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	rabbitMQAddress, warrenAddress = "127.0.0.21", "127.0.0.31"
	amqpPort                       = 5672
	// rabbitMQPortOffset keeps clear of a RabbitMQ that listens on every address.
	rabbitMQPortOffset = 100

	warrenReady   = "Server startup complete"
	warrenTimeout = 30 * time.Second
)

//go:embed rabbitmq.sh
var rabbitMQScript string

// broker is a running broker.
type broker struct {
	name string
	// urls has an entry for each node.
	urls []string
	// stop undoes what this program did to start it.
	stop func() error
}

func guestURL(address string, port int) string {
	return fmt.Sprintf("amqp://guest:guest@%s:%d/", address, port)
}

// child makes a command that the terminal's interrupt does not reach, so that things stop in order.
// Ending the context asks the command and its children to stop.
func child(ctx context.Context, name string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, name, arguments...)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	command.WaitDelay = 15 * time.Second
	return command
}

// startRabbitMQ starts a node, unless it is given the URL of one.
func startRabbitMQ(ctx context.Context, url string) (*broker, error) {
	if url != "" {
		return &broker{name: "RabbitMQ", urls: []string{url}, stop: func() error { return nil }}, nil
	}
	script := func(ctx context.Context, verb string) error {
		command := child(ctx, "bash", "-c", rabbitMQScript, "rabbitmq.sh", verb, rabbitMQAddress)
		command.Env = append(os.Environ(), "RABBITMQ_PORT_OFFSET="+strconv.Itoa(rabbitMQPortOffset))
		command.Stderr = os.Stderr
		if err := command.Run(); err != nil {
			return fmt.Errorf("bring RabbitMQ %s: %w", verb, err)
		}
		return nil
	}
	fmt.Fprintln(os.Stderr, "starting RabbitMQ on", rabbitMQAddress)
	if err := script(ctx, "up"); err != nil {
		return nil, err
	}
	return &broker{
		name: "RabbitMQ",
		urls: []string{guestURL(rabbitMQAddress, amqpPort+rabbitMQPortOffset)},
		stop: func() error { return script(context.Background(), "down") },
	}, nil
}

// startWarren starts a node on an empty data directory, which is on the same disk as RabbitMQ's.
func startWarren(ctx context.Context, binary string) (*broker, error) {
	directory, err := os.MkdirTemp("", "warren-compare-")
	if err != nil {
		return nil, err
	}
	// The node outlives an interrupt, until the workload has deleted its queues.
	life, end := context.WithCancel(context.Background())
	command := child(life, binary, "serve", "--data-dir", filepath.Join(directory, "data"), "--bind", warrenAddress)
	output, input := io.Pipe()
	command.Stdout, command.Stderr = input, os.Stderr
	fmt.Fprintln(os.Stderr, "starting warren on", warrenAddress)

	exited := make(chan struct{})
	go func() {
		defer close(exited)
		input.CloseWithError(fmt.Errorf("it ended before it was ready: %w", orSuccess(command.Run())))
	}()
	stop := func() error {
		end()
		<-exited
		return os.RemoveAll(directory)
	}
	ready := make(chan error, 1)
	go func() {
		ready <- awaitLine(output, warrenReady)
		_, _ = io.Copy(io.Discard, output) // It ends when the node does.
	}()
	select {
	case err = <-ready:
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(warrenTimeout):
		err = fmt.Errorf("it was not ready within %v", warrenTimeout)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", binary, err), stop())
	}
	return &broker{name: "warren", urls: []string{guestURL(warrenAddress, amqpPort)}, stop: stop}, nil
}

func orSuccess(err error) error {
	if err == nil {
		return errors.New("exit status 0")
	}
	return err
}

// awaitLine reads up to a line that contains the text. If there is none, the error quotes what there was.
func awaitLine(output io.Reader, text string) error {
	var seen strings.Builder
	lines := bufio.NewScanner(output)
	for lines.Scan() {
		if strings.Contains(lines.Text(), text) {
			return nil
		}
		seen.WriteString("\n" + lines.Text())
	}
	return fmt.Errorf("%w%s", lines.Err(), seen.String())
}
