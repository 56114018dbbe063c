package streams

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/wirestream"
)

const (
	plain, external, anonymous = "PLAIN", "EXTERNAL", "ANONYMOUS"

	// handshakeFrameMax holds until the client has logged in, and leastFrameMax is the least that it may then ask for.
	handshakeFrameMax, leastFrameMax = 64 << 10, 256
)

func (c *connection) handshake() error {
	for _, step := range []func() error{c.greet, c.tune, c.openVHost} {
		if err := step(); errors.Is(err, os.ErrDeadlineExceeded) {
			return fmt.Errorf("the handshake took more than %s", c.options.HandshakeTimeout)
		} else if err != nil {
			return err
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.open = true; c.heartbeat > 0 {
		c.scheduleBeat()
	}
	c.options.Logger.Info("stream connection opened", "client", c.socket.Conn.RemoteAddr(), "user", c.user, "vhost", c.vhost)
	return nil
}

// expect returns the handshake's next command, which must have one of the keys.
func (c *connection) expect(keys ...wirestream.Key) (wirestream.Command, error) {
	for {
		frame, found, err := c.nextFrame()
		switch {
		case err != nil:
		case !found:
			err = c.socket.Read(c.since.Add(c.options.HandshakeTimeout))
		case slices.Contains(keys, frame.Key):
			return frame.Decode()
		case frame.Key != wirestream.KeyHeartbeat:
			err = wirestream.UnknownFrame.Errorf("key %s is out of place in the handshake", frame.Key)
		}
		if err != nil {
			return wirestream.Command{}, err
		}
	}
}

// greet takes the client as far as its login. It may leave out the steps before that.
func (c *connection) greet() error {
	for steps := []wirestream.Key{wirestream.KeyPeerProperties, wirestream.KeySASLHandshake, wirestream.KeySASLAuthenticate}; ; {
		request, err := c.expect(steps...)
		if err != nil {
			return err
		}
		switch steps = steps[slices.Index(steps, request.Key)+1:]; body := request.Body.(type) {
		case *wirestream.Properties:
			c.properties = *body
			c.answer(request, wirestream.OK, &wirestream.Properties{
				"product": protocol.CompatibleProduct, "version": protocol.CompatibleVersion, "cluster_name": c.options.ClusterName(),
				"platform": "warren " + c.options.Version + ", " + runtime.Version(),
			})
		case *wirestream.Authenticate:
			return c.login(request, body)
		default:
			c.answer(request, wirestream.OK, new(wirestream.Names(c.options.Mechanisms)))
		}
	}
}

// login also serves a client that renews its password, which must keep its user and its mechanism.
func (c *connection) login(request wirestream.Command, given *wirestream.Authenticate) error {
	user, password := c.options.AnonymousUser, c.options.AnonymousPassword
	parts := strings.SplitN(given.Response, "\x00", 3)
	if given.Mechanism == plain && len(parts) == 3 {
		user, password = parts[1], parts[2]
	}
	code, reason := wirestream.OK, error(nil)
	if given.Mechanism == external {
		user, reason = c.options.CertifiedUser(c.socket.Conn)
	}
	switch renewal := c.mechanism != ""; {
	case !slices.Contains(c.options.Mechanisms, given.Mechanism):
		code = wirestream.UnsupportedMechanism
	case given.Mechanism == plain && len(parts) != 3:
		code = wirestream.SASLError
	case reason != nil:
		code = wirestream.AuthenticationFailed
	case renewal && given.Mechanism != c.mechanism:
		code = wirestream.MechanismChanged
	case renewal && user != c.user:
		code = wirestream.UserChanged
	default:
		if given.Mechanism == external {
			reason = c.options.Broker.Recognize(user, c.socket.Conn.RemoteAddr())
		} else {
			reason = c.options.Broker.Authenticate(user, password, c.socket.Conn.RemoteAddr())
		}
		if reason != nil {
			code = wirestream.AuthenticationFailed
		} else if !renewal {
			c.user, c.mechanism = user, given.Mechanism
		}
	}
	if c.answer(request, code, nil); code != wirestream.OK {
		return fmt.Errorf("login refused: %w", cmp.Or(reason, errors.New(code.String())))
	}
	return nil
}

func (c *connection) tune() error {
	most := c.options.FrameMax
	c.send(wirestream.Command{Key: wirestream.KeyTune, Body: &wirestream.Tune{FrameMax: most, Heartbeat: uint32(c.options.Heartbeat / time.Second)}})
	answer, err := c.expect(wirestream.KeyTune, wirestream.KeyTune|wirestream.Response)
	if err != nil {
		return err
	}
	tuned := answer.Body.(*wirestream.Tune)
	c.frameMax = max(min(cmp.Or(tuned.FrameMax, most), most), leastFrameMax)
	c.heartbeat = time.Duration(tuned.Heartbeat) * time.Second
	return nil
}

func (c *connection) openVHost() error {
	request, err := c.expect(wirestream.KeyOpen)
	if err != nil {
		return err
	}
	c.vhost = string(*request.Body.(*wirestream.Name))
	if c.session, err = c.options.Broker.OpenStreams(c.user, c.vhost); err == nil {
		err = c.session.Identify(c.client())
	}
	if err != nil {
		c.answer(request, wirestream.VHostRefused, nil)
		return err
	}
	here := c.options.Endpoint.For(c.socket.Conn)
	c.answer(request, wirestream.OK, &wirestream.Properties{"advertised_host": here.Host, "advertised_port": strconv.Itoa(int(here.Port))})
	return nil
}

func (c *connection) exchangeVersions(theirs wirestream.Versions) *wirestream.Versions {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, known := range theirs {
		if known.Key == wirestream.KeyDeliver && known.Most >= 2 {
			c.deliverVersion = 2
		}
	}
	var ours wirestream.Versions
	for key := wirestream.KeyDeclarePublisher; key <= wirestream.KeyDeleteSuperStream; key++ {
		known := wirestream.VersionRange{Key: key, Least: 1, Most: 1}
		if key == wirestream.KeyPublish || key == wirestream.KeyDeliver {
			known.Most = 2
		}
		ours = append(ours, known)
	}
	return &ours
}
