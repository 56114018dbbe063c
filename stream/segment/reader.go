package segment

import (
	"fmt"

	"github.com/warrenmq/warren/storage/offsetlog"
	"github.com/warrenmq/warren/storage/queue"
	"github.com/warrenmq/warren/stream/chunk"
)

// maxSkipped is how many entries one call of Next passes over, so that a narrow filter does not hold up its caller.
const maxSkipped = 4096

// Bound says which chunks a reader passes over: those that end at or before the offset, and those written before the time.
type Bound struct {
	Offset uint64
	Time   int64
}

// Reader implements [offsetlog.Reader]. It holds one file open.
type Reader struct {
	log     *Log
	bound   Bound
	matcher *chunk.Matcher
	wake    func()

	// at is in the segment that starts at first. Only its index and position are kept up.
	first  uint64
	at     place
	window window
	// The window's buffer is good for entries up to trusted: later ones may have been replaced since it was read.
	trusted uint64
	chunk   offsetlog.Chunk
}

// NewReader returns a reader, whose bound may lie beyond what the log has as yet.
func (l *Log) NewReader(bound Bound, matcher *chunk.Matcher, wake func()) *Reader {
	return &Reader{log: l, bound: bound, matcher: matcher, wake: wake}
}

// Next implements [offsetlog.Reader].
func (r *Reader) Next() (*offsetlog.Chunk, error) {
	for range maxSkipped {
		visible, ready, closed := r.log.look(r)
		if closed {
			return nil, queue.ErrGone
		} else if !ready {
			return nil, nil
		}
		switch wanted, err := r.step(visible); {
		case wanted:
			r.chunk.Committed = visible.LastChunk
			return &r.chunk, nil
		case err != nil && !r.log.differs(visible): // if it does, the file may have gone for good reason
			return nil, fmt.Errorf("reading %s: %w", r.log.main.segmentPath(r.first), err)
		}
	}
	r.wake()
	return nil, nil
}

// step reads one entry, and reports whether it is a chunk to yield.
func (r *Reader) step(visible Visible) (wanted bool, err error) {
	if err := r.arrive(visible); err != nil {
		r.closeFile()
		return false, err
	}
	h, err := r.window.head(r.at)
	if err != nil {
		return false, err
	}
	end := r.at.position + h.length()
	if h.chunkSize > 0 {
		wanted, err = r.examine(end-h.chunkSize, h.chunkSize)
	}
	if err == nil {
		r.at.index, r.at.position = r.at.index+1, end
	}
	return wanted, err
}

// arrive makes the window show the next entry.
func (r *Reader) arrive(visible Visible) error {
	if r.window.file != nil && r.at.index >= visible.First && r.at.index <= r.trusted && r.at.position < r.window.limit {
		return nil
	}
	s := &r.log.main
	found, at := s.holding(r.at.index), r.at
	if r.at.index < visible.First {
		found = s.holding(visible.First)
		if found.first != 0 {
			found, at = s.seek(func(p place) bool {
				return p.index > visible.Last || p.index > visible.First && p.offset > r.bound.Offset && p.timestamp >= r.bound.Time
			})
		}
	} else if found.first == at.index {
		at.position = 0
	}
	if found.first == 0 {
		return errMissing
	}
	if found.first != r.first || r.window.file == nil {
		r.closeFile()
		file, err := s.fs.Open(s.segmentPath(found.first))
		if r.first = found.first; err != nil {
			return err
		}
		r.window.file = file
	}
	r.at, r.trusted, r.window.limit, r.window.buffer = at, visible.Last, found.end.position, r.window.buffer[:0]
	return nil
}

func (r *Reader) examine(position, size int64) (wanted bool, err error) {
	const longestStart = chunk.HeaderSize + 255
	start, err := r.window.read(position, min(size, longestStart))
	if err != nil {
		return false, err
	}
	h, err := chunk.ReadHeader(start)
	entriesAt := chunk.HeaderSize + int64(h.FilterSize)
	if err != nil || entriesAt+int64(h.Size) != size {
		return false, chunk.ErrDamaged
	}
	if h.End() <= r.bound.Offset || h.Timestamp < r.bound.Time || !r.matcher.Matches(start[chunk.HeaderSize:entriesAt]) {
		return false, nil
	}
	h.FilterSize, position = 0, position+entriesAt
	r.chunk = offsetlog.Chunk{Header: h, File: r.window.file, Position: position, Buffered: r.window.held(position, int64(h.Size))}
	return true, nil
}

func (r *Reader) closeFile() {
	if r.window.file != nil {
		_ = r.window.file.Close() // it was only read
		r.window.file = nil
	}
}

// Close implements [offsetlog.Reader].
func (r *Reader) Close() {
	r.log.forget(r)
	r.closeFile()
}
