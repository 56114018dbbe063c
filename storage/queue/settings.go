package queue

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/warrenmq/warren/protocol/field"
)

// MaxMillis is the longest time that a setting or an expiration may give: ten years.
const MaxMillis = 10 * 365 * 24 * 60 * 60 * 1000

// None is the value of a numeric setting that is not set.
const None = -1

// Overflow is what a queue does at its length limit.
type Overflow string

// The overflow modes.
const (
	DropHead         Overflow = "drop-head"
	RejectPublish    Overflow = "reject-publish"
	RejectPublishDLX Overflow = "reject-publish-dlx"
)

// Settings is how a queue behaves. Times are in milliseconds, and numbers may be [None].
type Settings struct {
	MessageTTL, Expires, ConsumerTimeout int64
	MaxLength, MaxBytes, MaxPriority     int64
	Overflow                             Overflow
	SingleActiveConsumer, AutoDelete     bool

	// DeadLetterExchange and DeadLetterKey are nil if not set; empty is a value.
	DeadLetterExchange, DeadLetterKey *string
}

// DefaultSettings returns the settings of a queue declared with no arguments.
func DefaultSettings() Settings {
	return Settings{
		MessageTTL: None, Expires: None, ConsumerTimeout: None,
		MaxLength: None, MaxBytes: None, MaxPriority: None, Overflow: DropHead,
	}
}

// Setting is one queue argument that the broker knows.
type Setting struct {
	Argument string
	// MayDiffer is set if a queue may be declared again with another value.
	MayDiffer bool

	apply func(*Settings, field.Value) error
}

// KnownSettings lists every setting. Other arguments are stored and have no effect.
var KnownSettings = []Setting{
	{Argument: "x-expires", apply: integer(1, MaxMillis, func(s *Settings) *int64 { return &s.Expires })},
	{Argument: "x-message-ttl", apply: integer(0, MaxMillis, func(s *Settings) *int64 { return &s.MessageTTL })},
	{Argument: "x-dead-letter-exchange", apply: name(func(s *Settings) **string { return &s.DeadLetterExchange })},
	{Argument: "x-dead-letter-routing-key", apply: name(func(s *Settings) **string { return &s.DeadLetterKey })},
	{Argument: "x-max-length", apply: integer(0, math.MaxInt64, func(s *Settings) *int64 { return &s.MaxLength })},
	{Argument: "x-max-length-bytes", apply: integer(0, math.MaxInt64, func(s *Settings) *int64 { return &s.MaxBytes })},
	{Argument: "x-max-priority", apply: integer(0, 255, func(s *Settings) *int64 { return &s.MaxPriority })},
	{Argument: "x-overflow", apply: func(s *Settings, v field.Value) error {
		s.Overflow = Overflow(v.Data)
		return oneOf(DropHead, RejectPublish, RejectPublishDLX)(s, v)
	}},
	{Argument: "x-single-active-consumer", apply: func(s *Settings, v field.Value) error {
		var ok bool
		if s.SingleActiveConsumer, ok = v.Bool(); !ok {
			return wrongType(v, "a boolean")
		}
		return nil
	}},
	{Argument: "x-consumer-timeout", MayDiffer: true,
		apply: integer(0, MaxMillis, func(s *Settings) *int64 { return &s.ConsumerTimeout })},

	// Every value of these holds already: any queue pages to disk, and one node is every place.
	{Argument: "x-queue-mode", apply: oneOf("default", "lazy")},
	{Argument: "x-queue-version", apply: integer(1, 2, func(*Settings) *int64 { return new(int64) })},
	{Argument: "x-queue-leader-locator", apply: oneOf("client-local", "balanced", "random", "least-leaders")},

	{Argument: "x-dead-letter-strategy", apply: otherQueueType},
	{Argument: "x-delivery-limit", apply: otherQueueType},
	{Argument: "x-max-in-memory-length", apply: otherQueueType},
	{Argument: "x-max-in-memory-bytes", apply: otherQueueType},
	{Argument: "x-quorum-initial-group-size", apply: otherQueueType},
	{Argument: "x-max-age", apply: otherQueueType},
	{Argument: "x-stream-max-segment-size-bytes", apply: otherQueueType},
	{Argument: "x-stream-filter-size-bytes", apply: otherQueueType},
	{Argument: "x-initial-cluster-size", apply: otherQueueType},
}

// ErrOtherQueueType is the cause of an [ArgumentError] for an argument that this type of queue does not take.
var ErrOtherQueueType = errors.New("it belongs to another type of queue")

// ArgumentError says which argument is wrong, and why.
type ArgumentError struct {
	Argument string
	Cause    error
}

func (e *ArgumentError) Error() string { return e.Argument + ": " + e.Cause.Error() }

// Unwrap returns the cause.
func (e *ArgumentError) Unwrap() error { return e.Cause }

// ParseSettings reads a queue's arguments. Its errors are of type [*ArgumentError].
func ParseSettings(arguments field.Table) (Settings, error) {
	settings := DefaultSettings()
	for _, setting := range KnownSettings {
		if value := arguments.Get(setting.Argument); value.Present() {
			if err := setting.apply(&settings, value); err != nil {
				return settings, &ArgumentError{setting.Argument, err}
			}
		}
	}
	if settings.DeadLetterKey != nil && settings.DeadLetterExchange == nil {
		return settings, &ArgumentError{"x-dead-letter-routing-key", errors.New("routing_key_but_no_dlx_defined")}
	}
	return settings, nil
}

func integer(least, most int64, target func(*Settings) *int64) func(*Settings, field.Value) error {
	return func(s *Settings, v field.Value) error {
		n, ok := v.Int()
		if !ok {
			return wrongType(v, "an integer")
		}
		if n < least || n > most {
			return fmt.Errorf("want a value from %d to %d, got %d", least, most, n)
		}
		*target(s) = n
		return nil
	}
}

func name(target func(*Settings) **string) func(*Settings, field.Value) error {
	return func(s *Settings, v field.Value) error {
		text, ok := v.Text()
		if !ok {
			return wrongType(v, "a string")
		}
		if len(text) > 255 {
			return fmt.Errorf("want at most 255 bytes, got %d", len(text))
		}
		*target(s) = &text
		return nil
	}
}

func oneOf[T ~string](choices ...T) func(*Settings, field.Value) error {
	return func(_ *Settings, v field.Value) error {
		if text, ok := v.Text(); !ok || !slices.Contains(choices, T(text)) {
			return fmt.Errorf("want one of %s, got '%s'", strings.Trim(fmt.Sprint(choices), "[]"), v)
		}
		return nil
	}
}

func otherQueueType(*Settings, field.Value) error { return ErrOtherQueueType }

func wrongType(v field.Value, wanted string) error {
	return fmt.Errorf("want %s, got a value of type '%s'", wanted, v.Kind)
}
