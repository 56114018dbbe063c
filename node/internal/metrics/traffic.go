package metrics

import (
	"slices"

	dto "github.com/prometheus/client_model/go"

	"github.com/warrenmq/warren/node/internal/broker"
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/storage/queue"
)

// events gives the name of each among the figures of an object, and of the node.
var events = map[protocol.Event]struct{ object, global, help string }{
	protocol.Published:        {"messages_published", "received", "Messages published"},
	protocol.Routed:           {"", "routed", "Copies routed to queues"},
	protocol.Confirmed:        {"messages_confirmed", "confirmed", "Messages confirmed to publishers"},
	protocol.Returned:         {"messages_unroutable_returned", "unroutable_returned", "Messages with no route that were returned"},
	protocol.Dropped:          {"messages_unroutable_dropped", "unroutable_dropped", "Messages with no route that were dropped"},
	protocol.Delivered:        {"messages_delivered_ack", "delivered_consume_manual_ack", "Deliveries that need an acknowledgement"},
	protocol.DeliveredAutoAck: {"messages_delivered", "delivered_consume_auto_ack", "Deliveries that need no acknowledgement"},
	protocol.Got:              {"get_ack", "delivered_get_manual_ack", "Messages fetched that need an acknowledgement"},
	protocol.GotAutoAck:       {"get", "delivered_get_auto_ack", "Messages fetched that need no acknowledgement"},
	protocol.GotEmpty:         {"get_empty", "get_empty", "Fetches that found no message"},
	protocol.Redelivered:      {"messages_redelivered", "redelivered", "Messages delivered again"},
	protocol.Acknowledged:     {"messages_acked", "acknowledged", "Messages acknowledged"},
}

var (
	publishing = []protocol.Event{protocol.Published, protocol.Confirmed, protocol.Returned, protocol.Dropped}
	delivering = []protocol.Event{protocol.Delivered, protocol.DeliveredAutoAck, protocol.Got, protocol.GotAutoAck}
	consuming  = slices.Concat(delivering, []protocol.Event{protocol.GotEmpty, protocol.Redelivered, protocol.Acknowledged})

	protocols = []struct{ label, name string }{{"amqp091", protocol.AMQP091}, {"amqp10", protocol.AMQP10}, {"stream", protocol.StreamProtocol}}
	// consumed lists what can be consumed, by which protocol.
	consumed = []struct {
		broker.Scope
		labels labels
	}{
		{broker.Scope{Protocol: protocol.AMQP091, QueueType: queue.Classic}, label("protocol", "amqp091", "queue_type", "rabbit_classic_queue")},
		{broker.Scope{Protocol: protocol.AMQP091, QueueType: queue.Quorum}, label("protocol", "amqp091", "queue_type", "rabbit_quorum_queue")},
		{broker.Scope{Protocol: protocol.AMQP091, QueueType: queue.Stream}, label("protocol", "amqp091", "queue_type", "rabbit_stream_queue")},
		{broker.Scope{Protocol: protocol.AMQP10, QueueType: queue.Classic}, label("protocol", "amqp10", "queue_type", "rabbit_classic_queue")},
		{broker.Scope{Protocol: protocol.AMQP10, QueueType: queue.Quorum}, label("protocol", "amqp10", "queue_type", "rabbit_quorum_queue")},
		{broker.Scope{Protocol: protocol.AMQP10, QueueType: queue.Stream}, label("protocol", "amqp10", "queue_type", "rabbit_stream_queue")},
		{broker.Scope{Protocol: protocol.StreamProtocol, QueueType: queue.Stream}, label("protocol", "stream", "queue_type", "rabbit_stream_queue")},
	}
)

func trafficColumns[T any](kind, group string, traffic func(*T) *protocol.Traffic, chosen ...protocol.Event) (columns []column[T]) {
	for _, event := range chosen {
		columns = append(columns, column[T]{group, "rabbitmq_" + kind + "_" + events[event].object + "_total", events[event].help, nil,
			func(object *T) float64 { return float64(traffic(object)[event]) }})
	}
	return columns
}

