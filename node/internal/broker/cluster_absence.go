package broker

import (
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/cluster/rpc"
)

// A node that is absent at this many roll calls in a row loses the queues that would not have outlived its process.
const rollCallInterval, absentRollCalls = time.Second, 5

// askPresent asks a node whether it can reach another.
const askPresent rpc.Service[metadata.ID, bool] = "present"

// watchForAbsence starts the roll calls.
func (b *Broker) watchForAbsence() {
	var absences map[metadata.ID]int
	b.janitor.every(rollCallInterval, func() { absences = b.callRoll(absences) })
}

// callRoll takes and returns the number of roll calls in a row that each node has missed.
func (b *Broker) callRoll(before map[metadata.ID]int) map[metadata.ID]int {
	absences := make(map[metadata.ID]int)
	up, down := b.nodes()
	for _, node := range down {
		switch count := before[node] + 1; {
		case count > absentRollCalls: // it has been cleared up after
			absences[node] = absentRollCalls
		case b.absent(node, up, len(up)+len(down)) && (count < absentRollCalls || b.clearUpAfter(node) == nil):
			absences[node] = count
		}
	}
	return absences
}

// absent takes a majority's word, and no one's against it: it may be this node that is cut off.
func (b *Broker) absent(node metadata.ID, witnesses []metadata.ID, members int) bool {
	answers := slices.Collect(maps.Values(askPresent.AskAll(b.stopping, b.Transport, witnesses, node)))
	return len(answers) > members/2 && !slices.Contains(answers, true)
}

func (b *Broker) clearUpAfter(node metadata.ID) error {
	return b.Metadata.Update(func(c *metadata.Change) error {
		var transient []*metadata.Queue
		for q := range metadata.All[metadata.Queue](c.View) {
			if q.Run != 0 && q.Nodes[0] == node && !b.Transport.Up(uint64(node)) {
				transient = append(transient, q)
			}
		}
		c.DeleteQueues(transient...)
		return nil
	})
}
