package secret

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestWhatEditorsAddMakesNoDifference(t *testing.T) {
	keys := func(text string) [][]byte {
		s, err := New([]byte(text))
		require.NoError(t, err)
		return [][]byte{s.GossipKey, s.Authority, s.Certificate, s.Key}
	}
	const text = "two lines\nof a secret"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text + "\r\n")
	require.NoError(t, err)
	for _, saved := range []string{text + "\n", "\uFEFF" + text, "two lines\r\nof a secret\r\n", utf16} {
		require.Equal(t, keys(text), keys(saved), "%q", saved)
	}
	for i, key := range keys(text + "!") {
		require.NotEqual(t, keys(text)[i], key)
	}
}

func TestSecretOfTheWrongSizeIsRefused(t *testing.T) {
	_, err := New([]byte("fifteen bytes..\n"))
	require.ErrorContains(t, err, "needs 16 bytes or more, and this has 15")
	_, err = New([]byte(strings.Repeat("x", maxBytes+1)))
	require.ErrorContains(t, err, "at most 64 KiB")
}
