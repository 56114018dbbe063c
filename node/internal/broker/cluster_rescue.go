package broker

import (
	"context"
	"errors"
	"slices"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/cluster/placement"
	"github.com/warrenmq/warren/raftlog"
	"github.com/warrenmq/warren/storage"
)

// DamagedQueue stops a node that has the only copy of a queue, and cannot use it.
type DamagedQueue struct {
	// ID is for [Options.Discarded].
	ID    metadata.ID
	Cause error
}

func (d *DamagedQueue) Error() string { return d.Cause.Error() }
func (d *DamagedQueue) Unwrap() error { return d.Cause }

// blame names the queue in an error that is about its data.
func blame(record *metadata.Queue, err error) error {
	if errors.Is(err, storage.ErrDamaged) {
		return &DamagedQueue{record.ID, err}
	}
	return err
}

// discarded reports whether the operator has given up a queue that only this node has.
func (b *Broker) discarded(record *metadata.Queue) bool {
	return slices.Contains(b.Discarded, record.ID) && slices.Equal(placement.Staying(record), []metadata.ID{b.Node})
}

// damagedReplica is one of this node's, with the queue's record as it was when that was opened.
type damagedReplica struct {
	record *metadata.Queue
	cause  error
}

// replaceReplica has a replica rebuilt that has stopped, or could not be opened.
func (b *Broker) replaceReplica(record *metadata.Queue, damage error) {
	b.Logger.Error("this node's replica of a queue is damaged, and will be rebuilt if the others are a majority; if they are not, "+
		"run warren ctl force_shrink_member_to_current_member on one of them", "queue", record.Name, "vhost", record.VHost, "error", damage)
	b.janitor.add(func() { b.janitor.damaged = append(b.janitor.damaged, damagedReplica{record, damage}) })
}

func (b *Broker) evict(c *metadata.Change, replicas []damagedReplica) {
	for _, r := range replicas {
		q := metadata.Get(c.View, r.record)
		if q == nil || q.ID != r.record.ID || placement.Replica(q, b.Node) != placement.Replica(r.record, b.Node) {
			continue
		}
		if placement.Evict(c, q, b.Node) != nil {
			b.Fail(blame(q, r.cause))
		}
	}
}

// unreadableReplica is one of this node's that still works, though a stream's consumer has met damage in it.
type unreadableReplica struct {
	record *metadata.Queue
	id     raftlog.ReplicaID
}

// renew has such a replica rebuilt, unless another is being. The next consumer to meet the damage then asks again.
func (j *janitor) renew(record *metadata.Queue, id raftlog.ReplicaID) {
	j.add(func() {
		if replica := (unreadableReplica{record, id}); !slices.Contains(j.unreadable, replica) {
			j.unreadable = append(j.unreadable, replica)
		}
	})
}

func (b *Broker) renew(c *metadata.Change, replicas []unreadableReplica) {
	for _, r := range replicas {
		if q := metadata.Get(c.View, r.record); q != nil && q.ID == r.record.ID && placement.Replica(q, b.Node) == r.id {
			placement.Renew(c, q, b.Node)
		}
	}
}

// ForceShrink makes this node's replica the only one of each chosen queue that it
// holds, and that has no leader. What only the other replicas had is lost.
func (b *Broker) ForceShrink(ctx context.Context, chosen func(*metadata.Queue) bool) (results []Resizing, err error) {
	leaders, objections := b.Leaders(ctx), make(map[metadata.ID]error)
	for id, held := range b.holdings() {
		if held.group != nil {
			status, _ := b.ReplicaStatus(id) // one that is not running has no entries
			objections[id] = checkForcible(status, leaders[id])
		}
	}
	err = b.Metadata.Update(func(c *metadata.Change) error {
		results = nil
		for q := range metadata.All[metadata.Queue](c.View) {
			if q.Group == nil || !chosen(q) {
				continue
			}
			objection, held := objections[q.ID]
			if !held {
				objection = placement.ErrNotMember
			} else if objection == nil {
				objection = placement.Force(c, q, b.Node)
			}
			results = append(results, Resizing{q, len(placement.Staying(q)), objection})
		}
		return nil
	})
	for i := range results {
		if results[i].Err == nil {
			results[i].Size = 1
		}
	}
	b.janitor.repair()
	return results, err
}

// errHasLeader is why a queue needs no force.
var errHasLeader = errors.New("the queue has a leader, so its replicas can be changed without loss")

func checkForcible(own raftlog.Status, leader metadata.ID) error {
	switch {
	case leader != 0:
		return errHasLeader
	case own.Role == raftlog.Damaged || own.Last == 0:
		return errors.New("this node's replica is damaged or empty: choose another node")
	}
	return nil
}
