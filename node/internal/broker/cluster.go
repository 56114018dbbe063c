package broker

import (
	"context"
	"time"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/protocol"
)

// nodes returns the cluster's members: those that this node can reach, and the others.
func (b *Broker) nodes() (up, down []metadata.ID) {
	b.Metadata.Read(func(view *metadata.View) {
		for node := range metadata.All[metadata.Node](view) {
			if b.Transport.Up(uint64(node.ID)) {
				up = append(up, node.ID)
			} else {
				down = append(down, node.ID)
			}
		}
	})
	return up, down
}

func (b *Broker) usable(node metadata.ID) bool {
	return b.Transport.Up(uint64(node)) && !b.drained(node)
}

func (b *Broker) nodeName(id metadata.ID) (name string) {
	name = id.String()
	b.Metadata.Read(func(view *metadata.View) {
		for node := range metadata.All[metadata.Node](view) {
			if node.ID == id {
				name = node.Name
			}
		}
	})
	return name
}

func findNode(view *metadata.View, name string) (metadata.ID, error) {
	if node := metadata.Get(view, &metadata.Node{Name: name}); node != nil {
		return node.ID, nil
	}
	return 0, protocol.NotFound.Errorf("no node '%s' in the cluster", name)
}

const pollInterval = 20 * time.Millisecond

// poll reports whether the condition came to hold before the context ended.
func poll(ctx context.Context, holds func() bool) bool {
	for ticks := time.Tick(pollInterval); !holds(); {
		select {
		case <-ticks:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
