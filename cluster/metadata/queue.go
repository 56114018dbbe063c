package metadata

import "github.com/warrenmq/warren/protocol/field"

// VHost is a virtual host.
type VHost struct {
	Name string `json:"-"`
}

func (v *VHost) identity() (string, []*string) { return "vhost", []*string{&v.Name} }

// Queue is a queue's declaration and its place.
type Queue struct {
	VHost      string      `json:"-"`
	Name       string      `json:"-"`
	ID         ID          `json:"id"`
	Type       string      `json:"type"`
	Durable    bool        `json:"durable,omitempty"`
	AutoDelete bool        `json:"auto_delete,omitempty"`
	Arguments  field.Table `json:"arguments,omitempty"`

	// Nodes hold the queue's messages.
	Nodes []ID `json:"nodes"`
	// Run, unless zero, is the run of its node that the queue does not outlive.
	Run ID `json:"run,omitempty"`
	// Owner, unless zero, is the session that has the queue to itself.
	Owner ID `json:"owner,omitempty"`
}

func (q *Queue) identity() (string, []*string) { return "queue", []*string{&q.VHost, &q.Name} }

// Tombstone is the only warrant to remove a queue's data: a queue may be absent
// from a view just because that is stale. The node deletes it when it is done.
type Tombstone struct {
	// Key is made of the two ids: see [NewTombstone].
	Key   string `json:"-"`
	Node  ID     `json:"node"`
	Queue ID     `json:"queue"`
}

// NewTombstone returns the tombstone of a queue's data on one node.
func NewTombstone(node, queue ID) *Tombstone {
	return &Tombstone{Key: node.String() + "-" + queue.String(), Node: node, Queue: queue}
}

func (t *Tombstone) identity() (string, []*string) { return "tombstone", []*string{&t.Key} }
