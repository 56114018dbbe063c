package management

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/management/listing"
	"github.com/warrenmq/warren/node/internal/statistics"
)

var channelRoutes = []Route{
	{get, "/api/channels", Management, listChannels},
	{get, "/api/vhosts/{vhost}/channels", Management, listChannels},
	{get, "/api/connections/{connection}/channels", Management, listConnectionChannels},
	{get, "/api/channels/{channel}", Management, getChannel},
	{get, "/api/consumers", Management, listConsumers},
	{get, "/api/consumers/{vhost}", Management, listConsumers},
}

type channelRow struct {
	*statistics.Channel
	connection connectionRow
}

func (ch channelRow) name() string { return fmt.Sprintf("%s (%d)", ch.connection.Name, ch.Number) }

func (ch channelRow) identify() (vhost, name string) { return ch.connection.VHost, ch.name() }

var channelShape = listing.Shape[channelRow]{
	"name":                      func(ch channelRow) any { return ch.name() },
	"number":                    func(ch channelRow) any { return ch.Number },
	"node":                      func(ch channelRow) any { return ch.connection.Node },
	"vhost":                     func(ch channelRow) any { return ch.connection.VHost },
	"user":                      func(ch channelRow) any { return ch.connection.User },
	"user_who_performed_action": func(ch channelRow) any { return ch.connection.User },
	"state":                     func(channelRow) any { return "running" },
	"confirm":                   func(ch channelRow) any { return ch.Confirms },
	"transactional":             func(ch channelRow) any { return ch.Transactional },
	"prefetch_count":            func(ch channelRow) any { return ch.Prefetch },
	"global_prefetch_count":     func(ch channelRow) any { return ch.GlobalPrefetch },
	"consumer_count":            func(ch channelRow) any { return len(ch.Consumers) },
	"messages_unacknowledged":   func(ch channelRow) any { return ch.Unacknowledged },
	"messages_unconfirmed":      func(ch channelRow) any { return ch.Unconfirmed() },
	"message_stats":             func(ch channelRow) any { return trafficIn(messageStats, ch.connection.request.measured(&ch.Measure)) },
	"connection_details": func(ch channelRow) any {
		return object{"name": ch.connection.Name, "peer_host": ch.connection.Peer.Host, "peer_port": ch.connection.Peer.Port}
	},
}

var channelDetails = extended(channelShape, listing.Shape[channelRow]{
	"consumer_details": func(ch channelRow) any { return ch.connection.request.describeConsumers(consumersOf([]channelRow{ch})) },
})

func extended[T any](shape, more listing.Shape[T]) listing.Shape[T] {
	maps.Copy(more, shape)
	return more
}

func channelsOf(connections ...connectionRow) (rows []channelRow) {
	for _, c := range connections {
		for i := range c.Channels {
			rows = append(rows, channelRow{&c.Channels[i], c})
		}
	}
	return rows
}

func listChannels(r *request) (any, error) {
	return list(r, channelsOf(r.connections()...), channelRow.identify, channelShape.All)
}

func listConnectionChannels(r *request) (any, error) {
	c, err := r.connection()
	if err != nil {
		return nil, err
	}
	return list(r, channelsOf(c), channelRow.identify, channelShape.All)
}

func getChannel(r *request) (any, error) {
	r.path["connection"], _, _ = strings.Cut(r.path["channel"], " (")
	c, err := r.connection()
	if err != nil {
		return nil, err
	}
	for _, ch := range channelsOf(c) {
		if ch.name() == r.path["channel"] {
			return channelDetails.Of(ch), nil
		}
	}
	return nil, errNotFound
}

type consumerRow struct {
	statistics.Consumer
	channel channelRow
}

func (c consumerRow) queue() statistics.Name {
	return statistics.Name{VHost: c.channel.connection.VHost, Name: c.Queue}
}

func consumersOf(channels []channelRow) (rows []consumerRow) {
	for _, ch := range channels {
		for _, c := range ch.Consumers {
			rows = append(rows, consumerRow{c, ch})
		}
	}
	return rows
}

// activeConsumers gives the tag that has the turn, for each of the consumers' queues on which only one is active.
func (r *request) activeConsumers(rows []consumerRow) map[statistics.Name]string {
	active := make(map[statistics.Name]string)
	var queues []*metadata.Queue
	for _, c := range rows {
		if _, listed := active[c.queue()]; !listed {
			if q, err := find(r, &metadata.Queue{VHost: c.queue().VHost, Name: c.Queue}); err == nil && r.configuration(q).Settings.SingleActiveConsumer {
				active[c.queue()], queues = "", append(queues, q)
			}
		}
	}
	if len(queues) > 0 {
		for i, q := range r.Statistics.Queues(r.ctx, queues, nil) {
			active[statistics.Name{VHost: queues[i].VHost, Name: queues[i].Name}] = q.Census.ActiveConsumer
		}
	}
	return active
}

func (r *request) describeConsumers(rows []consumerRow) []any {
	active := r.activeConsumers(rows)
	return each(func(c consumerRow) any {
		status, connection := "up", c.channel.connection
		if tag, single := active[c.queue()]; single && tag == c.Tag {
			status = "single_active"
		} else if single {
			status = "waiting"
		}
		described := object{
			"consumer_tag": c.Tag, "queue": object{"vhost": connection.VHost, "name": c.Queue}, "arguments": c.Arguments.Plain(),
			"ack_required": !c.AutoAck, "exclusive": c.Exclusive, "prefetch_count": c.Prefetch, "consumer_timeout": c.AckTimeout.Milliseconds(),
			"active": status != "waiting", "activity_status": status,
			"channel_details": object{
				"name": c.channel.name(), "number": c.channel.Number, "connection_name": connection.Name, "node": connection.Node,
				"user": connection.User, "peer_host": connection.Peer.Host, "peer_port": connection.Peer.Port,
			},
		}
		if c.Position > 0 {
			described["offset"] = c.Position - 1
		}
		return described
	})(rows)
}

// consumers returns everyone's, in the virtual hosts that the user sees.
func (r *request) consumers() []consumerRow {
	return consumersOf(channelsOf(slices.DeleteFunc(r.allConnections(), func(c connectionRow) bool { return !r.sees(c.VHost) })...))
}

func listConsumers(r *request) (any, error) {
	return list(r, r.consumers(), func(c consumerRow) (_, _ string) { return c.queue().VHost, c.Queue + " " + c.Tag }, r.describeConsumers)
}
