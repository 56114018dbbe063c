package broker

import (
	"errors"
	"strings"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/storage/queue"
)

const (
	typeArgument = "x-queue-type"
	classicType  = "classic"
)

func (s *session) DeclareQueue(declared protocol.Queue) (string, queue.Status, error) {
	if strings.HasPrefix(declared.Name, protocol.ReplyQueue) {
		status, err := s.CheckQueue(declared.Name)
		return declared.Name, status, err
	}
	record := s.newRecord(declared)
	var status queue.Status
	for {
		found, err := s.tryQueue(record.Name, func(q *servedQueue) (err error) {
			if err = s.checkEquivalent(record, q); err == nil {
				status, err = q.Status(true)
			}
			return err
		})
		if found || err != nil {
			return record.Name, status, err
		}
		if declared.Name != "" {
			if err := checkUnreserved("queue", declared.Name); err != nil {
				return "", status, err
			}
		}
		if created, err := s.createQueue(record); created || err != nil {
			return record.Name, status, err
		}
	}
}

func (s *session) newRecord(declared protocol.Queue) *metadata.Queue {
	record := &metadata.Queue{
		VHost: s.vhost.name, Name: declared.Name, ID: metadata.NewID(), Type: classicType,
		Durable: declared.Durable && !declared.Exclusive, AutoDelete: declared.AutoDelete, Arguments: declared.Arguments,
		Nodes: []metadata.ID{s.broker.Node},
	}
	if record.Name == "" {
		record.Name = protocol.GenerateName("amq.gen-")
	}
	if given := declared.Arguments.Get(typeArgument); given.Present() {
		record.Type = given.String()
	}
	if !record.Durable {
		record.Run = s.broker.run
	}
	if declared.Exclusive {
		record.Owner = s.id
	}
	return record
}

// createQueue returns false if another queue has taken the name.
func (s *session) createQueue(record *metadata.Queue) (created bool, err error) {
	if err := s.checkArguments(record); err != nil {
		return false, err
	}
	if record.Owner != 0 {
		// Noted first: a change that seems to have failed may yet take effect.
		if s.owned == nil {
			s.owned = make(map[string]*metadata.Queue)
		}
		s.owned[record.Name] = record
	}
	err = s.broker.Metadata.Update(func(c *metadata.Change) error {
		if created = metadata.Get(c.View, record) == nil; created {
			c.Put(record)
		}
		return nil
	})
	return created, err
}

func (s *session) checkArguments(record *metadata.Queue) error {
	subject := s.vhost.describe("queue", record.Name)
	if record.Type != classicType {
		return protocol.PreconditionFailed.Errorf(
			"invalid arg '%s' for %s: unsupported queue type '%s'", typeArgument, subject, record.Type)
	}
	if err := checkExchangeArgument(subject, record.Arguments, "x-dead-letter-exchange"); err != nil {
		return err
	}
	_, err := queue.ParseSettings(queue.Classic, record.Arguments)
	switch invalid, ok := errors.AsType[*queue.ArgumentError](err); {
	case !ok:
		return err
	case errors.Is(invalid.Cause, queue.ErrOtherQueueType):
		return protocol.PreconditionFailed.Errorf(
			"invalid arg '%s' for %s of queue type rabbit_%s_queue", invalid.Argument, subject, record.Type)
	default:
		return protocol.PreconditionFailed.Errorf("invalid arg '%s' for %s: %s", invalid.Argument, subject, invalid.Cause)
	}
}

func (s *session) checkEquivalent(declared *metadata.Queue, q *servedQueue) error {
	current := q.record
	if declared.Owner != current.Owner {
		return s.locked(current)
	}
	same := equivalence{subject: q.String()}
	same.property("durable", declared.Durable, current.Durable)
	same.property("auto_delete", declared.AutoDelete, current.AutoDelete)
	same.property(typeArgument, declared.Type, current.Type)
	for _, setting := range queue.KnownSettings {
		if !setting.MayDiffer {
			same.argument(setting.Argument, declared.Arguments, current.Arguments)
		}
	}
	return same.err
}
