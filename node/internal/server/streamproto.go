package server

import (
	"cmp"
	"fmt"
	"net"

	"github.com/warrenmq/warren/node/internal/broker"
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/streams"
)

// listenForStreams opens the stream protocol's ports. A node with none still tells others about its streams.
func (s *Server) listenForStreams(b *broker.Broker) error {
	c := &s.config
	var listeners []net.Listener
	for _, address := range c.StreamAddresses() {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("%w: choose another address with --bind, or another port with stream.listeners.tcp.default", err)
		}
		s.onClose(func() { listener.Close() })
		listeners, s.Stream = append(listeners, listener), append(s.Stream, listener.Addr())
	}
	endpoint := s.streamEndpoint()
	service, err := b.ServeStreams(endpoint)
	if s.onClose(service.Close); err != nil {
		return err
	}
	s.streams = streams.NewServer(streams.Options{
		Broker: service, Logger: s.logger, ClusterName: s.admin().ClusterName, Version: Version(), Endpoint: endpoint,
		Mechanisms: c.Mechanisms(), AnonymousUser: c.AnonymousUser, AnonymousPassword: c.AnonymousPassword,
		Heartbeat: c.Stream.Heartbeat, FrameMax: uint32(c.Stream.FrameMax),
		HandshakeTimeout: c.HandshakeTimeout, MaxMessageSize: int(c.MaxMessageSize),
	})
	s.onClose(s.streams.Close)
	for _, listener := range listeners {
		s.logger.Info("listening", "protocol", "stream", "address", listener.Addr())
		s.streams.Serve(listener)
	}
	return nil
}

// streamEndpoint is where clients are told to find this node.
func (s *Server) streamEndpoint() protocol.Endpoint {
	if len(s.Stream) == 0 {
		return protocol.Endpoint{}
	}
	c, bound := &s.config, s.Stream[0].(*net.TCPAddr)
	host := advertisedHost(c)
	if !bound.IP.IsUnspecified() && c.Cluster.Advertise == "" {
		host = bound.IP.String()
	}
	return protocol.Endpoint{Host: cmp.Or(c.Stream.AdvertisedHost, host), Port: uint16(cmp.Or(c.Stream.AdvertisedPort, int64(bound.Port)))}
}
