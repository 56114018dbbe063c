package broker

import (
	"fmt"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/storage/classic"
	"github.com/warrenmq/warren/storage/queue"
)

// servedQueue is a queue that this node's clients can use, and that queue's [queue.Host].
type servedQueue struct {
	queue.Queue
	broker   *Broker
	vhost    *vhost
	record   *metadata.Queue
	settings queue.Settings
	// forReplies marks the queue behind a direct reply-to address. Its record is
	// not in the metadata, and a client can only publish to it.
	forReplies bool
}

func (q *servedQueue) String() string { return q.vhost.describe("queue", q.record.Name) }

// serve opens the queue and routes to it.
func (b *Broker) serve(q *servedQueue) (err error) {
	record := q.record
	if q.settings, err = queue.ParseSettings(queue.Classic, record.Arguments); err != nil {
		return fmt.Errorf("loading %s: %w", q, err)
	}
	q.settings.AutoDelete = record.AutoDelete
	opened, err := b.Classic.Open(classic.Definition{
		ID: uint64(record.ID), Name: q.String(), Durable: record.Durable, Settings: q.settings, Host: q,
	})
	if err != nil {
		return err
	}
	q.Queue = opened
	b.mutex.Lock()
	b.stored[record.ID] = opened
	b.mutex.Unlock()
	q.vhost.routes.SetQueue(record.Name, q)
	return nil
}

// erase removes a queue's data from this node, and calls done if that works.
// If it does not, the node is stopping.
func (b *Broker) erase(id metadata.ID, done func()) {
	b.mutex.Lock()
	opened := b.stored[id]
	delete(b.stored, id)
	b.mutex.Unlock()
	erased := func(err error) {
		if err == nil {
			done()
		}
	}
	if opened != nil {
		opened.Delete(erased)
	} else {
		b.Classic.Erase(uint64(id), erased)
	}
}

// Abandoned implements [queue.Host].
func (q *servedQueue) Abandoned() {
	if q.broker.stopping.Err() == nil {
		q.broker.janitor.doom(q.record)
	}
}

// deleteQueues deletes those of the queues that still exist, and no successor of the same name.
func deleteQueues(c *metadata.Change, records ...*metadata.Queue) {
	var current []*metadata.Queue
	seen := make(map[metadata.ID]bool)
	for _, record := range records {
		if found := metadata.Get(c.View, record); found != nil && found.ID == record.ID && !seen[record.ID] {
			current, seen[record.ID] = append(current, found), true
		}
	}
	c.DeleteQueues(current...)
}

func (b *Broker) deleteQueues(records ...*metadata.Queue) error {
	return b.Metadata.Update(func(c *metadata.Change) error {
		deleteQueues(c, records...)
		return nil
	})
}
