// Package pebbleengine is the default engine: logs as keys in one Pebble
// database, under one group commit. The package is not offered to other programs.
package pebbleengine

import (
	"errors"
	"fmt"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/warrenmq/warren/storage"
	"github.com/warrenmq/warren/storage/internal/writequeue"
)

type engine struct {
	*writequeue.Queue
	db        *pebble.DB
	guard     *guard
	reclaimer *reclaimer
	// open is held shared by reads, which Pebble does not allow during or after its Close.
	open sync.RWMutex

	// The committer's own.
	batch           *pebble.Batch
	rangeTombstones int
}

// Open is a [storage.Opener].
func Open(options storage.Options) (storage.Engine, error) {
	e := &engine{guard: newGuard(options.FS)}
	e.Queue = writequeue.Start(e.commit)
	db, err := pebble.Open(options.Dir, e.pebbleOptions(options.Logger))
	if err == nil {
		// Pebble notices damage in the middle of a write-ahead log only once it has
		// rotated the one that it made before it knew its format.
		if err = errors.Join(db.Flush(), e.Err()); err != nil {
			err = errors.Join(err, db.Close())
		}
	}
	if err != nil {
		_ = e.Queue.Close() // it has no other news
		return nil, fmt.Errorf("opening the message store in %s: %w", options.Dir, err)
	}
	e.db, e.batch = db, db.NewBatch(pebble.WithMaxRetainedSizeBytes(keptBatchBytes))
	e.guard.arm(e.Fail)
	e.reclaimer = startReclaimer(db)
	return e, nil
}

// Close leaves the database alone after a failure: its goroutines may be stopped for ever.
func (e *engine) Close() error {
	err := e.Queue.Close()
	if e.reclaimer.stop(); err != nil {
		return err
	}
	closed := make(chan error, 1)
	go func() {
		e.reclaimer.wait()
		e.open.Lock()
		defer e.open.Unlock()
		closed <- errors.Join(e.batch.Close(), e.db.Close())
	}()
	select {
	case err = <-closed:
		return err
	case <-e.guard.tripped:
		return e.guard.cause
	}
}
