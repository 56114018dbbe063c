package metadata

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

const (
	awaitService = "metadata.await"
	// awaitTimeout is how long a change waits for a node that is up but behind.
	awaitTimeout = 3 * time.Second
)

// awaitPeers waits until every reachable node has seen the revision.
func (s *Store) awaitPeers(revision int64) {
	if s.options.Peering == nil || revision <= s.spread.Load() {
		return
	}
	ctx, release := context.WithTimeout(s.stopped, awaitTimeout)
	defer release()
	request := binary.BigEndian.AppendUint64(nil, uint64(revision))
	var calls sync.WaitGroup
	s.Read(func(v *View) {
		for node := range All[Node](v) {
			if node.ID != s.options.Node {
				// One that fails catches up by itself.
				calls.Go(func() { _, _ = s.options.Peering.Transport.Call(ctx, uint64(node.ID), awaitService, request) })
			}
		}
	})
	calls.Wait()
	if revision > s.spread.Load() {
		s.spread.Store(revision) // to lose a race here costs only a needless wait
	}
}

func (s *Store) answerAwait(ctx context.Context, _ uint64, request []byte) ([]byte, error) {
	if len(request) != 8 {
		return nil, errors.New("want a revision")
	}
	return nil, s.await(ctx, int64(binary.BigEndian.Uint64(request)))
}

// CatchUp returns once the view holds every change that was committed before the call. That takes a majority.
func (s *Store) CatchUp(ctx context.Context) error {
	response, err := s.readRange(ctx, &pb.RangeRequest{Key: []byte(guardsStart)})
	if err != nil {
		return err
	}
	return s.await(ctx, response.Header.Revision)
}
