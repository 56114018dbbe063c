package client

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// Address says where a broker is and how to log in to it.
type Address struct {
	HostPort, User, Password, VHost string
}

// ParseAddress reads an amqp:// URL. What it leaves out takes the usual default.
// Errors do not quote the URL, which may hold a password.
func ParseAddress(text string) (Address, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "amqp" || parsed.Hostname() == "" {
		return Address{}, errors.New("want a URL such as amqp://user:password@host:5672/vhost")
	}
	if parsed.RawQuery != "" {
		return Address{}, errors.New("want a URL without parameters")
	}
	port := cmp.Or(parsed.Port(), "5672")
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return Address{}, errors.New("want a port from 1 to 65535")
	}
	address := Address{
		HostPort: net.JoinHostPort(parsed.Hostname(), port),
		User:     "guest",
		Password: "guest",
		VHost:    cmp.Or(strings.TrimPrefix(parsed.Path, "/"), "/"),
	}
	if len(address.VHost) > 255 {
		return Address{}, errors.New("want a virtual host of at most 255 bytes")
	}
	if parsed.User != nil {
		address.User = parsed.User.Username()
		address.Password, _ = parsed.User.Password()
	}
	return address, nil
}
