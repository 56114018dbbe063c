package transport

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzFramesDoNotDependOnWhereInputIsCut(f *testing.F) {
	f.Add([]byte{0, 0, 0, 2, 'h', 'i', 0, 0, 0, 0, 0xff, 0, 0, 0}, uint(3))
	f.Fuzz(func(t *testing.T, input []byte, cut uint) {
		var whole, parts reader
		cut %= uint(len(input) + 1)
		err := parts.feed(input[:cut])
		if err == nil {
			err = parts.feed(input[cut:])
		}
		require.Equal(t, whole.feed(input), err)
		require.Equal(t, whole.whole, parts.whole)
	})
}
