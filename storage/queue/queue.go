// Package queue defines the Queue: the seam between front ends and every type
// of queue. The package is not offered to other programs.
package queue

import (
	"errors"

	"github.com/warrenmq/warren/protocol/field"
	"github.com/warrenmq/warren/storage/codec"
	"github.com/warrenmq/warren/storage/message"
)

var (
	// ErrGone is the answer of a queue that was deleted, or has asked to be. Whoever
	// hears it finishes the deletion, so a queue that is merely closed must never give it.
	ErrGone = errors.New("the queue is gone")

	// ErrExclusive refuses a consumer because one of two wants the queue to itself.
	ErrExclusive = errors.New("the queue is in exclusive use")

	// ErrUnavailable is the answer of a queue whose node is down, or that has no leader.
	ErrUnavailable = errors.New("the queue cannot be reached")
)

// Queue is a queue of any type. Its methods are safe for concurrent use.
//
// A queue calls back, into a [Receiver] or a done function, from any goroutine
// and perhaps from within the caller's own call, with its lock held. So a
// callback neither blocks nor calls a queue, and no caller holds a lock that
// its callbacks take.
type Queue interface {
	// Publish adds the batch at the tail, and calls done once with the positions,
	// in ascending order, of the messages that the queue refuses. It answers for
	// the others from then on: persistent ones in a durable queue are synced.
	Publish(batch message.Batch, done func(refused []int))

	// Subscribe adds a consumer, which gets nothing until it grants credit.
	Subscribe(options SubscribeOptions, receiver Receiver) (Subscription, error)

	// Get takes the first ready message, or returns nil if there is none.
	Get(autoAck bool) (*Fetched, error)

	// Purge removes for good the messages that are not with a consumer, and returns their number.
	Purge() (int, error)

	// Status counts what the queue holds. With use set it also counts as use of
	// the queue, which puts off its expiry.
	Status(use bool) (Status, error)
}

// Status is a queue's counts at one moment.
type Status struct {
	Ready, Consumers int
}

// Census is all that a queue's own node can tell of it. It counts as no use of the queue.
type Census struct {
	Status
	Unacknowledged                  int
	ReadyBytes, UnacknowledgedBytes int64
	// Oldest is when the first ready message came, in milliseconds since the Unix epoch, or zero.
	Oldest int64
	// ActiveConsumer is the tag of the single active consumer.
	ActiveConsumer string
	// Died counts by [Reason] the messages that have died since the queue was opened, with a dead-letter exchange or not.
	Died [Reasons]uint64
	// Waiting counts the messages that are delayed, or await a retry.
	Waiting int
	// DeadLetters counts the runs of dead messages that have yet to reach their targets.
	DeadLetters int
	// Duplicates counts those dropped since the queue was opened, and SeenKeys the ids that it remembers.
	Duplicates uint64
	SeenKeys   int
}

// Window is a part of a queue to look at. It ends after Count messages, or with the one that brings it to Bytes.
type Window struct{ Offset, Count, Bytes int }

// Peeked is a message that was looked at, and left in its place.
type Peeked struct {
	Delivery
	// ID is for [SubscribeOptions.Claim].
	ID uint64
	// Behind is how many messages follow it.
	Behind int
	// Due, unless zero, is when its wait ends, in milliseconds since the Unix epoch.
	Due int64
}

// The arguments with which a front end for AMQP 1.0 consumes from a stream.
const (
	// NativeArgument, if true, has messages keep their encoding, and lets credit stand in for a prefetch.
	NativeArgument = "x-amqp10"
	// FilterArgument holds encoded filter expressions, all of which a message must pass.
	FilterArgument = "x-amqp10-filter"
)

// Fetched is the result of a Get.
type Fetched struct {
	Delivery
	// Remaining is how many messages are still ready.
	Remaining int
	// Subscription settles this one delivery.
	Subscription Subscription
}

// SubscribeOptions describes a consumer.
type SubscribeOptions struct {
	// Tag is the client's name for the consumer.
	Tag string
	// AutoAck makes each delivery settled as it is made.
	AutoAck   bool
	Exclusive bool
	// Priority ranks consumers: one gets a message only if no higher one can.
	Priority int64
	// Prefetch, unless zero, is the most deliveries that may be unsettled at once.
	Prefetch int
	// Claim, unless empty, makes this no real consumer. At its first grant it gets just those of
	// these messages that are ready, whatever its credit. What it returns is as if never delivered.
	Claim []uint64
}

