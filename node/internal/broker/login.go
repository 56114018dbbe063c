package broker

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"

	"github.com/warrenmq/warren/cluster/metadata"
)

const saltSize = 4

// Authenticate implements [protocol.Broker].
func (b *Broker) Authenticate(name, password string, from net.Addr) error {
	var user *metadata.User
	b.Metadata.Read(func(v *metadata.View) { user = metadata.Get(v, &metadata.User{Name: name}) })
	if user == nil || !matchesHash(password, user.PasswordHash) {
		return fmt.Errorf("user '%s' - invalid credentials", name)
	}
	if address, ok := from.(*net.TCPAddr); b.LoopbackUsers[name] && (!ok || !address.IP.IsLoopback()) {
		return fmt.Errorf("user '%s' can only connect via localhost: see loopback_users", name)
	}
	return nil
}

// hashPassword hashes as RabbitMQ does, so that users can move between the two.
func hashPassword(password string) []byte {
	var salt [saltSize]byte
	_, _ = rand.Read(salt[:]) // never fails
	return saltedHash(salt, password)
}

func saltedHash(salt [saltSize]byte, password string) []byte {
	sum := sha256.Sum256(append(salt[:], password...))
	return append(salt[:], sum[:]...)
}

func matchesHash(password string, hash []byte) bool {
	return len(hash) > saltSize && subtle.ConstantTimeCompare(hash, saltedHash([saltSize]byte(hash), password)) == 1
}
