package storage

import (
	"fmt"

	"github.com/warrenmq/warren/storage/codec"
)

// ErrDamaged matches every error that says that stored data is not what was
// written. Unlike after any other error, to try again is of no use, so the data's
// owner may give it up: a queue drops the messages, and a replica is rebuilt.
var ErrDamaged = codec.ErrDamaged

// DamagedEntry is the error of a read that has met one damaged entry, and could go on after it.
type DamagedEntry struct {
	Index uint64
	// Cause matches [ErrDamaged].
	Cause error
}

func (d *DamagedEntry) Error() string { return fmt.Sprintf("entry %d: %s", d.Index, d.Cause) }
func (d *DamagedEntry) Unwrap() error { return d.Cause }
