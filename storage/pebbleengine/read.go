package pebbleengine

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/warrenmq/warren/storage"
)

// reading runs a read, unless the engine has failed or is closed.
func (e *engine) reading(read func() error) error {
	e.open.RLock()
	defer e.open.RUnlock()
	if err := e.Err(); err != nil {
		return err
	}
	return read()
}

// iterate lends an iterator that never leaves the bounds, and so crosses no other log's tombstones.
func (e *engine) iterate(lower, upper []byte, use func(*pebble.Iterator) error) error {
	return e.reading(func() error {
		iterator, err := e.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
		if err != nil {
			return err
		}
		if err := use(iterator); err != nil {
			_ = iterator.Close() // the first error is the one to tell
			return err
		}
		return iterator.Close()
	})
}

func (e *engine) Read(log storage.LogID, indexes storage.Range, visit func(uint64, []byte) error) error {
	span := entries(log, indexes)
	return e.iterate(span.start[:], span.end[:], func(iterator *pebble.Iterator) error {
		for iterator.First(); iterator.Valid(); iterator.Next() {
			data, err := iterator.ValueAndErr()
			if err == nil {
				err = visit(indexOf(iterator.Key()), data)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (e *engine) State(log storage.LogID) ([]byte, error) { return e.get(keyOf(log, kindState, 0)) }

func (e *engine) Checkpoint(log storage.LogID) ([]byte, error) {
	return e.get(keyOf(log, kindCheckpoint, 0))
}

func (e *engine) get(k key) (value []byte, err error) {
	err = e.reading(func() error {
		found, closer, err := e.db.Get(k[:])
		if errors.Is(err, pebble.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		value = bytes.Clone(found)
		return closer.Close()
	})
	return value, err
}

func (e *engine) Logs() (logs []storage.LogID, err error) {
	err = e.iterate(nil, nil, func(iterator *pebble.Iterator) error {
		for iterator.First(); iterator.Valid(); {
			logs = append(logs, logOf(iterator.Key()))
			end := wholeLog(logOf(iterator.Key())).end
			iterator.SeekGE(end[:])
		}
		return nil
	})
	return logs, err
}
