package broker

import (
	"sync"
	"time"

	"github.com/warrenmq/warren/cluster/metadata"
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
	wake    chan struct{}
	workers sync.WaitGroup

	mutex   sync.Mutex
	doomed  []*metadata.Queue
	retired []*metadata.Tombstone
}

// doom has a queue deleted.
func (j *janitor) doom(records ...*metadata.Queue) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.doomed = append(j.doomed, records...)
	j.signal()
}

// retire has a tombstone deleted, whose work is done.
func (j *janitor) retire(tombstone *metadata.Tombstone) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.retired = append(j.retired, tombstone); len(j.retired) == 1 {
		time.AfterFunc(sweepDelay, j.signal)
	}
}

func (j *janitor) signal() {
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

func (j *janitor) start() {
	j.workers.Go(func() {
		for {
			select {
			case <-j.broker.stopping.Done():
				return
			case <-j.wake:
			}
			if err := j.sweep(); err != nil && j.broker.stopping.Err() == nil {
				j.broker.Logger.Warn("cannot delete unused queues yet", "error", err)
				time.AfterFunc(sweepDelay, j.signal)
			}
		}
	})
}

// sweep does all that is waiting. One goroutine at a time calls it.
func (j *janitor) sweep() error {
	for {
		j.mutex.Lock()
		doomed, retired := j.doomed[:min(len(j.doomed), sweepSize)], j.retired[:min(len(j.retired), sweepSize)]
		j.mutex.Unlock()
		if len(doomed)+len(retired) == 0 {
			return nil
		}
		err := j.broker.Metadata.Update(func(c *metadata.Change) error {
			deleteQueues(c, doomed...)
			for _, tombstone := range retired {
				c.Delete(tombstone)
			}
			return nil
		})
		if err != nil {
			return err
		}
		j.mutex.Lock()
		j.doomed, j.retired = j.doomed[len(doomed):], j.retired[len(retired):]
		j.mutex.Unlock()
	}
}
