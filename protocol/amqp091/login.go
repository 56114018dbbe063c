package amqp091

import (
	"errors"
	"slices"
	"strings"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/field"
	"github.com/warrenmq/warren/protocol/wire091"
)

// login authenticates the client, and returns its user's name.
func (c *connection) login(started *wire091.ConnectionStartOK) (string, error) {
	if !slices.Contains(c.options.Mechanisms, started.Mechanism) {
		return "", blame(wire091.IDOf(started),
			protocol.CommandInvalid.Errorf("unknown authentication mechanism '%s'", started.Mechanism))
	}
	user, password, err := c.credentials(started.Mechanism, started.Response)
	if err == nil {
		err = c.options.Broker.Authenticate(user, password, c.socket.RemoteAddr())
	}
	if err == nil {
		return user, nil
	}
	c.options.Logger.Warn("login refused", "client", c.socket.RemoteAddr(), "mechanism", started.Mechanism, "reason", err)
	refusal := protocol.AccessRefused.Errorf(
		"Login was refused using authentication mechanism %s. For details see the broker logfile.", started.Mechanism)
	if !capable(started, "authentication_failure_close") {
		return "", hangUp(refusal)
	}
	return "", refusal
}

func (c *connection) credentials(mechanism, response string) (user, password string, err error) {
	switch mechanism {
	case "PLAIN":
		if parts := strings.SplitN(response, "\x00", 3); len(parts) == 3 {
			return parts[1], parts[2], nil
		}
	case "AMQPLAIN":
		if table := field.Table(response); table.Validate() == nil {
			user, hasUser := table.Get("LOGIN").Text()
			password, hasPassword := table.Get("PASSWORD").Text()
			if hasUser && hasPassword {
				return user, password, nil
			}
		}
	case "ANONYMOUS":
		if c.options.AnonymousUser == "" {
			return "", "", errors.New("anonymous_login_user is none")
		}
		return c.options.AnonymousUser, c.options.AnonymousPassword, nil
	}
	return "", "", errors.New("the response holds no user name and password")
}