var exchangeColumns = trafficColumns("exchange", "exchange_metrics", func(e *broker.ExchangeReport) *protocol.Traffic { return &e.Traffic }, publishing...)

func (p *page) exchanges() {
	used := slices.DeleteFunc(p.Broker.Exchanges(), func(e broker.ExchangeReport) bool { return e.Traffic == protocol.Traffic{} || !p.wants(e.Record.VHost) })
	tabulate(p, exchangeColumns, used, func(e *broker.ExchangeReport) labels {
		return label("vhost", e.Record.VHost, "exchange", e.Record.Name)
	})
}

func (p *page) traffic() {
	totals := p.Broker.Totals()
	count := func(scope broker.Scope, chosen []protocol.Event) (total float64) {
		for _, event := range chosen {
			total += float64(totals.ByScope[scope][event])
		}
		return total
	}
	published := func(name, help string, chosen ...protocol.Event) {
		for _, by := range protocols {
			p.add("rabbitmq_global_messages_"+name+"_total", help, count(broker.Scope{Protocol: by.name}, chosen), label("protocol", by.label))
		}
	}
	delivered := func(name, help string, chosen ...protocol.Event) {
		for _, by := range consumed {
			p.add("rabbitmq_global_messages_"+name+"_total", help, count(by.Scope, chosen), by.labels)
		}
	}
	for _, event := range append([]protocol.Event{protocol.Routed}, publishing...) {
		published(events[event].global, events[event].help, event)
	}
	published("received_confirm", "Messages that were confirmed or refused", protocol.Confirmed, protocol.Refused)
	for _, event := range consuming {
		delivered(events[event].global, events[event].help, event)
	}
	delivered("delivered", "Messages delivered or fetched", delivering...)
	p.sizes()

	for _, c := range []struct {
		name, help string
		value      uint64
	}{
		{"rabbitmq_connections_opened_total", "Connections opened", totals.ConnectionsOpened},
		{"rabbitmq_connections_closed_total", "Connections closed", totals.ConnectionsClosed},
		{"rabbitmq_channels_opened_total", "Channels opened", totals.ChannelsOpened},
		{"rabbitmq_channels_closed_total", "Channels closed", totals.ChannelsClosed},
		{"rabbitmq_queues_declared_total", "Declarations of queues through this node", totals.QueuesDeclared},
		{"rabbitmq_queues_created_total", "Queues created in the cluster", totals.QueuesCreated},
		{"rabbitmq_queues_deleted_total", "Queues deleted in the cluster", totals.QueuesDeleted},
		{"rabbitmq_auth_attempts_total", "Logins tried", totals.Logins},
		{"rabbitmq_auth_attempts_succeeded_total", "Logins accepted", totals.Logins - min(totals.Logins, totals.FailedLogins)},
		{"rabbitmq_auth_attempts_failed_total", "Logins refused", totals.FailedLogins},
		{"warren_messages_moved_total", "Messages that operators have moved or redriven through this node", totals.Moved},
		{"warren_elections_total", "Elections among the replicas on this node", uint64(totals.Elections)},
	} {
		p.add(c.name, c.help, float64(c.value), nil)
	}
}

func (p *page) sizes() {
	sizes, count := p.Broker.Sizes(), uint64(0)
	histogram := &dto.Histogram{SampleSum: new(float64(sizes.Bytes)), SampleCount: &count}
	for class, messages := range sizes.Counts {
		if count += messages; class < len(broker.SizeBounds) {
			histogram.Bucket = append(histogram.Bucket, &dto.Bucket{UpperBound: new(float64(broker.SizeBounds[class])), CumulativeCount: new(count)})
		}
	}
	p.families = append(p.families, &dto.MetricFamily{
		Name: new("rabbitmq_message_size_bytes"), Help: new("Size of the bodies published to exchanges"), Type: new(dto.MetricType_HISTOGRAM),
		Metric: []*dto.Metric{{Label: label("protocol", "amqp091"), Histogram: histogram}},
	})
}
