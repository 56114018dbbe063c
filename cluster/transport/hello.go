package transport

import (
	"encoding/json"
	"errors"
	"fmt"
)

// protocolVersion changes when nodes of two versions can no longer work together.
const protocolVersion = 1

// hello is the first frame of every stream.
type hello struct {
	Version int    `json:"version"`
	Cluster uint64 `json:"cluster"`
	From    uint64 `json:"from"`
	To      uint64 `json:"to"`
	Address string `json:"address"`

	Link    uint64 `json:"link,omitempty"`
	Lane    Lane   `json:"lane,omitempty"`
	Service string `json:"service,omitempty"`
}

// errNotYet refuses a node for a reason that passes as news spreads.
var errNotYet = errors.New("the two nodes do not know each other yet")

// introduce fills in who is speaking.
func (t *Transport) introduce(h hello) []byte {
	h.Version, h.Cluster, h.From, h.Address = protocolVersion, t.cluster.Load(), t.options.Node, t.options.Address
	frame, _ := json.Marshal(h) // cannot fail
	return frame
}

func (t *Transport) readHello(r *reader) (h hello, err error) {
	frame, err := r.next()
	if err == nil {
		err = json.Unmarshal(frame, &h)
	}
	if err == nil && h.Version != protocolVersion {
		err = t.refuse(h, fmt.Errorf("one node speaks version %d of the protocol between nodes, and the other version %d", h.Version, protocolVersion))
	}
	return h, err
}

// recognize returns the peer that sent the hello, if it was meant for this node.
func (t *Transport) recognize(h hello) (*peer, error) {
	cluster, p := t.cluster.Load(), (*t.peers.Load())[h.From]
	switch {
	case cluster != 0 && h.Cluster != cluster:
		return nil, t.refuse(h, errors.New("the two nodes hold the data of different clusters"))
	case h.To != t.options.Node, p == nil:
		return nil, errNotYet
	}
	return p, nil
}

func (t *Transport) refuse(h hello, reason error) error {
	t.notices.Warn("refused a node", "peer", h.Address, "reason", reason)
	return reason
}
