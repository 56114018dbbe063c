//go:build !linux

package streams

import (
	"errors"
	"net"

	"github.com/warrenmq/warren/storage/offsetlog"
)

func canSendFile(offsetlog.File) bool { return false }

func sendFile(*net.TCPConn, []byte, *offsetlog.Chunk) error { return errors.ErrUnsupported }
