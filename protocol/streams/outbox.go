package streams

import (
	"sync"
	"syscall"

	"github.com/warrenmq/warren/protocol/sockets"
	"github.com/warrenmq/warren/protocol/wirestream"
	"github.com/warrenmq/warren/storage/offsetlog"
)

const (
	// sendFileSize is the size from which a chunk is worth system calls of its own.
	sendFileSize = 16 << 10
	// flushSize is how much is gathered for one write, and maxPooledOutbox keeps a rare huge buffer out of the pool.
	flushSize, maxPooledOutbox = 256 << 10, 2 << 20
)

var outboxPool = sync.Pool{New: func() any { return new(outbox) }}

// outbox gathers what the writer sends. After a failed write it sends nothing more.
type outbox struct {
	socket *sockets.Socket
	bytes  []byte
	err    error
}

func newOutbox(socket *sockets.Socket) *outbox {
	o := outboxPool.Get().(*outbox)
	o.socket = socket
	return o
}

func (o *outbox) release() {
	if *o = (outbox{bytes: o.bytes[:0]}); cap(o.bytes) <= maxPooledOutbox {
		outboxPool.Put(o)
	}
}

// addChunk sends a large chunk from the page cache if the socket is plain TCP,
// and otherwise copies it. The error is that of reading the chunk.
func (o *outbox) addChunk(delivery wirestream.Delivery, version uint16, chunk *offsetlog.Chunk) (err error) {
	start := len(o.bytes)
	o.bytes = delivery.Append(o.bytes, version)
	if socket, plain := o.socket.Conn.(syscall.Conn); plain && chunk.Size >= sendFileSize && canSendFile(chunk.File) {
		o.socket.Sent.Add(uint64(len(o.bytes)) + uint64(chunk.Size))
		o.socket.NoteUnwritten(len(chunk.Buffered))
		o.bytes, o.err = o.bytes[:0], sendFile(socket, o.bytes, chunk)
		o.socket.NoteUnwritten(0)
		return nil
	}
	if o.bytes, err = chunk.AppendEntries(o.bytes); err != nil {
		o.bytes = o.bytes[:start]
	} else if len(o.bytes) >= flushSize {
		o.flush()
	}
	return err
}

func (o *outbox) flush() {
	if len(o.bytes) > 0 && o.err == nil {
		o.socket.Sent.Add(uint64(len(o.bytes)))
		o.socket.NoteUnwritten(len(o.bytes))
		_, o.err = o.socket.Conn.Write(o.bytes)
		o.socket.NoteUnwritten(0)
	}
	o.bytes = o.bytes[:0]
}
