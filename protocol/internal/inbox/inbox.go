// Package inbox is a connection's read buffer.
package inbox

import (
	"io"
	"sync"
	"time"
)

// IdleDelay is how long a silent connection keeps a large read buffer.
const IdleDelay = time.Second

// sizes are the sizes of read buffers. The last is only for a frame that needs it.
var (
	sizes = [...]int{1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 2 << 20}
	pools [len(sizes)]sync.Pool
)

// Inbox holds what has been read and not yet handled. Its size follows the
// bytes that really arrive, never a length that a frame claims.
type Inbox struct {
	buffer     *[]byte
	class      int
	start, end int
	lastRead   int
}

// Unread lends what has not been skipped, until the next Fill or Shrink.
func (in *Inbox) Unread() []byte {
	if in.buffer == nil {
		return nil
	}
	return (*in.buffer)[in.start:in.end]
}

// LastRead returns how many bytes the last Fill brought.
func (in *Inbox) LastRead() int { return in.lastRead }

// Skip passes over bytes that have been handled.
func (in *Inbox) Skip(n int) { in.start += n }

// Fill reads once.
func (in *Inbox) Fill(r io.Reader) error {
	size, class := sizes[in.class], in.class
	switch {
	case in.end-in.start == size, in.end == size && class < len(sizes)-2:
		class++
	case class > 0 && in.end-in.start+in.lastRead < size/32:
		class--
	}
	in.resize(class)
	n, err := r.Read((*in.buffer)[in.end:])
	in.end, in.lastRead = in.end+n, n
	if n > 0 {
		return nil
	}
	return err
}

// Oversized reports whether Shrink would free memory.
func (in *Inbox) Oversized() bool { return in.class > 0 && in.end-in.start < sizes[in.class-1] }

// Shrink moves to the smallest buffer that will do.
func (in *Inbox) Shrink() {
	class := 0
	for sizes[class] <= in.end-in.start {
		class++
	}
	in.resize(class)
}

// resize moves the unread bytes to the front of a buffer of that class.
func (in *Inbox) resize(class int) {
	old, unread := in.buffer, in.Unread()
	if old == nil || class != in.class {
		if in.buffer, _ = pools[class].Get().(*[]byte); in.buffer == nil {
			in.buffer = new(make([]byte, sizes[class]))
		}
	}
	in.start, in.end = 0, copy(*in.buffer, unread)
	if old != nil && old != in.buffer {
		pools[in.class].Put(old)
	}
	in.class = class
}
