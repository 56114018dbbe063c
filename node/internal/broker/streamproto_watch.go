package broker

import (
	"slices"

	"github.com/warrenmq/warren/cluster/metadata"
)

type streamWatch struct {
	local bool
	lost  func()
}

// holds reports whether a stream's record, which is nil if it is gone, is good enough for the watcher.
func (w *streamWatch) holds(record *metadata.Queue, node metadata.ID) bool {
	return record != nil && (!w.local || slices.Contains(record.Nodes, node))
}

func (o *openStream) Watch(local bool, lost func()) (stop func()) {
	s, id, w := o.session.service, o.record.ID, &streamWatch{local, lost}
	var holds bool
	s.Metadata.Read(func(view *metadata.View) { // so that no change falls between the look and the listing
		if holds = w.holds(o.current(view), s.Node); holds {
			s.lock.Lock()
			defer s.lock.Unlock()
			if s.watches[id] == nil {
				s.watches[id] = make(map[*streamWatch]struct{})
			}
			s.watches[id][w] = struct{}{}
		}
	})
	if !holds {
		lost()
	}
	return func() {
		s.lock.Lock()
		defer s.lock.Unlock()
		s.unwatch(id, w)
	}
}

func (s *StreamService) unwatch(id metadata.ID, w *streamWatch) {
	if delete(s.watches[id], w); len(s.watches[id]) == 0 {
		delete(s.watches, id)
	}
}

func (s *StreamService) tellWatchers(event metadata.Event) {
	old, changed := event.Old.(*metadata.Queue)
	if !changed {
		return
	}
	next, _ := event.New.(*metadata.Queue)
	if next != nil && next.ID != old.ID {
		next = nil
	}
	var losers []*streamWatch
	s.lock.Lock()
	for w := range s.watches[old.ID] {
		if !w.holds(next, s.Node) {
			losers = append(losers, w)
			s.unwatch(old.ID, w)
		}
	}
	s.lock.Unlock()
	for _, w := range losers {
		w.lost()
	}
}
