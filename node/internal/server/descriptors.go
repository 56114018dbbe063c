package server

import (
	"errors"
	"log/slog"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/time/rate"
)

const descriptorPatience, descriptorPoll = time.Minute, 10 * time.Millisecond

// patientDisk waits for a file descriptor when there is none. They mostly come
// back as clients leave, whereas an error would stop the node.
type patientDisk struct {
	vfs.FS
	logger  *slog.Logger
	warning *rate.Sometimes
}

func newDisk(logger *slog.Logger) vfs.FS {
	return patientDisk{vfs.Default, logger, &rate.Sometimes{Interval: descriptorPatience}}
}

func withDescriptor[T any](d patientDisk, name string, open func() (T, error)) (T, error) {
	for waited := time.Duration(0); ; waited += descriptorPoll {
		opened, err := open()
		if waited >= descriptorPatience || !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE) {
			return opened, err
		}
		d.warning.Do(func() {
			d.logger.Warn("out of file descriptors: storage waits for one. Raise the limit with ulimit -n", "file", name)
		})
		time.Sleep(descriptorPoll)
	}
}

func (d patientDisk) Unwrap() vfs.FS { return d.FS }

func (d patientDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return withDescriptor(d, name, func() (vfs.File, error) { return d.FS.Create(name, category) })
}

func (d patientDisk) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	return withDescriptor(d, name, func() (vfs.File, error) { return d.FS.Open(name, options...) })
}

func (d patientDisk) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	return withDescriptor(d, name, func() (vfs.File, error) { return d.FS.OpenReadWrite(name, category, options...) })
}

func (d patientDisk) OpenDir(name string) (vfs.File, error) {
	return withDescriptor(d, name, func() (vfs.File, error) { return d.FS.OpenDir(name) })
}

// ReuseForWrite takes two steps, as only the second can be repeated.
func (d patientDisk) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := d.Rename(old, name); err != nil {
		return nil, err
	}
	return d.OpenReadWrite(name, category)
}

func (d patientDisk) List(dir string) ([]string, error) {
	return withDescriptor(d, dir, func() ([]string, error) { return d.FS.List(dir) })
}

func (d patientDisk) RemoveAll(name string) error {
	_, err := withDescriptor(d, name, func() (struct{}, error) { return struct{}{}, d.FS.RemoveAll(name) })
	return err
}
