package wire10

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// The headers with which each layer of a connection starts.
const (
	SASLHeader = "AMQP\x03\x01\x00\x00"
	AMQPHeader = "AMQP\x00\x01\x00\x00"
)

// The descriptors of performatives, and of what they hold.
const (
	OpenCode = 0x10 + iota
	BeginCode
	AttachCode
	FlowCode
	TransferCode
	DispositionCode
	DetachCode
	EndCode
	CloseCode

	ErrorCode              = 0x1d
	AcceptedCode           = 0x24
	RejectedCode           = 0x25
	ReleasedCode           = 0x26
	ModifiedCode           = 0x27
	SourceCode             = 0x28
	TargetCode             = 0x29
	DeleteOnCloseCode      = 0x2b
	CoordinatorCode        = 0x30
	TransactionalStateCode = 0x34
	MechanismsCode         = 0x40
	InitCode               = 0x41
	OutcomeCode            = 0x44
)

var codes = map[string]uint64{
	"amqp:open:list": OpenCode, "amqp:begin:list": BeginCode, "amqp:attach:list": AttachCode, "amqp:flow:list": FlowCode,
	"amqp:transfer:list": TransferCode, "amqp:disposition:list": DispositionCode, "amqp:detach:list": DetachCode,
	"amqp:end:list": EndCode, "amqp:close:list": CloseCode, "amqp:accepted:list": AcceptedCode, "amqp:rejected:list": RejectedCode,
	"amqp:released:list": ReleasedCode, "amqp:modified:list": ModifiedCode, "amqp:coordinator:list": CoordinatorCode,
	"amqp:transactional-state:list": TransactionalStateCode, "amqp:sasl-init:list": InitCode,
}

// Code returns the number of a described value's descriptor, which may be given as a symbol.
func (v Value) Code() uint64 { return v.CodeAmong(codes) }

// CodeAmong is Code for descriptors that the core specification does not have.
func (v Value) CodeAmong(codes map[string]uint64) uint64 {
	if d := v.descriptor; len(d) == 2 && d[0] == codeUlong8 {
		return uint64(d[1])
	}
	descriptor := v.Descriptor()
	if code, numeric := descriptor.Unsigned(); numeric {
		return code
	}
	return codes[string(descriptor.Text())]
}

// The fields of each performative, as far as they are used.
const (
	InitMechanism = 0
	InitResponse  = 1

	OpenContainer   = 0
	OpenHostname    = 1
	OpenFrameMax    = 2
	OpenIdleTimeout = 4
	OpenProperties  = 9

	BeginNextOutgoing   = 1
	BeginIncomingWindow = 2

	AttachName           = 0
	AttachHandle         = 1
	AttachRole           = 2
	AttachSendMode       = 3
	AttachSource         = 5
	AttachTarget         = 6
	AttachUnsettled      = 7
	AttachDeliveryCount  = 9
	AttachMaxMessageSize = 10
	AttachProperties     = 13

	FlowNextIncoming   = 0
	FlowIncomingWindow = 1
	FlowHandle         = 4
	FlowDeliveryCount  = 5
	FlowCredit         = 6
	FlowDrain          = 8
	FlowEcho           = 9

	TransferHandle  = 0
	TransferID      = 1
	TransferSettled = 4
	TransferMore    = 5
	TransferState   = 7
	TransferAborted = 9

	DispositionRole    = 0
	DispositionFirst   = 1
	DispositionLast    = 2
	DispositionSettled = 3
	DispositionState   = 4

	DetachHandle = 0
	DetachClosed = 1
	DetachError  = 2
)

// The ways in which a sender settles.
const (
	SendUnsettled = 0
	SendSettled   = 1
	SendMixed     = 2
)

// Remaining returns what is left of a window or of credit that the peer gave when its count, which may lag ours, stood at seen.
func Remaining(seen, allowance, count uint32) uint32 { return allowance - min(count-seen, allowance) }

const (
	frameHeadSize = 8
	// MinFrameMax is the frame size that every peer must take.
	MinFrameMax = 512
	// TransferOverhead is room for a frame's head and a transfer with a short tag.
	TransferOverhead = 64

	amqpFrame, saslFrame = 0, 1
)

// ErrFraming marks a fault in a frame's head, as opposed to one in what it holds.
var ErrFraming = errors.New("bad frame")

// Frame aliases the bytes that it was cut from. One that only keeps the connection alive has no code.
type Frame struct {
	Fields
	Channel uint16
	Code    uint64
	Payload []byte
}

// Cut returns the size of the frame at the start of b, or zero if that is not whole.
func (f *Frame) Cut(b []byte, frameMax int) (int, error) {
	if len(b) < frameHeadSize {
		return 0, nil
	}
	size, bodyAt := int(binary.BigEndian.Uint32(b)), 4*int(b[4])
	switch {
	case size > frameMax:
		return 0, fmt.Errorf("%w: frame size (%d bytes) > maximum frame size (%d bytes)", ErrFraming, size, frameMax)
	case bodyAt < frameHeadSize || bodyAt > size:
		return 0, fmt.Errorf("%w: it has %d bytes, and says that its body starts at byte %d", ErrFraming, size, bodyAt)
	case len(b) < size:
		return 0, nil
	}
	if f.Channel, f.Code = binary.BigEndian.Uint16(b[6:]), 0; bodyAt == size {
		return size, nil
	}
	var performative Value
	payload, err := performative.cut(b[bodyAt:size])
	if err == nil {
		clear(f.Fields[:])
		err = performative.validate(1, f.Fields[:])
	}
	if err != nil {
		return 0, fmt.Errorf("cannot decode a frame: %w", err)
	}
	if f.Code, f.Payload = performative.Code(), payload; f.Code == 0 || performative.Kind() != List {
		return 0, errors.New("a frame holds no performative")
	} else if b[5] != frameType(f.Code) {
		return 0, fmt.Errorf("%w: its type is %d, and its descriptor %#x", ErrFraming, b[5], f.Code)
	}
	return size, nil
}

func frameType(code uint64) byte {
	if code >= MechanismsCode {
		return saslFrame
	}
	return amqpFrame
}

// EmptyFrame only keeps a connection alive.
const EmptyFrame = "\x00\x00\x00\x08\x02\x00\x00\x00"

// BeginFrame starts a frame and its performative. After that has ended, and any payload has been appended, comes EndFrame.
func BeginFrame(b []byte, channel uint16, code uint64) Composite {
	return BeginComposite(binary.BigEndian.AppendUint16(append(b, 0, 0, 0, 0, frameHeadSize/4, frameType(code)), channel), code)
}

// EndFrame completes the frame that was begun at b[start].
func EndFrame(b []byte, start int) []byte {
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start))
	return b
}
