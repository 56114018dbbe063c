package client

import "fmt"

// Refusal is the broker's reason for closing the channel or the connection.
type Refusal struct {
	Code uint16
	Text string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("the broker answered %d %s", r.Code, r.Text)
}

// Temporary reports whether a node's failure or shutdown can cause the refusal, so that
// another attempt may succeed.
func (r *Refusal) Temporary() bool {
	const connectionForced, notFound, internalError = 320, 404, 541
	return r.Code == connectionForced || r.Code == notFound || r.Code == internalError
}
