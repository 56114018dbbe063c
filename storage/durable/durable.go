// Package durable makes changes to a directory survive a power cut. The package
// is not offered to other programs.
package durable

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// SyncDirectory puts the directory's names on disk. To sync a file does not sync its name.
func SyncDirectory(disk vfs.FS, path string) error {
	directory, err := disk.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}
