package transport

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	redialDelay = 150 * time.Millisecond
	// dialTimeout is short, as TCP's own attempts grow rare and would be late to find a host that is back.
	dialTimeout = 3 * time.Second
	// openTimeout is for each lane, and long: a busy node that gave up on its handshakes would only grow busier.
	openTimeout = 10 * time.Second
)

// keepLinked opens one link after another to the peer, while it is a member.
func (t *Transport) keepLinked(p *peer) {
	for {
		var retry <-chan time.Time
		if l := t.nextLink(p); l != nil {
			t.dial(p, l)
			retry = time.After(redialDelay)
		}
		select {
		case <-retry:
		case <-p.moved:
		case <-t.stopped.Done():
			return
		}
	}
}

func (t *Transport) nextLink(p *peer) *link {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.address == "" {
		return nil
	}
	return t.renew(p, rand.Uint64(), p.address)
}

func (t *Transport) dial(p *peer, l *link) {
	defer l.end(nil)
	deadline := time.AfterFunc(openTimeout, func() { l.end(context.DeadlineExceeded) })
	defer deadline.Stop()
	for lane := range laneCount {
		client, err := t.newClient(l.address)
		if err != nil {
			return
		}
		defer client.Close()
		s, err := client.NewStream(l.ended, bothWays, methodPath(laneMethod))
		if err != nil {
			return
		}
		_ = writeFrames(s, t.introduce(hello{To: p.node, Link: l.id, Lane: lane})) // the answer tells why it failed
		if header, _ := s.Header(); header == nil {
			if err := s.RecvMsg(new(reader)); status.Code(err) == codes.FailedPrecondition {
				t.notices.Warn("refused by a node", "peer", l.address, "reason", plain(err))
			}
			return
		}
		l.readers[lane] = &reader{stream: s}
		deadline.Reset(openTimeout)
	}
	deadline.Stop()
	t.run(p, l)
}

// acceptLane adds the stream to its link. To send the header is to accept it, and to return ends it.
func (t *Transport) acceptLane(s grpc.ServerStream) error {
	r := &reader{stream: s}
	h, err := t.readHello(r)
	var p *peer
	if err == nil {
		p, err = t.recognize(h)
	}
	var l *link
	if err == nil {
		l, err = t.attach(p, h, r)
	}
	if errors.Is(err, errNotYet) {
		return err
	} else if err != nil {
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	defer l.end(nil)
	if err := s.SendHeader(nil); err != nil {
		return err
	}
	if h.Lane == laneCount-1 {
		t.mutex.Lock()
		t.spawn(func() { t.run(p, l) })
		t.mutex.Unlock()
	}
	select {
	case <-l.ended.Done():
	case <-s.Context().Done():
	}
	return nil
}

// attach takes a link's streams in the order of their lanes.
func (t *Transport) attach(p *peer, h hello, r *reader) (*link, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.address == "" {
		return nil, errNotYet
	}
	if h.Lane == 0 {
		t.renew(p, h.Link, h.Address)
	}
	l := p.latest
	if l == nil || l.id != h.Link || slices.Index(l.readers[:], nil) != int(h.Lane) {
		return nil, errNotYet
	}
	l.readers[h.Lane] = r
	return l, nil
}
