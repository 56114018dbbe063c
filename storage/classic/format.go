package classic

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/warrenmq/warren/storage/queue"
	"github.com/warrenmq/warren/storage/statemachine"
)

// All that a queue stores starts with a CRC-32C of the rest. Fixed-size numbers
// are little-endian.
//
//	batch entry   checksum, first id (8 bytes), time enqueued (8 bytes), the batch
//	exit entry    checksum, exit list
//	exit list     count, then for each: first id, length, reason; all varints
const (
	checksumSize  = 4
	batchHeadSize = checksumSize + 16
)

var (
	errDamaged = errors.New("the stored data is damaged: its checksum does not match")
	errMissing = errors.New("the stored data is damaged: a batch is missing")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// seal fills in the checksum for which head has left room.
func seal(head, body []byte) []byte {
	sum := crc32.Update(crc32.Checksum(head[checksumSize:], castagnoli), castagnoli, body)
	binary.LittleEndian.PutUint32(head, sum)
	return head
}

func unseal(data []byte) ([]byte, error) {
	if len(data) <= checksumSize || binary.LittleEndian.Uint32(data) != crc32.Checksum(data[checksumSize:], castagnoli) {
		return nil, errDamaged
	}
	return data[checksumSize:], nil
}

func encodeBatchHead(first uint64, r residentBatch) []byte {
	head := binary.LittleEndian.AppendUint64(make([]byte, checksumSize, batchHeadSize), first)
	return seal(binary.LittleEndian.AppendUint64(head, uint64(r.enqueued)), r.batch)
}

// decodeBatch returns a batch that aliases data.
func decodeBatch(data []byte) (first uint64, r residentBatch, err error) {
	if data, err = unseal(data); err != nil {
		return 0, r, err
	}
	r = residentBatch{data[16:], statemachine.Time(binary.LittleEndian.Uint64(data[8:]))}
	return binary.LittleEndian.Uint64(data), r, nil
}

func encodeExits(exits []statemachine.Exit) []byte {
	return seal(appendExits(make([]byte, checksumSize, 32), exits), nil)
}

func appendExits(b []byte, exits []statemachine.Exit) []byte {
	b = appendNumbers(b, uint64(len(exits)))
	for _, exit := range exits {
		b = appendNumbers(b, exit.First, uint64(exit.Len()), uint64(exit.Reason))
	}
	return b
}

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

// decoder reads data whose checksum has been verified.
type decoder []byte

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(*d)
	*d = (*d)[size:]
	return n
}

func (d *decoder) difference() int64 {
	n, size := binary.Varint(*d)
	*d = (*d)[size:]
	return n
}

func (d *decoder) appendExits(exits []statemachine.Exit) []statemachine.Exit {
	for range d.number() {
		first, length, reason := d.number(), d.number(), d.number()
		exits = statemachine.AppendExit(exits,
			statemachine.Exit{Span: queue.Span{First: first, Last: first + length - 1}, Reason: queue.Reason(reason)})
	}
	return exits
}
