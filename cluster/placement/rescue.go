package placement

import (
	"slices"

	"github.com/warrenmq/warren/cluster/metadata"
)

// Evict has a group let a node's damaged replica go. The queue keeps its size, so a new
// replica takes its place. The old one is erased only once the others have a majority without it.
func Evict(c *metadata.Change, q *metadata.Queue, node metadata.ID) error {
	switch staying := Staying(q); {
	case !slices.Contains(staying, node):
		return nil
	case len(staying) == 1:
		return ErrLastReplica
	}
	next := nextVersion(q)
	next.Group.Leaving = append(next.Group.Leaving, node)
	c.Put(next)
	return nil
}

// Force makes a node's replica the queue's only one, without its group's consent, and
// has the others erased. The queue keeps its size, and so grows back.
func Force(c *metadata.Change, q *metadata.Queue, node metadata.ID) error {
	switch {
	case q.Group == nil:
		return ErrNotReplicated
	case !slices.Contains(q.Nodes, node):
		return ErrNotMember
	}
	next, others := nextVersion(q), without(q.Nodes, node)
	drop(next, others...)
	next.Group.Leaving, next.Group.Forced = nil, next.Group.Version
	c.Put(next)
	for _, other := range others {
		c.Put(metadata.NewTombstone(other, q.ID))
	}
	return nil
}

// Forced returns the version in which a node's replica was made the only one, or zero.
func Forced(q *metadata.Queue, node metadata.ID) uint64 {
	if q.Group.Joined[node] < q.Group.Forced {
		return q.Group.Forced
	}
	return 0
}
