package management

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/warrenmq/warren/cluster"
	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/cluster/rpc"
	"github.com/warrenmq/warren/node/internal/config"
	"github.com/warrenmq/warren/protocol"
)

// defaultWait is how long a route waits for replicas to move, unless the query has a timeout in seconds.
const defaultWait = time.Minute

func (r *request) waiting() (context.Context, context.CancelFunc) {
	if seconds, err := strconv.ParseUint(r.query.Get("timeout"), 10, 31); err == nil && seconds > 0 {
		return context.WithTimeout(r.ctx, time.Duration(seconds)*time.Second)
	}
	return context.WithTimeout(r.ctx, defaultWait)
}

func (r *request) member(name string) (cluster.Member, error) {
	members := r.Cluster.Members()
	if i := slices.IndexFunc(members, func(m cluster.Member) bool { return m.Name == name }); i >= 0 {
		return members[i], nil
	}
	return cluster.Member{}, errNotFound
}

// refusalOf is for an error that tells why the cluster will not do something as it now stands.
func refusalOf(err error) error {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return badRequest("%s", refusal.Reason)
	} else if err == nil || errors.Is(err, metadata.ErrUnavailable) {
		return err
	}
	return badRequest("%s", err)
}

// depart removes a node, and answers with the queues that were on no other.
func (r *request) depart(remove func(context.Context, func(*metadata.Change, metadata.ID)) error) (any, error) {
	ctx, release := r.waiting()
	defer release()
	var lost []*metadata.Queue
	err := remove(ctx, func(c *metadata.Change, gone metadata.ID) { lost = r.Broker.Forget(c, gone) })
	return object{"lost_queues": each(func(q *metadata.Queue) any {
		return object{"vhost": q.VHost, "name": q.Name, "type": q.Type}
	})(lost)}, refusalOf(err)
}

func forgetNode(r *request) (any, error) {
	member, err := r.member(r.path["name"])
	if err != nil {
		return nil, err
	}
	return r.depart(func(ctx context.Context, also func(*metadata.Change, metadata.ID)) error {
		if err := r.Broker.CheckForget(ctx, member.ID); err != nil {
			return err
		}
		return r.Cluster.Forget(ctx, member.Name, also)
	})
}

func leave(r *request) (any, error) {
	return r.depart(func(ctx context.Context, also func(*metadata.Change, metadata.ID)) error {
		if len(r.Cluster.Members()) == 1 {
			return errors.New("the only node cannot leave its cluster")
		}
		return r.Broker.Vacate(ctx, func() error { return r.Cluster.Leave(ctx, also) })
	})
}

// nodeLimits holds those that are to change.
type nodeLimits struct{ Memory, Disk *config.Limit }

const askSetLimits rpc.Service[nodeLimits, struct{}] = "set-limits"

func (s *Server) setLimits(limits nodeLimits) (struct{}, error) {
	inBytes := func(limit *config.Limit) *int64 {
		if limit == nil {
			return nil
		}
		return new(limit.Bytes(s.Statistics.Node().TotalMemory))
	}
	s.SetLimits(inBytes(limits.Memory), inBytes(limits.Disk))
	return struct{}{}, nil
}

// putNodeLimits takes the keys and values of rabbitmq.conf.
func putNodeLimits(r *request) (any, error) {
	var body map[string]any
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	settings := make(map[string]string)
	for key, value := range body {
		if settings[key], _ = value.(string); settings[key] == "" {
			if number, ok := value.(float64); ok {
				settings[key] = strconv.FormatFloat(number, 'f', -1, 64)
			}
		}
	}
	var limits nodeLimits
	member, err := r.member(r.path["name"])
	if err != nil {
		return nil, err
	}
	if limits.Memory, limits.Disk, err = config.ParseLimits(settings); err != nil {
		return nil, badRequest("%s", err)
	}
	if _, err := askSetLimits.Ask(r.ctx, r.Cluster.Transport, member.ID, limits); err != nil {
		return nil, protocol.InternalError.Errorf("node '%s': %s", member.Name, err)
	}
	return nil, nil
}
