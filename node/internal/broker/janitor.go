package broker

import (
	"sync"
	"time"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/cluster/placement"
	"github.com/warrenmq/warren/protocol/sockets"
)

const (
	// sweepDelay gathers tombstones into one change, and spaces out the attempts after a failure.
	sweepDelay = time.Second
	// sweepSize keeps a change small, however much there is to do.
	sweepSize = 2000
)

// janitor makes the changes to the metadata for which no client waits, and
// repeats them until they are made. Its methods, but for sweep, never block.
type janitor struct {
	broker  *Broker
	wake    sockets.Signal
	workers sync.WaitGroup

	mutex      sync.Mutex
	doomed     []*metadata.Queue
	retired    []*metadata.Tombstone
	settled    []settledGroup
	damaged    []damagedReplica
	unreadable []unreadableReplica
	// repairs has an element for each request to look for queues with too few replicas.
	repairs []struct{}
}

type settledGroup struct {
	record  *metadata.Queue
	version uint64
}

func (j *janitor) add(note func()) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	note()
	j.wake.Raise()
}

// doom has queues deleted.
func (j *janitor) doom(records ...*metadata.Queue) {
	j.add(func() { j.doomed = append(j.doomed, records...) })
}

// settle has the nodes released that a queue's group has let go.
func (j *janitor) settle(record *metadata.Queue, version uint64) {
	j.add(func() { j.settled = append(j.settled, settledGroup{record, version}) })
}

// repair has queues given the replicas that they lack.
func (j *janitor) repair() { j.add(func() { j.repairs = append(j.repairs, struct{}{}) }) }

// retire has a tombstone deleted, whose work is done.
func (j *janitor) retire(tombstone *metadata.Tombstone) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.retired = append(j.retired, tombstone); len(j.retired) == 1 {
		time.AfterFunc(sweepDelay, j.wake.Raise)
	}
}

func (j *janitor) start() {
	j.workers.Go(func() {
		for failing := false; ; {
			select {
			case <-j.broker.stopping.Done():
				return
			case <-j.wake:
			}
			err := j.sweep()
			if err != nil && j.broker.stopping.Err() == nil {
				if time.AfterFunc(sweepDelay, j.wake.Raise); !failing {
					j.broker.Logger.Warn("cannot delete unused queues or move replicas yet", "error", err)
				}
			}
			failing = err != nil
		}
	})
}

// every repeats a task at an interval, until the broker stops.
func (j *janitor) every(interval time.Duration, task func()) {
	j.workers.Go(func() {
		for ticks := time.Tick(interval); ; task() {
			select {
			case <-ticks:
			case <-j.broker.stopping.Done():
				return
			}
		}
	})
}

// sweep does all that is waiting. One goroutine at a time calls it.
func (j *janitor) sweep() error {
	for _, do := range []func() error{
		chore(j, &j.damaged, j.broker.evict),
		chore(j, &j.unreadable, j.broker.renew),
		chore(j, &j.doomed, func(c *metadata.Change, records []*metadata.Queue) { deleteQueues(c, records...) }),
		chore(j, &j.retired, func(c *metadata.Change, tombstones []*metadata.Tombstone) {
			for _, tombstone := range tombstones {
				c.Delete(tombstone)
			}
		}),
		chore(j, &j.settled, func(c *metadata.Change, groups []settledGroup) {
			seen := make(map[metadata.ID]uint64)
			for _, group := range groups {
				if seen[group.record.ID] != group.version {
					seen[group.record.ID] = group.version
					placement.Settle(c, group.record, group.version)
				}
			}
		}),
		chore(j, &j.repairs, func(c *metadata.Change, _ []struct{}) { j.broker.placer.Repair(c) }),
	} {
		if err := do(); err != nil {
			return err
		}
	}
	return nil
}

// chore returns a function that works through one of the janitor's lists.
func chore[T any](j *janitor, list *[]T, plan func(*metadata.Change, []T)) func() error {
	return func() error {
		for {
			j.mutex.Lock()
			items := (*list)[:min(len(*list), sweepSize)]
			j.mutex.Unlock()
			if len(items) == 0 {
				return nil
			}
			if err := j.broker.Metadata.Update(func(c *metadata.Change) error { plan(c, items); return nil }); err != nil {
				return err
			}
			j.mutex.Lock()
			*list = (*list)[len(items):]
			j.mutex.Unlock()
		}
	}
}
