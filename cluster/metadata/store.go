// Package metadata keeps what a broker knows besides its messages: users,
// virtual hosts, exchanges, queues and bindings. They live in an embedded etcd,
// and each node follows that into a [View] in memory. The package is not offered
// to other programs.
//
// A change is a function of the view. It is committed only if nothing else was
// since that view, and otherwise worked out again, so each sees all before it.
package metadata

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
)

const (
	// guardKey is written by every change, so its revision is the store's.
	guardKey = keysStart + "guard"

	updateTimeout = 10 * time.Second
)

// ErrUnavailable is the cause of a change that could not be committed. It may yet take effect.
var ErrUnavailable = errors.New("the metadata store did not answer")

// Options configures a [Store].
type Options struct {
	Dir    string
	Node   ID
	Logger *slog.Logger
	// Fail is told that the view can no longer be kept. It must not block.
	Fail func(error)
}

// Store is a node's part of the metadata.
type Store struct {
	options Options
	etcd    *embed.Etcd
	stop    context.CancelFunc
	stopped context.Context
	workers sync.WaitGroup
	// turn is held to commit. One change at a time wastes no round on a conflict with the node's own.
	turn chan struct{}

	// mutex is also held while the observer runs, so that no reader of the view
	// finds a record that the observer has yet to act on.
	mutex    sync.RWMutex
	view     View
	observer func(Event)
	advanced chan struct{} // closed and replaced at each revision
}

// Open starts the store. Its view is empty until [Store.Follow] is called.
func Open(ctx context.Context, options Options) (*Store, error) {
	etcd, err := startEtcd(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("opening the metadata in %s: %w", options.Dir, err)
	}
	s := &Store{options: options, etcd: etcd, turn: make(chan struct{}, 1), view: newView(), advanced: make(chan struct{})}
	s.stopped, s.stop = context.WithCancel(context.Background())
	return s, nil
}

// Close stops the store. Changes under way fail.
func (s *Store) Close() {
	s.stop()
	s.workers.Wait()
	s.etcd.Close()
}

// Read lends the view. The function must not call the store.
func (s *Store) Read(read func(*View)) {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	read(&s.view)
}

// Update commits the writes that plan gathers, and returns once the observer has
// seen them. Plan may run several times and must not call the store; an error
// from it is returned as it is. A plan that writes nothing costs no more than a read.
func (s *Store) Update(plan func(*Change) error) error {
	request, _, err := s.prepare(plan)
	if request == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.stopped, updateTimeout)
	defer cancel()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ErrUnavailable
	}
	for {
		request, planned, err := s.prepare(plan)
		if request == nil {
			return err
		}
		response, err := s.etcd.Server.Txn(ctx, request)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		if err := s.await(ctx, max(response.Header.Revision, planned+1)); err != nil || response.Succeeded {
			return err
		}
	}
}

// prepare returns nil if there is nothing to commit.
func (s *Store) prepare(plan func(*Change) error) (request *pb.TxnRequest, revision int64, err error) {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	change := Change{View: &s.view}
	if err := plan(&change); err != nil || len(change.writes) == 0 {
		return nil, 0, err
	}
	unchanged := &pb.Compare{
		Key: []byte(guardKey), Target: pb.Compare_MOD, Result: pb.Compare_LESS,
		TargetUnion: &pb.Compare_ModRevision{ModRevision: s.view.revision + 1},
	}
	return &pb.TxnRequest{Compare: []*pb.Compare{unchanged}, Success: append(change.writes, putOperation(guardKey, nil))}, s.view.revision, nil
}

// await waits until the view has reached the revision.
func (s *Store) await(ctx context.Context, revision int64) error {
	for {
		s.mutex.RLock()
		reached, advanced := s.view.revision >= revision, s.advanced
		s.mutex.RUnlock()
		if reached {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ErrUnavailable
		}
	}
}
