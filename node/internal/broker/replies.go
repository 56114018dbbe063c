package broker

import (
	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/storage/queue"
)

// ConsumeReplies gives the consumer a transient queue that is in no metadata. So
// it costs no commit, and replies get the same flow control as any message.
func (s *session) ConsumeReplies(receiver queue.Receiver) (string, protocol.Consumption, error) {
	record := &metadata.Queue{VHost: s.vhost.name, Name: protocol.GenerateName(protocol.ReplyQueue + "."), ID: metadata.NewID()}
	q := &servedQueue{broker: s.broker, vhost: s.vhost, record: record, forReplies: true}
	if err := s.broker.serve(q); err != nil {
		return "", protocol.Consumption{}, err
	}
	subscription, err := q.Subscribe(queue.SubscribeOptions{AutoAck: true}, receiver)
	return record.Name, protocol.Consumption{Subscription: replySubscription{subscription, q}}, err
}

// replySubscription takes its queue with it.
type replySubscription struct {
	queue.Subscription
	queue *servedQueue
}

func (r replySubscription) Close() { r.Cancel() }

func (r replySubscription) Cancel() {
	r.Subscription.Cancel()
	r.queue.vhost.routes.RemoveQueue(r.queue.record.Name)
	r.queue.broker.erase(r.queue.record.ID, func() {})
}

// checkReplyAddress lets a server ask whether the client is still there to answer.
func (s *session) checkReplyAddress(name string) (queue.Status, error) {
	if name != protocol.ReplyQueue && s.vhost.routes.Queue(name) == nil {
		return queue.Status{}, s.vhost.notFound("queue", name)
	}
	return queue.Status{Consumers: 1}, nil
}
