package broker

import (
	"maps"
	"slices"

	"github.com/warrenmq/warren/protocol"
)

type channel struct {
	session *session
	number  int
	state   func() protocol.ChannelState
	meter   protocol.Meter
	// meters count what is published on it.
	meters meters
	// consumers is guarded by the session's mutex.
	consumers map[*consumer]struct{}
}

func (s *session) OpenChannel(number int, state func() protocol.ChannelState) (protocol.Channel, error) {
	ch := &channel{session: s, number: number, state: state}
	ch.meters = meters{&ch.meter, &s.vhost.meter, s.broker.total(Scope{Protocol: s.client.Protocol})}
	s.mutex.Lock()
	if s.channels == nil {
		s.channels = make(map[*channel]struct{})
	}
	s.channels[ch] = struct{}{}
	s.mutex.Unlock()
	s.broker.churn.channelsOpened.Add(1)
	if most, set := s.userLimit(MaxChannels); set && s.usage().UserChannels > most {
		ch.Close()
		return nil, protocol.NotAllowed.Errorf(
			"number of channels opened for user '%s' has reached the maximum allowed user limit of (%d)", s.user, most)
	}
	return ch, nil
}

func (ch *channel) Close() {
	s := ch.session
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if _, open := s.channels[ch]; open {
		delete(s.channels, ch)
		s.broker.churn.channelsClosed.Add(1)
	}
}

func (s *session) openChannels() []*channel {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Collect(maps.Keys(s.channels))
}

func (s *session) consumers() (consumers []*consumer) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for ch := range s.channels {
		consumers = slices.AppendSeq(consumers, maps.Keys(ch.consumers))
	}
	return consumers
}
