package classic

import (
	"encoding/binary"
	"iter"

	"github.com/warrenmq/warren/storage/statemachine"
)

// checkpoint is a queue's state at one moment. It is stored as a checksum and varints:
//
//	next id, suspect below, last index of the message log
//	the dead letters, as an exit list
//	count of batches, then for each: first id and index, as steps from the last, and length
//	references, to the end
//
// A reference is a mask of the fields that differ from the last one's, whose id
// counts as one higher, and then those differences. A mask of zero is followed
// instead by a number of references that do not differ at all. So a message
// takes from nothing to about three bytes.
type checkpoint struct {
	nextID, suspectBelow, lastIndex uint64
	dead                            []statemachine.Exit
	rest                            decoder
}

type refFields [7]int64

func fieldsOf(r *statemachine.Ref) refFields {
	return refFields{
		int64(r.BodySize), int64(r.Envelope), int64(r.ID), int64(r.Enqueued),
		int64(r.Expires), int64(r.Deliveries), int64(r.Priority),
	}
}

func (f *refFields) ref() statemachine.Ref {
	return statemachine.Ref{
		BodySize: uint32(f[0]), Envelope: uint16(f[1]), ID: uint64(f[2]), Enqueued: statemachine.Time(f[3]),
		Expires: statemachine.Time(f[4]), Deliveries: uint32(f[5]), Priority: uint8(f[6]),
	}
}

func (q *Queue) encodeCheckpoint() []byte {
	b := make([]byte, checksumSize, 64+4*q.batches.Len())
	b = appendNumbers(b, q.machine.NextID(), q.machine.SuspectBelow(), q.journal.lastIndex[messageLog])
	b = appendExits(b, q.machine.Dead())

	var durable, lastFirst, lastIndex uint64
	var batches []byte
	for first, info := range q.batches.All() {
		if info.durable {
			batches = appendNumbers(batches, first-lastFirst, info.index-lastIndex, uint64(info.count))
			durable, lastFirst, lastIndex = durable+1, first, info.index
		}
	}
	b = append(appendNumbers(b, durable), batches...)
	if durable > 0 {
		// Transient messages come along; recovery finds no batch for them.
		b = appendRefs(b, q.machine.All())
	}
	return seal(b, nil)
}

func appendRefs(b []byte, refs iter.Seq[*statemachine.Ref]) []byte {
	var last statemachine.Ref
	var alike uint64
	for ref := range refs {
		if last.ID++; *ref == last {
			alike++
			continue
		}
		if alike > 0 {
			b, alike = appendNumbers(b, 0, alike), 0
		}
		mask := len(b)
		b = append(b, 0)
		before := fieldsOf(&last)
		for i, value := range fieldsOf(ref) {
			if value != before[i] {
				b[mask] |= 1 << i
				b = binary.AppendVarint(b, value-before[i])
			}
		}
		last = *ref
	}
	return appendNumbers(b, 0, alike)
}

// decodeCheckpoint reads as far as the batches. No data is an empty queue's checkpoint.
func decodeCheckpoint(data []byte) (c checkpoint, err error) {
	if data == nil {
		return checkpoint{nextID: 1, rest: decoder{0}}, nil
	}
	if c.rest, err = unseal(data); err != nil {
		return c, err
	}
	c.nextID, c.suspectBelow, c.lastIndex = c.rest.number(), c.rest.number(), c.rest.number()
	c.dead = c.rest.appendExits(nil)
	return c, nil
}

// readContents reads the rest: first every batch, and then every reference.
func (c *checkpoint) readContents(batch func(first uint64, info batchInfo), ref func(*statemachine.Ref)) {
	d := &c.rest
	var first, index uint64
	for range d.number() {
		first, index = first+d.number(), index+d.number()
		batch(first, batchInfo{index: index, count: uint16(d.number()), durable: true})
	}
	var last statemachine.Ref
	for len(*d) > 0 {
		mask := d.number()
		if mask == 0 {
			for range d.number() {
				last.ID++
				ref(&last)
			}
			continue
		}
		last.ID++
		fields := fieldsOf(&last)
		for i := range fields {
			if mask&(1<<i) != 0 {
				fields[i] += d.difference()
			}
		}
		last = fields.ref()
		ref(&last)
	}
}
