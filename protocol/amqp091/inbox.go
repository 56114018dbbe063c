package amqp091

import (
	"io"
	"sync"
	"time"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/wire091"
)

// idleDelay is how long a silent connection keeps a large read buffer.
const idleDelay = time.Second

// inboxSizes are the sizes of read buffers. The last is only for a frame that needs it.
var (
	inboxSizes = [...]int{1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 2 << 20}
	inboxPools [len(inboxSizes)]sync.Pool
)

// inbox holds what has been read and not yet handled. Its size follows the
// bytes that really arrive, never a length that a frame claims.
type inbox struct {
	buffer     *[]byte
	class      int
	start, end int
	lastRead   int
}

func (in *inbox) unread() []byte {
	if in.buffer == nil {
		return nil
	}
	return (*in.buffer)[in.start:in.end]
}

func (in *inbox) skip(n int) { in.start += n }

// next cuts the next frame, if it is whole. The frame is good until fill is called.
func (in *inbox) next(frame *wire091.Frame, frameMax int) (bool, error) {
	// Like RabbitMQ, this forgives clients that leave the framing out of frame_max.
	n, err := frame.Cut(in.unread(), frameMax)
	if err != nil {
		return false, protocol.FrameError.Errorf("%s", err)
	}
	in.skip(n)
	return n > 0, nil
}

// fill reads once.
func (in *inbox) fill(r io.Reader) error {
	size, class := inboxSizes[in.class], in.class
	switch {
	case in.end-in.start == size, in.end == size && class < len(inboxSizes)-2:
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

// oversized reports whether shrink would free memory.
func (in *inbox) oversized() bool { return in.class > 0 && in.end-in.start < inboxSizes[in.class-1] }

func (in *inbox) shrink() {
	class := 0
	for inboxSizes[class] <= in.end-in.start {
		class++
	}
	in.resize(class)
}

// resize moves the unread bytes to the front of a buffer of that class.
func (in *inbox) resize(class int) {
	old, unread := in.buffer, in.unread()
	if old == nil || class != in.class {
		if in.buffer, _ = inboxPools[class].Get().(*[]byte); in.buffer == nil {
			in.buffer = new(make([]byte, inboxSizes[class]))
		}
	}
	in.start, in.end = 0, copy(*in.buffer, unread)
	if old != nil && old != in.buffer {
		inboxPools[in.class].Put(old)
	}
	in.class = class
}
