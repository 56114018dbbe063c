package metadata

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/storage"
)

// signsOfDamage start those of etcd's last words that speak of its data, and not of the disk.
var signsOfDamage = []string{"tocommit(", "failed to unmarshal", "failed to recover", "failed to read WAL"}

// breakDown takes the place of etcd's exit or panic, as after a failed write. It
// reports the cause, and stops the calling goroutine for ever: the node then stops
// in its usual way, and etcd's files stay as after a crash.
func (s *Store) breakDown(message string, cause any) {
	err := fmt.Errorf("the metadata store in %s cannot go on: %s", s.options.Dir, message)
	if cause != nil {
		err = fmt.Errorf("%w: %v", err, cause)
	}
	if slices.ContainsFunc(signsOfDamage, func(sign string) bool { return strings.HasPrefix(message, sign) }) {
		err = fmt.Errorf("%w: %w", storage.ErrDamaged, err)
	}
	s.markBroken(err)
	s.options.Fail(err)
	select {}
}

// unlessBroken runs a call into etcd, which may never return once that has broken down.
func (s *Store) unlessBroken(call func() error) error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	select {
	case err := <-result:
		return err
	case <-s.broken.Done():
		return context.Cause(s.broken)
	}
}
