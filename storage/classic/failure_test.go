package classic

import (
	"bytes"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/warrenmq/warren/storage"
	"github.com/warrenmq/warren/storage/codec"
	"github.com/warrenmq/warren/storage/queue"
	"github.com/warrenmq/warren/storage/queue/queuetest"
)

var errSync = errors.New("the sync failed")

// faultyEngine fails its writes, or flips a bit in what it reads, when told to.
type faultyEngine struct {
	storage.Engine
	failsWrites, damagesReads atomic.Bool
}

func (e *faultyEngine) Write(done func(error), changes ...storage.Change) {
	if e.failsWrites.Load() {
		e.Engine.Write(func(error) { done(errSync) })
	} else {
		e.Engine.Write(done, changes...)
	}
}

func (e *faultyEngine) Read(log storage.LogID, indexes storage.Range, visit func(uint64, []byte) error) error {
	return e.Engine.Read(log, indexes, func(index uint64, data []byte) error {
		if e.damagesReads.Load() {
			data = bytes.Clone(data)
			data[len(data)/2] ^= 1
		}
		return visit(index, data)
	})
}

func TestFailedSyncIsNeverFollowedByAConfirm(t *testing.T) {
	engine := &faultyEngine{Engine: inMemory(t)}
	n := startNode(t, engine, ampleBudget)
	q, other := n.openPlain(1), n.openPlain(2)
	queuetest.Subscribe(t, other, queue.SubscribeOptions{AutoAck: true}, queue.Unlimited)

	engine.failsWrites.Store(true)
	require.Equal(t, []int{0, 1}, queuetest.Publish(t, q, queuetest.Persistent("a", "b")))
	require.ErrorIs(t, queuetest.Await(t, n.failures), errSync)

	engine.failsWrites.Store(false)
	for _, q := range []*Queue{q, other} {
		require.Equal(t, []int{0}, queuetest.Publish(t, q, queuetest.Persistent("c")))
		require.Equal(t, []int{0}, queuetest.Publish(t, q, queuetest.Transient("d")))
	}
}

func TestDamagedBatchStopsTheQueueAndLosesNothing(t *testing.T) {
	disk := vfs.NewMem()
	engine := &faultyEngine{Engine: onDisk(t, disk)}
	n := startNode(t, engine, 0)
	q := n.openPlain(1)
	publish(t, q, "a")
	publish(t, q, "b")
	eventually(t, "both are paged out", func() bool { return n.residentBytes.Load() == 0 })

	engine.damagesReads.Store(true)
	_, err := q.Get(true)
	require.ErrorIs(t, err, codec.ErrDamaged, "an unreadable message must not pass for an empty queue")
	require.ErrorContains(t, queuetest.Await(t, n.failures), "queue 1")

	engine.damagesReads.Store(false)
	_, err = q.Get(true)
	require.ErrorIs(t, err, codec.ErrDamaged, "b must not overtake a")
	n.stop()

	q = startNode(t, onDisk(t, disk), ampleBudget).openPlain(1)
	require.Equal(t, []string{"a", "b"}, queuetest.Bodies(checkOutAll(t, q)))
}

func TestUnreadableDeadLetterDoesNotHangADelete(t *testing.T) {
	engine := &faultyEngine{Engine: inMemory(t)}
	n := startNode(t, engine, 0)
	q := n.open(1, deadLettering(), new(queuetest.Host))
	c := consume(t, q, 1)
	publish(t, q, "a")
	eventually(t, "it is paged out", func() bool { return n.residentBytes.Load() == 0 })

	engine.damagesReads.Store(true)
	c.Finish(queue.Reject, c.Next(1)...)
	require.ErrorIs(t, queuetest.Await(t, deleteQueue(q)), ErrDeadLettersKept)
	require.ErrorIs(t, queuetest.Await(t, n.failures), codec.ErrDamaged)
}

func TestDamagedTailIsReportedAtOpen(t *testing.T) {
	disk := vfs.NewCrashableMem()
	publish(t, startNode(t, onDisk(t, disk), ampleBudget).openPlain(1), "a")

	engine := &faultyEngine{Engine: onDisk(t, afterPowerCut(disk))}
	engine.damagesReads.Store(true)
	_, err := startNode(t, engine, ampleBudget).Open(Definition{ID: 1, Name: "orders", Settings: queue.DefaultSettings(queue.Classic)})
	require.ErrorIs(t, err, codec.ErrDamaged)
	require.ErrorContains(t, err, "recovering orders")
}
