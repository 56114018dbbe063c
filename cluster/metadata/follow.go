package metadata

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

// Follow adds an observer. It hears of each record that is there, before Follow
// returns, and then of each change: one at a time, and of a record before those
// that refer to it. It must not call the store. After a long absence from the
// cluster it hears only of the difference, so a record may change its id.
func (s *Store) Follow(observer func(Event)) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, records := range s.view.records {
		for _, record := range records {
			observer(Event{New: record})
		}
	}
	s.observers = append(s.observers, observer)
	return s.stopped.Err()
}

// follow keeps the view current until the store stops.
func (s *Store) follow() {
	for s.stopped.Err() == nil {
		err := s.watch(s.stopped)
		if err == nil && s.stopped.Err() == nil {
			err = s.reload()
		}
		if err != nil && s.stopped.Err() == nil {
			s.options.Fail(err)
			return
		}
	}
}

// watch applies changes until the store stops, or has compacted some that it needs.
func (s *Store) watch(ctx context.Context) error {
	stream := s.etcd.Server.Watchable().NewWatchStream()
	defer stream.Close()
	if _, err := stream.Watch(ctx, 0, []byte(keysStart), []byte(keysEnd), s.view.revision+1); err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.etcd.Server.StopNotify():
			return ErrRemoved // nothing else stops it but Close
		case response, open := <-stream.Chan():
			if !open {
				return ErrRemoved
			}
			if response.CompactRevision != 0 {
				return nil
			}
			var writes []write
			revision := s.view.revision
			for i := range response.Events {
				pair := response.Events[i].Kv
				w := write{key: string(pair.Key)}
				if revision = pair.ModRevision; response.Events[i].Type == mvccpb.PUT {
					var err error
					if w.record, err = decode(w.key, pair.Value); err != nil {
						return err
					}
				}
				s.claims.note(response.Events[i])
				writes = append(writes, w)
			}
			s.apply(writes, revision)
		}
	}
}

// reload brings the view to the present state of this node's etcd member.
func (s *Store) reload() error {
	listed, err := s.etcd.Server.Range(s.stopped, &pb.RangeRequest{Key: []byte(keysStart), RangeEnd: []byte(keysEnd), Serializable: true})
	if err != nil {
		return err
	}
	present := make(map[string]Record, len(listed.Kvs))
	var puts, writes []write
	for _, pair := range listed.Kvs {
		key := string(pair.Key)
		record, err := decode(key, pair.Value)
		if err != nil {
			return err
		}
		if present[key] = record; record != nil && !reflect.DeepEqual(record, s.view.records[rankOf(record)][key]) {
			puts = append(puts, write{key, record})
		}
	}
	for _, records := range slices.Backward(s.view.records) {
		for key := range records {
			if present[key] == nil {
				writes = append(writes, write{key: key})
			}
		}
	}
	slices.SortStableFunc(puts, func(a, b write) int { return cmp.Compare(rankOf(a.record), rankOf(b.record)) })
	s.apply(append(writes, puts...), listed.Header.Revision)
	return nil
}

// write is a key's new record, or nil if it has none.
type write struct {
	key    string
	record Record
}

func (s *Store) apply(writes []write, revision int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, w := range writes {
		if event := s.view.set(w.key, w.record); event != (Event{}) {
			for _, observer := range s.observers {
				observer(event)
			}
		}
	}
	s.view.revision = revision
	close(s.advanced)
	s.advanced = make(chan struct{})
}
