// Package broker holds the rules that are the same for every protocol and every
// type of queue: who may log in, what a declaration means, where a message goes,
// and what becomes of it when it dies. It implements package protocol's
// interfaces on top of the metadata and the queues.
package broker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/routing"
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/storage/classic"
)

// Alarms says when publishers must wait.
type Alarms interface {
	// Raised returns nil if all is well, and otherwise a channel that is closed when the reason changes.
	Raised() (reason string, changed <-chan struct{})
}

// Options configures a [Broker].
type Options struct {
	Node     metadata.ID
	Metadata *metadata.Store
	Classic  *classic.Store
	Alarms   Alarms
	Logger   *slog.Logger
	// Fail is told that the node cannot go on. It must not block.
	Fail func(error)

	// Seed is what a new broker starts with.
	Seed Seed
	// LoopbackUsers may log in from this machine only.
	LoopbackUsers map[string]bool
	// ConsumerTimeout is the default for how long a delivery may stay unsettled. Zero is for ever.
	ConsumerTimeout time.Duration
}

// Broker is one node's share of the virtual hosts.
type Broker struct {
	Options
	// run tells this process's transient queues from those of earlier ones.
	run metadata.ID

	// loaded is closed once the whole topology is there to route by.
	loaded   chan struct{}
	stopping context.Context
	stop     context.CancelCauseFunc
	janitor  janitor

	mutex  sync.RWMutex
	vhosts map[string]*vhost
	// stored holds the queues whose messages are on this node.
	stored map[metadata.ID]*classic.Queue
}

var _ protocol.Broker = (*Broker)(nil)

// vhost is a virtual host as this node serves it.
type vhost struct {
	name   string
	routes routing.Table[*servedQueue]
}

// New returns a broker that has yet to start.
func New(options Options) *Broker {
	b := &Broker{
		Options: options, run: metadata.NewID(), loaded: make(chan struct{}),
		vhosts: make(map[string]*vhost), stored: make(map[metadata.ID]*classic.Queue),
	}
	b.stopping, b.stop = context.WithCancelCause(context.Background())
	b.janitor = janitor{broker: b, wake: make(chan struct{}, 1)}
	return b
}

// Start opens the node's queues, and readies the broker for clients.
func (b *Broker) Start() error {
	for _, step := range []func() error{
		func() error { return b.Metadata.Follow(b.observe) },
		func() error { return context.Cause(b.stopping) },
		func() error { return b.Metadata.Update(b.Seed.plant) },
		b.janitor.sweep,
		b.Classic.Sync, // from here on the queues may deliver, which a crash must not be able to hide
	} {
		if err := step(); err != nil {
			return err
		}
	}
	close(b.loaded)
	b.janitor.start()
	return nil
}

// BeginStop comes before the clients are sent away, so that their going deletes no auto-delete queue.
func (b *Broker) BeginStop() { b.stop(nil) }

// Close saves and closes the queues. Close the metadata store first.
func (b *Broker) Close() {
	b.stop(nil)
	b.janitor.workers.Wait()
	b.mutex.Lock()
	stored := b.stored
	b.stored = make(map[metadata.ID]*classic.Queue)
	b.mutex.Unlock()
	for _, q := range stored {
		q.Close()
	}
}

func (b *Broker) vhost(name string) *vhost {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	return b.vhosts[name]
}

// describe names an exchange or a queue as RabbitMQ's errors do.
func (v *vhost) describe(kind, name string) string {
	return kind + " '" + name + "' in vhost '" + v.name + "'"
}

func (v *vhost) notFound(kind, name string) error {
	return protocol.NotFound.Errorf("no %s", v.describe(kind, name))
}
