package broker

import (
	"maps"
	"slices"
	"sync"
)

// sessionSet is the sessions of this node's connections.
type sessionSet struct {
	mutex   sync.Mutex
	members map[*session]struct{}
}

func (set *sessionSet) add(s *session) {
	set.mutex.Lock()
	defer set.mutex.Unlock()
	if set.members == nil {
		set.members = make(map[*session]struct{})
	}
	set.members[s] = struct{}{}
}

func (set *sessionSet) remove(s *session) bool {
	set.mutex.Lock()
	defer set.mutex.Unlock()
	_, found := set.members[s]
	delete(set.members, s)
	return found
}

func (set *sessionSet) count() int {
	set.mutex.Lock()
	defer set.mutex.Unlock()
	return len(set.members)
}

func (set *sessionSet) all() []*session {
	set.mutex.Lock()
	defer set.mutex.Unlock()
	return slices.Collect(maps.Keys(set.members))
}

func (set *sessionSet) disconnect(chosen func(*session) bool, reason string) (count int) {
	for _, s := range set.all() {
		if chosen(s) {
			s.client.Close(reason)
			count++
		}
	}
	return count
}

// Disconnect starts to close the chosen connections to this node, and returns their number.
func (b *Broker) Disconnect(chosen func(Connection) bool, reason string) int {
	return b.sessions.disconnect(func(s *session) bool { return chosen(s.describe()) }, reason)
}
