package management

import (
	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/admin"
	"github.com/warrenmq/warren/node/internal/broker"
	"github.com/warrenmq/warren/protocol"
)

var queueRoutes = []Route{
	{get, "/api/queues", Management, listQueues},
	{get, "/api/queues/detailed", Management, listQueues},
	{get, "/api/queues/{vhost}", Management, listQueues},
	{get, "/api/queues/{vhost}/{name}", Management, getQueue},
	{put, "/api/queues/{vhost}/{name}", Management, putQueue},
	{del, "/api/queues/{vhost}/{name}", Management, deleteQueue},
	{del, "/api/queues/{vhost}/{name}/contents", Management, purgeQueue},
}

func (r *request) queues() []*metadata.Queue {
	return collect(r, func(q *metadata.Queue) bool { return r.sees(q.VHost) })
}

func (r *request) queue() (*metadata.Queue, error) {
	return find(r, &metadata.Queue{VHost: r.vhost(), Name: r.path["name"]})
}

// configuration is empty for a queue that has just gone.
func (r *request) configuration(q *metadata.Queue) *broker.Configuration {
	if c := r.Broker.Configuration(q.ID); c != nil {
		return c
	}
	return new(broker.Configuration)
}

func (r *request) measureQueues(records []*metadata.Queue) []*queueRow {
	states, rows := r.Statistics.Queues(r.ctx, records, r.times.all), make([]*queueRow, len(records))
	for i, record := range records {
		rows[i] = &queueRow{record, &states[i], r}
	}
	return rows
}

func listQueues(r *request) (any, error) {
	return listMeasured(r, r.queues(), func(q *metadata.Queue) (_, _ string) { return q.VHost, q.Name },
		func(r *request, records []*metadata.Queue) []any { return queueShape.All(r.measureQueues(records)) })
}

func getQueue(r *request) (any, error) {
	record, err := r.queue()
	if err != nil {
		return nil, err
	}
	return queueDetails.Of(r.measureQueues([]*metadata.Queue{record})[0]), nil
}

func putQueue(r *request) (any, error) {
	var body struct {
		admin.Queue
		Node string `json:"node"`
	}
	body.Durable = new(admin.Flag(false))
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Name = r.path["name"]; body.Node != "" && body.Node != r.NodeName {
		return nil, badRequest("to place a queue on node '%s', send the request to that node", body.Node)
	}
	if err := admin.CheckName("queue", body.Name); err != nil {
		return nil, err
	}
	return r.inSession(func(s protocol.Session) (any, error) {
		_, missing := r.queue()
		_, _, err := s.DeclareQueue(body.Declaration())
		return stored(missing != nil), spelledOut(err)
	})
}

// onQueue is inSession for a queue that must exist.
func (r *request) onQueue(act func(protocol.Session, string) (any, error)) (any, error) {
	q, err := r.queue()
	if err != nil {
		return nil, err
	}
	return r.inSession(func(s protocol.Session) (any, error) {
		answer, err := act(s, q.Name)
		return answer, spelledOut(err)
	})
}

func deleteQueue(r *request) (any, error) {
	return r.onQueue(func(s protocol.Session, name string) (any, error) {
		_, err := s.DeleteQueue(name, r.query.Get("if-unused") == "true", r.query.Get("if-empty") == "true")
		return nil, err
	})
}

func purgeQueue(r *request) (any, error) {
	return r.onQueue(func(s protocol.Session, name string) (any, error) {
		_, err := s.PurgeQueue(name)
		return nil, err
	})
}
