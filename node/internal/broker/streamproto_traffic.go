package broker

import (
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/storage/offsetlog"
	"github.com/warrenmq/warren/storage/queue"
	"github.com/warrenmq/warren/stream/chunk"
)

// The stream protocol's traffic is counted by the chunk.

func (o *openStream) Append(producer string, draft *chunk.Draft, done func(error)) {
	// Small entries cost more in bookkeeping than in bytes.
	const perEntry, perDraft = 16, 256
	s, messages := o.session, draft.Records()
	bytes := draft.Size() + perEntry*draft.Len() + perDraft
	s.credit.take(bytes)

	counted := meters{&s.vhost.meter, s.broker.total(Scope{Protocol: s.client.Protocol})}
	counted.count(protocol.Published, messages)
	counted.count(protocol.Routed, messages)
	o.queue.meter.Count(protocol.Published, messages)
	o.Log.Append(producer, draft, func(err error) {
		if err == nil {
			counted.count(protocol.Confirmed, messages)
		} else {
			counted.count(protocol.Refused, messages)
		}
		done(err)
		s.credit.give(bytes)
	})
}

func (o *openStream) OpenReader(start offsetlog.Start, matcher *chunk.Matcher, wake func()) (offsetlog.Reader, error) {
	reader, err := o.Log.OpenReader(start, matcher, wake)
	if err != nil {
		return nil, err
	}
	s := o.session
	return &meteredReader{reader, meters{&s.vhost.meter, s.broker.total(Scope{s.client.Protocol, queue.Stream}), &o.queue.meter}}, nil
}

type meteredReader struct {
	offsetlog.Reader
	meters meters
}

func (r *meteredReader) Next() (*offsetlog.Chunk, error) {
	next, err := r.Reader.Next()
	if next != nil {
		r.meters.count(protocol.DeliveredAutoAck, int(next.Records))
	}
	return next, err
}
