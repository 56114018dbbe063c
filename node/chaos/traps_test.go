//go:build chaos && linux

package chaos

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/warrenmq/warren/node/chaos/probe"
)

// trap is a function at whose start, and then at whose end, a node loses its power.
type trap struct {
	pkg, function string
	// provoke leads some node to the function, if the load alone does not. It returns what ends that.
	provoke func(*load) (stop func())
}

const brokerPackage = "node/internal/broker"

var traps = map[string][]trap{
	"snapshots": {
		{"raftlog", "journal.checkpoint", nil},
		{"storage/classic", "Queue.checkpoint", nil},
		{"raftlog", "Group.servePull", renewReplica("quorum")},
		{"raftlog", "Group.takePiece", renewReplica("stream")},
		{"raftlog", "Group.install", renewReplica("quorum-ordered")},
		{"stream/segment", "Log.Install", renewReplica("stream-trimmed")},
	},
	"compaction and retention": {
		{"raftlog", "journal.compact", nil},
		{"storage/pebbleengine", "reclaimer.reclaim", nil},
		{"storage/segmentengine", "engine.retireDead", nil},
		{"storage/segmentengine", "engine.roll", nil},
		{"stream/segment", "series.roll", nil},
		{"stream/segment", "series.release", nil},
	},
	"recovery": {
		{"storage/segmentengine", "engine.replay", restart},
		{"storage/classic", "Queue.recover", restart},
		{"raftlog", "journal.recover", restart},
		{"stream/segment", "Log.recover", restart},
	},
	"declares, deletes and dead letters": {
		{brokerPackage, "Broker.serve", nil},
		{brokerPackage, "Broker.erase", nil},
		{brokerPackage, "servedQueue.forward", nil},
	},
	"membership": {
		{"raftlog", "Group.applyMemberChange", renewReplica("quorum")},
		{"cluster/placement", "Settle", renewReplica("stream")},
		{"cluster", "Cluster.admit", renewNode},
		{"cluster/metadata", "Store.PromoteReplica", renewNode},
	},
}

func (t trap) places() []string {
	return []string{"entering " + t.pkg + " " + t.function, "leaving " + t.pkg + " " + t.function}
}

func (t trap) patch() patch {
	return onEntry(t.pkg, t.function, fmt.Sprintf("probe.At(%q); defer probe.At(%q)", t.places()[0], t.places()[1]))
}

func renewReplica(queue string) func(*load) func() {
	return func(l *load) func() {
		l.insist(0, "grow", l.name(2), "all", "--queue-pattern", "^"+queue+"$")
		return l.moveReplicaMeanwhile(queue, 2, 0)
	}
}

func restart(l *load) func() {
	l.cutPower(1)
	l.start(1)
	return func() {}
}

func renewNode(l *load) func() {
	require.True(l.t, l.forgetLast())
	l.start(l.size - 1)
	return func() {}
}

// spring sets a trap on every node, and cuts the power of those that it catches.
func (l *load) spring(place string, provoke func(*load) func()) {
	l.t.Helper()
	l.giveOrders(probe.Orders{Trap: place}, l.all()...)
	if provoke != nil {
		defer provoke(l)()
	}
	caught := func() []int {
		return slices.DeleteFunc(l.all(), func(node int) bool { return !strings.Contains(l.nodes[node].Log(), probe.Trapped) })
	}
	require.True(l.t, within(patience, func() bool { return len(caught()) > 0 }), "no node came to %s", place)
	l.giveOrders(probe.Orders{}, l.all()...)
	require.True(l.t, within(patience, func() bool {
		return !slices.ContainsFunc(l.all(), func(node int) bool { return !l.obeys(node) && !slices.Contains(caught(), node) })
	}))
	victims := caught()
	l.note("%s: nodes %v", place, victims)
	l.cutPower(victims...)
	l.mend()
}

func TestPowerCutsAtAwkwardMoments(t *testing.T) {
	t.Parallel()
	for name, group := range traps {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onEachEngine(t, instrumented, func(l *load) {
				for _, trap := range group {
					if strings.HasSuffix(trap.pkg, "engine") && trap.pkg != "storage/"+l.engine+"engine" {
						continue
					}
					for _, place := range trap.places() {
						l.spring(place, trap.provoke)
						l.recover()
					}
				}
			})
		})
	}
}

// replyPatch is a trap for a leader that is about to tell another node of a command that it has committed.
var replyPatch = onEntry("raftlog/session", "Table.reply", `for _, e := range s.outbox[l.sent-s.heard:] {
	if e.Kind == remote.Result && l.node != t.board.Node() { probe.AtKind("reply of", t.queue) } }`)

func TestLeaderDiesBetweenCommitAndReply(t *testing.T) {
	t.Parallel()
	l := startLoad(startCluster(t, setup{3, engineFor(*firstSeed), instrumented}), *firstSeed)
	for range max(*stepCount/4, 1) {
		for _, kind := range []string{"*quorum.commands", "*stream.commands"} {
			l.spring("reply of "+kind, nil)
			l.recover()
		}
	}
	l.finish()
}
