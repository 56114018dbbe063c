// Package access says who a user is, and what it may do in a virtual host.
package access

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/pattern"
)

// Right is what a user may do with a queue or an exchange.
type Right uint8

// The rights.
const (
	Configure Right = iota
	Write
	Read
)

func (r Right) String() string { return [...]string{"configure", "write", "read"}[r] }

type patterns [Read + 1]pattern.Pattern

// Grants is a user's rights in one virtual host. It never changes, and the zero Grants allows nothing.
type Grants struct {
	// Admitted says that the user may connect.
	Admitted bool
	names    patterns
	topics   map[string]patterns // by exchange
}

// Everything is the grants of the broker itself.
var Everything = &Grants{Admitted: true, names: compile("", "", ".*", ".*", ".*")}

// compile treats an empty pattern, and a faulty one, as matching no name.
func compile(user, vhost string, texts ...string) (compiled patterns) {
	variables := strings.NewReplacer("{username}", pattern.Quote(user), "{vhost}", pattern.Quote(vhost))
	for right, text := range texts {
		if text != "" {
			compiled[right], _ = pattern.Compile(variables.Replace(text))
		}
	}
	return compiled
}

// AllowsAll reports whether the user has the right to every name. If not, it still may.
func (g *Grants) AllowsAll(right Right) bool { return g.names[right].MatchesAll() }

// Allows reports whether the user has the right to a queue or exchange.
func (g *Grants) Allows(right Right, name string) bool { return g.names[right].Matches(name) }

// LimitsTopics reports whether any exchange has topic permissions for the user.
func (g *Grants) LimitsTopics() bool { return len(g.topics) > 0 }

// AllowsTopic reports whether the user may use a routing key with a topic exchange.
func (g *Grants) AllowsTopic(right Right, exchange, key string) bool {
	limits, limited := g.topics[exchange]
	return !limited || limits[right].Matches(key)
}

type holder struct{ vhost, user string }

// Table holds everyone's grants. It is safe for concurrent use, and the zero Table is empty.
type Table struct {
	version atomic.Uint64
	mutex   sync.RWMutex
	grants  map[holder]*Grants
}

// Version changes whenever any grants do.
func (t *Table) Version() uint64 { return t.version.Load() }

// Grants returns a user's grants as they are now.
func (t *Table) Grants(vhost, user string) *Grants {
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	if found := t.grants[holder{vhost, user}]; found != nil {
		return found
	}
	return new(Grants)
}

func (t *Table) change(vhost, user string, apply func(*Grants)) {
	next := *t.Grants(vhost, user)
	apply(&next)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.grants == nil {
		t.grants = make(map[holder]*Grants)
	}
	if t.grants[holder{vhost, user}] = &next; !next.Admitted && !next.LimitsTopics() {
		delete(t.grants, holder{vhost, user})
	}
	t.version.Add(1)
}

// SetPermission follows a permission that was put or, if not present, deleted.
func (t *Table) SetPermission(p *metadata.Permission, present bool) {
	t.change(p.VHost, p.User, func(g *Grants) {
		if g.Admitted, g.names = present, (patterns{}); present {
			g.names = compile(p.User, p.VHost, p.Configure, p.Write, p.Read)
		}
	})
}

// SetTopicPermission is SetPermission for a topic permission.
func (t *Table) SetTopicPermission(p *metadata.TopicPermission, present bool) {
	t.change(p.VHost, p.User, func(g *Grants) {
		topics := make(map[string]patterns)
		maps.Copy(topics, g.topics)
		if g.topics, topics[p.Exchange] = topics, compile(p.User, p.VHost, "", p.Write, p.Read); !present {
			delete(topics, p.Exchange)
		}
	})
}
