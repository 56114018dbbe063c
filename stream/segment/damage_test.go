package segment

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/raftlog"
	"github.com/warrenmq/warren/storage"
	"github.com/warrenmq/warren/storage/damagetest"
)

// lastEntry ends a log of three small segments.
const lastEntry = 11

func smallEntry(t *testing.T, index uint64) *pb.Entry {
	if index%4 == 0 {
		return &pb.Entry{Index: &index, Data: []byte{rolling}}
	}
	return chunkEntry(t, index, 5)
}

func afterKill(disk *vfs.MemFS) *vfs.MemFS {
	return disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
}

// withLog closes the log afterwards, and returns the first error.
func withLog(disk vfs.FS, use func(*Log) error) error {
	var workers sync.WaitGroup
	l, err := Open(disk, "streams/log", describe, &workers)
	if err != nil {
		return err
	}
	defer workers.Wait()
	defer l.Close(false, nil)
	return use(l)
}

// replay returns what a reader makes of each chunk, as far as it gets.
func replay(l *Log) (chunks []string, err error) {
	l.Show(Visible{First: raftlog.FirstIndex, Last: l.main.last().end.index - 1})
	r := l.NewReader(Bound{}, nil, func() {})
	defer r.Close()
	for {
		c, err := r.Next()
		if c == nil {
			return chunks, err
		}
		chunks = append(chunks, fmt.Sprintf("%v %x", c.Header, c.Buffered))
	}
}

func TestDamageToAnyFileIsNoticedOrHarmless(t *testing.T) {
	whole := vfs.NewCrashableMem()
	var written []string
	require.NoError(t, withLog(whole, func(l *Log) (err error) {
		for index := uint64(raftlog.FirstIndex); index <= lastEntry; index++ {
			require.NoError(t, finish(func(done func(error)) { l.Append(nil, []*pb.Entry{smallEntry(t, index)}, false, done) }))
		}
		written, err = replay(l)
		return err
	}))
	require.Len(t, written, 8)
	for _, path := range damagetest.Files(t, whole, "streams") {
		for harm := range damagetest.Harms(len(damagetest.Content(t, whole, path)), 60) {
			disk, read := afterKill(whole), []string{}
			harm.Apply(t, disk, path)
			err := withLog(disk, func(l *Log) error {
				chunks, err := replay(l)
				read = append(read, chunks...)
				return err
			})
			if err == nil {
				assert.Equal(t, written, read, "%s, %s", path, harm.Name)
			} else {
				assert.ErrorIs(t, err, storage.ErrDamaged, "%s, %s", path, harm.Name)
				assert.Equal(t, written[:len(read)], read, "%s, %s", path, harm.Name)
			}
		}
	}

	require.NoError(t, whole.RemoveAll("streams/log"))
	require.ErrorIs(t, withLog(whole, nil), storage.ErrDamaged, "a lost directory must not pass for a new one")
}

func TestNothingIsLostWhereverTheDiskFillsUp(t *testing.T) {
	for room, full := int64(0), true; full; room++ {
		var used atomic.Int64
		disk, confirmed := vfs.NewCrashableMem(), uint64(raftlog.FirstIndex-1)
		err := withLog(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose && used.Add(1) > room {
				return syscall.ENOSPC
			}
			return nil
		})), func(l *Log) error {
			for ; confirmed < lastEntry; confirmed++ {
				if err := finish(func(done func(error)) { l.Append(nil, []*pb.Entry{smallEntry(t, confirmed+1)}, false, done) }); err != nil {
					return err
				}
			}
			return nil
		})
		full = errors.Is(err, syscall.ENOSPC)
		require.True(t, full || err == nil, err)
		for _, left := range []*vfs.MemFS{afterKill(disk), disk.CrashClone(vfs.CrashCloneCfg{})} {
			require.NoError(t, withLog(left, func(l *Log) error {
				next := max(l.main.last().end.index, raftlog.FirstIndex)
				require.Greater(t, next, confirmed)
				return finish(func(done func(error)) { l.Append(nil, []*pb.Entry{smallEntry(t, next)}, false, done) })
			}), "with room for %d operations", room)
		}
	}
}

func TestWhatAFailedSyncLeftInTheCacheIsWrittenAgain(t *testing.T) {
	var failing atomic.Bool
	var writes atomic.Int64
	disk := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWriteAt {
			writes.Add(1)
		} else if op.Kind == errorfs.OpFileSyncData && failing.Swap(false) {
			return syscall.EIO
		}
		return nil
	}))
	require.ErrorIs(t, withLog(disk, func(l *Log) error {
		fill(t, l, 2)
		failing.Store(true)
		return finish(func(done func(error)) { l.Append(nil, []*pb.Entry{chunkEntry(t, 3, 1)}, false, done) })
	}), syscall.EIO)
	writes.Store(0)
	require.NoError(t, withLog(disk, func(l *Log) error {
		require.Equal(t, uint64(4), l.main.last().end.index)
		require.Positive(t, writes.Load())
		return nil
	}))
}
