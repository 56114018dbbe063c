package placement

import "github.com/warrenmq/warren/cluster/metadata"

// Balance returns the new leader of each queue that should have one, so that no
// queue could go to a node with two fewer. It leaves out those with no leader now.
func (p *Placer) Balance(queues []*metadata.Queue, leaders map[metadata.ID]metadata.ID) map[metadata.ID]metadata.ID {
	planned, counts := make(map[metadata.ID]metadata.ID), make(map[metadata.ID]int)
	for _, q := range queues {
		if leader := leaders[q.ID]; leader != 0 {
			planned[q.ID] = leader
			counts[leader]++
		}
	}
	for moved := true; moved; {
		moved = false
		for _, q := range queues {
			for _, node := range Staying(q) {
				if from := planned[q.ID]; from != 0 && counts[node]+1 < counts[from] && p.Usable(node) {
					counts[from]--
					counts[node]++
					planned[q.ID], moved = node, true
				}
			}
		}
	}
	for id, leader := range planned {
		if leaders[id] == leader {
			delete(planned, id)
		}
	}
	return planned
}
