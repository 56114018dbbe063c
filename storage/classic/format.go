package classic

import (
	"encoding/binary"
	"errors"

	"github.com/warrenmq/warren/storage/codec"
	"github.com/warrenmq/warren/storage/statemachine"
)

// All that a queue stores starts with a CRC-32C of the rest. Fixed-size numbers
// are little-endian.
//
//	batch entry   checksum, first id (8 bytes), time enqueued (8 bytes), the batch
//	exit entry    checksum, exit list
const batchHeadSize = codec.ChecksumSize + 16

var errMissing = errors.New("the stored data is damaged: a batch is missing")

func encodeBatchHead(first uint64, r residentBatch) []byte {
	head := binary.LittleEndian.AppendUint64(make([]byte, codec.ChecksumSize, batchHeadSize), first)
	return codec.Seal(binary.LittleEndian.AppendUint64(head, uint64(r.enqueued)), r.batch)
}

// decodeBatch returns a batch that aliases data.
func decodeBatch(data []byte) (first uint64, r residentBatch, err error) {
	if data, err = codec.Unseal(data); err != nil {
		return 0, r, err
	}
	r = residentBatch{data[16:], statemachine.Time(binary.LittleEndian.Uint64(data[8:]))}
	return binary.LittleEndian.Uint64(data), r, nil
}

func encodeExits(exits []statemachine.Exit) []byte {
	return codec.Seal(statemachine.AppendExits(make([]byte, codec.ChecksumSize, 32), exits), nil)
}
