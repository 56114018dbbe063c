// Package policy works out which policies apply to a queue or an exchange, and
// what its arguments come to under them.
package policy

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/pattern"
	"github.com/warrenmq/warren/node/internal/routing"
	"github.com/warrenmq/warren/protocol/field"
	"github.com/warrenmq/warren/storage/queue"
)

// Exchange stands where a queue's type would, for an exchange.
const Exchange queue.Type = "exchange"

// targets gives what each value of a policy's ApplyTo takes in.
var targets = map[string][]queue.Type{
	"all":            {Exchange, queue.Classic, queue.Quorum, queue.Stream},
	"exchanges":      {Exchange},
	"queues":         {queue.Classic, queue.Quorum, queue.Stream},
	"classic_queues": {queue.Classic},
	"quorum_queues":  {queue.Quorum},
	"streams":        {queue.Stream},
}

type compiled struct {
	*metadata.Policy
	pattern pattern.Pattern
}

// Set is one virtual host's policies, the highest priority first. It never changes.
type Set []compiled

// Without returns a set that lacks the policy of that class and name.
func (s Set) Without(p *metadata.Policy) Set {
	return slices.DeleteFunc(slices.Clone(s), func(c compiled) bool { return c.Class == p.Class && c.Name == p.Name })
}

// With returns a set that has the policy.
func (s Set) With(p *metadata.Policy) Set {
	names, _ := pattern.Compile(p.Pattern) // it was checked before it was stored
	next := append(s.Without(p), compiled{p, names})
	slices.SortFunc(next, func(a, b compiled) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	return next
}

// Applied is the policy of each class, if any, that applies to a queue or an exchange.
type Applied struct {
	Kind             queue.Type
	Policy, Operator *metadata.Policy
}

// Match finds the policies for a name.
func (s Set) Match(kind queue.Type, name string) Applied {
	applied := Applied{Kind: kind}
	for _, c := range s {
		place := &applied.Policy
		if c.Class == metadata.OperatorPolicy {
			place = &applied.Operator
		}
		if *place == nil && slices.Contains(targets[c.ApplyTo], kind) && c.pattern.Matches(name) {
			*place = c.Policy
		}
	}
	return applied
}

// Definition joins the two policies. Of two limits the lower holds, and otherwise the operator's value.
func (a Applied) Definition() (definition field.Table) {
	for _, p := range []*metadata.Policy{a.Policy, a.Operator} {
		if p == nil {
			continue
		}
		for key, value := range p.Definition.All() {
			if setting := queue.SettingOfPolicy(string(key)); setting != nil && setting.Limit {
				value = lower(definition.Get(string(key)), value)
			}
			definition = definition.With(string(key), value)
		}
	}
	return definition
}

// lower takes a negative limit, or an absent one, for none.
func lower(a, b field.Value) field.Value {
	first, firstSet := a.Int()
	second, _ := b.Int()
	if firstSet && first >= 0 && (second < 0 || first < second) {
		return a
	}
	return b
}

// Arguments returns the declared arguments with the policies' settings among
// them. Of two limits the lower holds, and otherwise the argument; but for a
// stream, whose retention can be changed in no other way, the policy holds.
func (a Applied) Arguments(declared field.Table) field.Table {
	definition := a.Definition()
	if a.Kind == Exchange {
		const name = routing.AlternateArgument
		if value := definition.Get(name); value.Present() && !declared.Get(name).Present() {
			return declared.With(name, value)
		}
		return declared
	}
	for key, value := range definition.All() {
		setting := queue.SettingOfPolicy(string(key))
		if setting == nil || !setting.Takes(a.Kind) {
			continue
		}
		switch given := declared.Get(setting.Argument); {
		case !given.Present(), a.Kind == queue.Stream:
			declared = declared.With(setting.Argument, value)
		case setting.Limit:
			declared = declared.With(setting.Argument, lower(given, value))
		}
	}
	if !declared.Get("x-dead-letter-exchange").Present() && declared.Get("x-dead-letter-routing-key").Present() {
		return declared.Without("x-dead-letter-routing-key")
	}
	return declared
}
