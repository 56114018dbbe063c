package broker

import (
	"fmt"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/field"
)

// equivalence compares a declaration with what exists, and keeps the first difference.
type equivalence struct {
	subject string
	err     error
}

func (e *equivalence) property(name string, received, current any) {
	if received != current {
		e.differ(name, fmt.Sprintf("'%v'", received), fmt.Sprintf("'%v'", current))
	}
}

func (e *equivalence) argument(name string, received, current field.Table) {
	switch r, c := received.Get(name), current.Get(name); {
	case r.Equal(c):
	case r.Kind == c.Kind:
		e.property(name, r.String(), c.String())
	default:
		e.differ(name, typed(r), typed(c))
	}
}

func typed(v field.Value) string {
	if !v.Present() {
		return "none"
	}
	return fmt.Sprintf("the value '%s' of type '%s'", v, v.Kind)
}

func (e *equivalence) differ(name, received, current string) {
	if e.err == nil {
		e.err = protocol.PreconditionFailed.Errorf(
			"inequivalent arg '%s' for %s: received %s but current is %s", name, e.subject, received, current)
	}
}
