package gossip

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/hashicorp/memberlist"
)

// delegate takes memberlist's calls, which come under its lock.
type delegate struct{ pool *Pool }

func (d delegate) NodeMeta(int) []byte {
	d.pool.mutex.Lock()
	defer d.pool.mutex.Unlock()
	return d.pool.own.encode()
}

func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}

var errForeign = errors.New("the two nodes hold the data of different clusters")

// NotifyAlive keeps the nodes of other clusters out.
func (d delegate) NotifyAlive(node *memberlist.Node) error {
	var card Card
	if err := json.Unmarshal(node.Meta, &card); err != nil {
		return err
	}
	d.pool.mutex.Lock()
	defer d.pool.mutex.Unlock()
	if !d.pool.isForeign(card) {
		return nil
	}
	d.pool.foreign = card.Name
	d.pool.notices.Warn("refused a node", "node", card.Name, "peer", card.Address, "reason", errForeign)
	return errForeign
}

func (d delegate) NotifyJoin(node *memberlist.Node) { d.NotifyUpdate(node) }

func (d delegate) NotifyUpdate(node *memberlist.Node) {
	var card Card
	_ = json.Unmarshal(node.Meta, &card) // NotifyAlive has passed it
	d.pool.mutex.Lock()
	defer d.pool.mutex.Unlock()
	d.pool.cards[node.Name] = card
	d.pool.options.Changed()
}

func (d delegate) NotifyLeave(node *memberlist.Node) {
	d.pool.mutex.Lock()
	defer d.pool.mutex.Unlock()
	delete(d.pool.cards, node.Name)
	d.pool.options.Changed()
}

const wrongSecretReason = "the two nodes have different secrets: give every node the same --secret-file"

var (
	wrongSecret = regexp.MustCompile(`(?i)no installed keys could decrypt`)
	sender      = regexp.MustCompile(`from=(\S+):\d+`)
)

// logWriter takes memberlist's log, in which only a wrong secret is news to an operator.
type logWriter struct{ pool *Pool }

func (w logWriter) Write(line []byte) (int, error) {
	if from := sender.FindSubmatch(line); from != nil && wrongSecret.Match(line) {
		w.pool.notices.Warn("refused a node", "peer", string(from[1]), "reason", wrongSecretReason)
	} else {
		w.pool.options.Logger.Debug(strings.TrimSpace(string(line)), "component", "gossip")
	}
	return len(line), nil
}
