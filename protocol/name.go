package protocol

import (
	"crypto/rand"
	"encoding/base64"
)

// GenerateName returns a name that is unique and cannot be guessed.
func GenerateName(prefix string) string {
	var random [16]byte
	_, _ = rand.Read(random[:]) // never fails
	return prefix + base64.RawURLEncoding.EncodeToString(random[:])
}
