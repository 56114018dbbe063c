package client

import (
	"errors"
	"fmt"

	"github.com/warrenmq/warren/protocol/wirestream"
)

// Refusal is the broker's reason for closing the channel or the connection.
type Refusal struct {
	Code uint16
	Text string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("the broker answered %d %s", r.Code, r.Text)
}

// RefusedForGood reports whether the error is a refusal that no node's failure or
// shutdown can cause, so that another attempt would fare no better.
func RefusedForGood(err error) bool {
	if r, ok := errors.AsType[*wirestream.Refusal](err); ok {
		return r.Code != wirestream.OK && r.Code != wirestream.NoSuchStream && r.Code != wirestream.StreamUnavailable &&
			r.Code != wirestream.NoSuchPublisher && r.Code != wirestream.InternalError
	}
	const connectionForced, notFound, internalError = 320, 404, 541
	r, ok := errors.AsType[*Refusal](err)
	return ok && r.Code != connectionForced && r.Code != notFound && r.Code != internalError
}
