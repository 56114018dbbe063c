package metadata

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.uber.org/zap"
)

// checkLog reads etcd's log, which must reach the entry that the database has applied.
//
// A follower applies committed entries while it is still logging them, so a crash or a
// failed write can leave its log behind. It has then acknowledged none of those
// entries. With mayTrail that passes, if the log looks as it does between two writes.
func checkLog(dir string, applied uint64, mayTrail bool) error {
	last, err := lastEntry(dir)
	if err != nil || last >= applied {
		return err
	}
	if mayTrail {
		if clean, err := endsInUnusedRoom(dir); clean || err != nil {
			return err
		}
	}
	return fmt.Errorf("it ends at entry %d, and had %d", last, applied)
}

func lastEntry(dir string) (uint64, error) {
	snapshots, err := wal.ValidSnapshotEntries(zap.NewNop(), dir)
	if err != nil {
		return 0, err
	}
	start := new(walpb.Snapshot)
	if len(snapshots) > 0 {
		start = snapshots[len(snapshots)-1]
	}
	log, err := wal.OpenForRead(zap.NewNop(), dir, start)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	_, _, entries, err := log.ReadAll()
	return start.GetIndex() + uint64(len(entries)), err
}

// endsInUnusedRoom reports whether the newest file of a log that has some still has its preallocated
// size, and only zeros after its records. One that was cut short, or had a successor, has no such room.
func endsInUnusedRoom(dir string) (bool, error) {
	names, err := fileutil.ReadDir(dir, fileutil.WithExt(".wal"))
	if err != nil {
		return false, err
	}
	file, err := os.Open(filepath.Join(dir, names[len(names)-1]))
	if err != nil {
		return false, err
	}
	defer file.Close()
	decoder := wal.NewDecoder(fileutil.NewFileReader(file))
	for record := new(walpb.Record); decoder.Decode(record) == nil; {
		if record.GetType() == wal.CrcType {
			decoder.UpdateCRC(record.GetCrc())
		}
	}
	end := decoder.LastOffset()
	_, seekErr := file.Seek(end, io.SeekStart)
	room, err := io.ReadAll(file)
	whole := end+int64(len(room)) >= wal.SegmentSizeBytes
	err = errors.Join(seekErr, err)
	return err == nil && whole && len(room) > 0 && len(bytes.TrimLeft(room, "\x00")) == 0, err
}
