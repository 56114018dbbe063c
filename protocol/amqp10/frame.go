package amqp10

import (
	"encoding/binary"

	"github.com/warrenmq/warren/protocol/wire10"
)

// The descriptors of performatives, and of what they hold.
const (
	codeOpen = 0x10 + iota
	codeBegin
	codeAttach
	codeFlow
	codeTransfer
	codeDisposition
	codeDetach
	codeEnd
	codeClose

	codeError                                              = 0x1d
	codeAccepted, codeRejected, codeReleased, codeModified = 0x24, 0x25, 0x26, 0x27
	codeSource, codeTarget, codeDeleteOnClose              = 0x28, 0x29, 0x2b
	codeCoordinator, codeTransactionalState                = 0x30, 0x34
	codeMechanisms, codeInit, codeOutcome                  = 0x40, 0x41, 0x44
)

var codes = map[string]uint64{
	"amqp:open:list": codeOpen, "amqp:begin:list": codeBegin, "amqp:attach:list": codeAttach, "amqp:flow:list": codeFlow,
	"amqp:transfer:list": codeTransfer, "amqp:disposition:list": codeDisposition, "amqp:detach:list": codeDetach,
	"amqp:end:list": codeEnd, "amqp:close:list": codeClose, "amqp:accepted:list": codeAccepted, "amqp:rejected:list": codeRejected,
	"amqp:released:list": codeReleased, "amqp:modified:list": codeModified, "amqp:coordinator:list": codeCoordinator,
	"amqp:transactional-state:list": codeTransactionalState, "amqp:sasl-init:list": codeInit,
}

const (
	frameHeadSize = 8
	// minFrameMax is the frame size that every peer must take.
	minFrameMax = 512

	amqpFrame, saslFrame = 0, 1
)

// fields are a composite's. Each performative's are indexed by the constants beside its handler.
type fields [14]wire10.Value

func fieldsOf(v wire10.Value) (f fields) {
	v.Fields(f[:])
	return f
}

func (f *fields) present(i int) bool { return f[i].Kind() != wire10.Null }
func (f *fields) text(i int) string  { return string(f[i].Text()) }

func (f *fields) flag(i int) bool {
	set, _ := f[i].Bool()
	return set
}

func (f *fields) number(i int, otherwise uint32) uint32 {
	if n, given := f[i].Unsigned(); given {
		return uint32(n)
	}
	return otherwise
}

// frame is good until the next read. One that only keeps the connection alive has no code.
type frame struct {
	fields
	kind    byte
	channel uint16
	code    uint64
	payload []byte
}

// cut returns the size of the frame at the start of b, or zero if that is not whole.
func (f *frame) cut(b []byte, frameMax int) (int, error) {
	if len(b) < frameHeadSize {
		return 0, nil
	}
	size, bodyAt := int(binary.BigEndian.Uint32(b)), 4*int(b[4])
	switch {
	case size > frameMax:
		return 0, framingError.errorf("frame size (%d bytes) > maximum frame size (%d bytes)", size, frameMax)
	case bodyAt < frameHeadSize || bodyAt > size:
		return 0, framingError.errorf("a frame of %d bytes says that its body starts at byte %d", size, bodyAt)
	case len(b) < size:
		return 0, nil
	}
	if f.kind, f.channel, f.code = b[5], binary.BigEndian.Uint16(b[6:]), 0; bodyAt == size {
		return size, nil
	}
	performative, payload, err := wire10.Cut(b[bodyAt:size])
	if err == nil {
		err = performative.Validate()
	}
	if err != nil {
		return 0, decodeError.errorf("cannot decode a frame: %s", err)
	}
	if f.code, f.payload = performative.Code(codes), payload; f.code == 0 || performative.Kind() != wire10.List {
		return 0, decodeError.errorf("a frame holds no performative")
	}
	performative.Fields(f.fields[:])
	return size, nil
}

// beginFrame leaves the frame's size for endFrame.
func beginFrame(b []byte, kind byte, channel uint16) []byte {
	return binary.BigEndian.AppendUint16(append(b, 0, 0, 0, 0, frameHeadSize/4, kind), channel)
}

func endFrame(b []byte, start int) []byte {
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start))
	return b
}

// namedValues is a map whose keys are all symbols, or all strings, as its kind says.
type namedValues struct {
	kind  wire10.Kind
	pairs []byte
	count int
}

func (m namedValues) with(name string, value []byte) namedValues {
	return namedValues{m.kind, append(wire10.AppendBytes(m.pairs, m.kind, name), value...), m.count + 2}
}

func (m namedValues) withText(name, text string) namedValues {
	return m.with(name, wire10.AppendBytes(nil, wire10.String, text))
}

func (m namedValues) withFlag(name string, set bool) namedValues {
	return m.with(name, wire10.AppendBool(nil, set))
}

func (m namedValues) encode() []byte {
	b, compound := wire10.Begin(nil, wire10.Map)
	return compound.End(append(b, m.pairs...), m.count)
}
