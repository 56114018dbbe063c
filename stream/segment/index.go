package segment

import (
	"encoding/binary"
	"errors"
	"sort"

	"github.com/warrenmq/warren/storage/codec"
)

const (
	// A segment's index has a place for about every so many bytes.
	indexSpacing = 64 << 10
	// A stored place is a checksum and four little-endian numbers.
	placeSize = codec.ChecksumSize + 4*8
)

// place is a boundary between records. Along the log, no field but position ever falls.
type place struct {
	// The entry at index starts at position, in its segment.
	index    uint64
	position int64
	// The chunks before it end at offset, and the last of them has that timestamp.
	offset    uint64
	timestamp int64
}

// after returns the place that follows a whole record.
func (p place) after(record []byte) place {
	h := chunkOf(record)
	return place{p.index + 1, p.position + int64(len(record)), max(p.offset, h.End()), max(p.timestamp, h.Timestamp)}
}

func (p place) append(b []byte) []byte {
	start := len(b)
	b = append(b, make([]byte, codec.ChecksumSize)...)
	for _, n := range [...]uint64{p.index, uint64(p.position), p.offset, uint64(p.timestamp)} {
		b = binary.LittleEndian.AppendUint64(b, n)
	}
	codec.Seal(b[start:], nil)
	return b
}

func readPlace(b []byte) (place, bool) {
	b, err := codec.Unseal(b[:placeSize])
	if err != nil {
		return place{}, false
	}
	number := binary.LittleEndian.Uint64
	return place{number(b), int64(number(b[8:])), number(b[16:]), int64(number(b[24:]))}, true
}

// saveIndex writes the index of the last segment, all of which is synced: its
// places, and then its end. An index that is lost, old or torn costs only a scan, so it is not synced.
func (s *series) saveIndex() error {
	last := s.last()
	b := make([]byte, 0, placeSize*(len(s.places)+1))
	for _, p := range s.places {
		b = p.append(b)
	}
	file, err := s.fs.Create(s.indexPath(last.first), writeCategory)
	if err != nil {
		return err
	}
	_, err = file.Write(last.end.append(b))
	return errors.Join(err, file.Close())
}

// loadIndex returns a segment's stored places, as far as they are whole.
func (s *series) loadIndex(first uint64) (places []place) {
	b, _ := s.readFile(s.indexPath(first))
	for ; len(b) >= placeSize; b = b[placeSize:] {
		p, whole := readPlace(b)
		if !whole {
			break
		}
		places = append(places, p)
	}
	return places
}

// searchIndex returns the last stored place that is not past, or else the segment's start.
// It reads only the places that a binary search visits, and counts a damaged one as past.
func (s *series) searchIndex(first uint64, past func(place) bool) place {
	found := place{index: first}
	file, size, err := s.open(s.indexPath(first))
	if err != nil {
		return found
	}
	defer file.Close()
	b := make([]byte, placeSize)
	sort.Search(int(size/placeSize), func(i int) bool {
		n, _ := file.ReadAt(b, int64(i)*placeSize)
		p, whole := readPlace(b)
		if n < placeSize || !whole || past(p) {
			return true
		}
		found = p
		return false
	})
	return found
}
