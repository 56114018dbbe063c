// Package enginetest checks that a [storage.Engine] keeps its contract. It is
// offered to other programs: call [Contract] from the tests of any engine, and
// [Durability] too from those of one that keeps data on disk.
package enginetest

import (
	"errors"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/warrenmq/warren/storage"
)

var everything = storage.Range{First: 0, Last: math.MaxUint64}

// Contract checks all that an engine promises while it is open.
func Contract(t *testing.T, open storage.Opener) {
	run := func(name string, test func(*testing.T, storage.Engine)) {
		t.Run(name, func(t *testing.T) {
			engine := mustOpen(t, open, vfs.NewMem())
			test(t, engine)
			require.NoError(t, engine.Close())
		})
	}
	run("follows the model", followsModel)
	run("answers in order", answersInOrder)
	run("lets callbacks use the engine", letsCallbacksUseEngine)
	run("stops a read at an error", stopsReadAtError)
	run("keeps large values", keepsLargeValues)
	t.Run("finishes its writes at close", func(t *testing.T) { finishesAtClose(t, mustOpen(t, open, vfs.NewMem())) })
}

func openOn(open storage.Opener, fs vfs.FS) (storage.Engine, error) {
	return open(storage.Options{Dir: "/engine", FS: fs, Logger: slog.New(slog.DiscardHandler)})
}

func mustOpen(t *testing.T, open storage.Opener, fs vfs.FS) storage.Engine {
	engine, err := openOn(open, fs)
	require.NoError(t, err)
	return engine
}

func write(engine storage.Engine, changes ...storage.Change) error {
	result := make(chan error, 1)
	engine.Write(func(err error) { result <- err }, changes...)
	return <-result
}

func appending(log storage.LogID, index uint64, body []byte) storage.Change {
	return storage.Change{Log: log, Append: []storage.Entry{{Index: index, Body: body}}}
}

func followsModel(t *testing.T, engine storage.Engine) {
	w := newWorkload(1)
	for range 120 {
		for range 1 + w.random.IntN(4) {
			engine.Write(nil, w.next()...)
		}
		require.NoError(t, write(engine))
		got, err := contents(engine)
		require.NoError(t, err)
		require.Equal(t, w.model.digest(), got.digest())

		log, indexes := w.someLog(), w.someRange()
		var read []uint64
		require.NoError(t, engine.Read(log, indexes, func(index uint64, _ []byte) error {
			read = append(read, index)
			return nil
		}))
		require.Equal(t, w.model.indexes(log, indexes), read)
	}
}

func answersInOrder(t *testing.T, engine storage.Engine) {
	const writers, writes = 4, 200
	var (
		answered [writers][]uint64 // unguarded: calls to done come one at a time
		group    sync.WaitGroup
		want     []uint64
	)
	for writer := range writers {
		group.Go(func() {
			for index := uint64(1); index <= writes; index++ {
				engine.Write(func(err error) {
					if err == nil {
						answered[writer] = append(answered[writer], index)
					}
				}, appending(storage.LogID(writer), index, []byte("entry")))
			}
		})
	}
	group.Wait()
	require.NoError(t, write(engine))
	for index := range uint64(writes) {
		want = append(want, index+1)
	}
	for _, got := range answered {
		require.Equal(t, want, got)
	}
}

func letsCallbacksUseEngine(t *testing.T, engine storage.Engine) {
	result := make(chan error, 2)
	engine.Write(func(error) {
		result <- engine.Read(1, everything, func(index uint64, _ []byte) error {
			engine.Write(func(err error) { result <- err },
				storage.Change{Log: 1, Release: []storage.Range{{First: index, Last: index}}})
			return nil
		})
	}, appending(1, 1, []byte("entry")))
	require.NoError(t, <-result)
	require.NoError(t, <-result)
	logs, err := engine.Logs()
	require.NoError(t, err)
	require.Empty(t, logs)
}

func stopsReadAtError(t *testing.T, engine storage.Engine) {
	require.NoError(t, write(engine, appending(1, 1, []byte("first")), appending(1, 2, []byte("second"))))
	enough, visits := errors.New("enough"), 0
	require.ErrorIs(t, engine.Read(1, everything, func(uint64, []byte) error { visits++; return enough }), enough)
	require.Equal(t, 1, visits)
}

func keepsLargeValues(t *testing.T, engine storage.Engine) {
	large := newWorkload(2).bytes(9 << 20)
	change := appending(1, 1, large)
	change.Checkpoint = large[1:]
	require.NoError(t, write(engine, change))
	want := model{}
	want.apply(change)
	got, err := contents(engine)
	require.NoError(t, err)
	require.Equal(t, want.digest(), got.digest())
}

func finishesAtClose(t *testing.T, engine storage.Engine) {
	var succeeded atomic.Int64
	for index := range uint64(100) {
		engine.Write(func(err error) {
			if err == nil {
				succeeded.Add(1)
			}
		}, appending(1, index+1, []byte("entry")))
	}
	require.NoError(t, engine.Close())
	require.EqualValues(t, 100, succeeded.Load())
	require.ErrorIs(t, write(engine, appending(1, 101, []byte("late"))), storage.ErrClosed)
	_, err := engine.Logs()
	require.ErrorIs(t, err, storage.ErrClosed)
}