// Append appends the options in the form that is stored and sent.
func (o SubscribeOptions) Append(b []byte) []byte {
	b = codec.AppendList(codec.AppendBytes(b, []byte(o.Tag)), o.Claim)
	return codec.AppendSigned(codec.Append(b, codec.Flag(o.AutoAck), codec.Flag(o.Exclusive), uint64(o.Prefetch)), o.Priority)
}

// ReadSubscribeOptions reads what [SubscribeOptions.Append] wrote.
func ReadSubscribeOptions(r *codec.Reader) SubscribeOptions {
	return SubscribeOptions{
		Tag: string(r.Bytes()), Claim: r.List(), AutoAck: r.Flag(), Exclusive: r.Flag(), Prefetch: int(r.Number()), Priority: r.Signed(),
	}
}

// Subscription is a consumer's hold on a queue. It ends when it is closed, or
// once it is cancelled and all its deliveries are settled; further calls do nothing.
type Subscription interface {
	// Grant adds to the consumer's credit.
	Grant(credit Credit)

	// Settle ends deliveries, given by number. Numbers that are not unsettled are passed over.
	Settle(outcome Outcome, numbers []Span)

	// Cancel stops deliveries: none follows its return. Earlier ones can still be settled.
	Cancel()

	// Close cancels the consumer and requeues what it has not settled.
	Close()
}

// Annotator is a [Subscription] that may be able to add headers to unsettled
// deliveries, for when they come again or die. Only a quorum queue keeps them.
type Annotator interface {
	Annotate(numbers Span, headers field.Table)
}

// Credit lets a queue deliver. A delivery needs some of both kinds, and takes one
// message and its [Delivery.Cost] in bytes, which may overdraw them.
type Credit struct {
	// Messages may be negative, to take credit back. Deliveries on their way still come.
	Messages, Bytes int64
	// Drain has the queue deliver what it can now, and then hand back the rest of
	// the message credit through [Receiver.Drained].
	Drain bool
	// Wait has Grant return only after the first deliveries that the credit brings at once, if it brings any.
	Wait bool
}

// Unlimited is more message credit than a consumer can use.
const Unlimited = 1 << 60

// Halt is the grant that ends a consumer's deliveries for good, and leaves it subscribed.
func Halt() Credit { return Credit{Bytes: -Unlimited} }

// Outcome is how a delivery ends.
type Outcome uint8

// The outcomes.
const (
	Acknowledge Outcome = iota // remove the message
	Requeue                    // return it to its place
	Reject                     // dead-letter it, or else remove it
	Fail                       // as Requeue, for a consumer that tried and failed, or was lost
	Release                    // as Requeue, for a consumer that did not try: the delivery does not count
)

// Receiver is a consumer, as a queue sees it. Its calls come one at a time.
type Receiver interface {
	// Deliver hands over messages. The slice is only lent; the bytes that the
	// messages point to never change, and may be kept.
	Deliver(deliveries []Delivery)

	// Starved says that messages wait, and only message credit is lacking. It is
	// not said again until more has been granted.
	Starved()

	// Drained answers a [Credit.Drain].
	Drained(unused int64)

	// Cancelled says that the queue has ended the subscription.
	Cancelled()
}

// Delivery is a message on its way to a consumer.
type Delivery struct {
	message.Message
	// Number counts the subscription's deliveries, from 1.
	Number uint64
	// Cost is the byte credit that the delivery took.
	Cost int64
	// Redelivered is set if the queue may have delivered the message before.
	Redelivered bool
}

// Span is the numbers from First to Last, both included.
type Span struct {
	First, Last uint64
}

// Len returns how many numbers the span holds.
func (s Span) Len() int { return int(s.Last - s.First + 1) }

// AppendNumber adds a number to a list of spans, in the last one if it follows on.
func AppendNumber(spans []Span, number uint64) []Span {
	if last := len(spans) - 1; last >= 0 && spans[last].Last+1 == number {
		spans[last].Last = number
		return spans
	}
	return append(spans, Span{number, number})
}
