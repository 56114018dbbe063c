package transport

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFrameOneByteTooLargeIsRefusedOnItsLength(t *testing.T) {
	require.ErrorIs(t, new(reader).feed(binary.BigEndian.AppendUint32(nil, MaxFrame+1)), errTooLarge)
}
