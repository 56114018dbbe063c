// Package pattern matches names against operators' regular expressions, which
// are written for PCRE and may look ahead.
package pattern

import (
	"fmt"
	"time"

	"github.com/dlclark/regexp2"
)

const (
	// MaxLength is the length of the longest pattern.
	MaxLength = 64 << 10
	// matchTimeout ends a match that backtracks without end. It then counts as none.
	matchTimeout = 250 * time.Millisecond
)

// Pattern is an unanchored expression. The zero Pattern matches nothing.
type Pattern struct {
	all        bool
	expression *regexp2.Regexp
}

// Compile returns the zero Pattern with its error.
func Compile(text string) (Pattern, error) {
	if text == "" || text == ".*" || text == "^.*" {
		return Pattern{all: true}, nil
	}
	if len(text) > MaxLength {
		return Pattern{}, fmt.Errorf("the pattern is longer than %d bytes", MaxLength)
	}
	expression, err := regexp2.Compile(text, regexp2.RE2)
	if err != nil {
		return Pattern{}, err
	}
	expression.MatchTimeout = matchTimeout
	return Pattern{expression: expression}, nil
}

// Quote returns a pattern that matches the text as it is.
func Quote(text string) string { return regexp2.Escape(text) }

// MatchesAll reports whether the pattern is one of the plain ways to match every name.
func (p Pattern) MatchesAll() bool { return p.all }

// Matches reports whether the pattern is found in the name.
func (p Pattern) Matches(name string) bool {
	if p.expression == nil {
		return p.all
	}
	found, _ := p.expression.MatchString(name) // fails only by timing out
	return found
}
