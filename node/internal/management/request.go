package management

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/warrenmq/warren/cluster/metadata"
	"github.com/warrenmq/warren/node/internal/admin"
	"github.com/warrenmq/warren/node/internal/management/listing"
	"github.com/warrenmq/warren/node/internal/statistics"
	"github.com/warrenmq/warren/protocol"
)

type object = listing.Object

// request is one request, and all that its handler may use.
type request struct {
	*Server
	raw    *http.Request
	writer http.ResponseWriter
	ctx    context.Context
	query  url.Values
	// path holds the route's variables.
	path map[string]string
	// user has no name if the node's token was shown.
	user *metadata.User
	// watching is set if the user sees every virtual host on this route.
	watching bool
	times    times
}

func (r *request) vhost() string { return r.path["vhost"] }

// asksFor reports whether the route has no such variable, or has this value for it.
func (r *request) asksFor(variable, value string) bool {
	wanted, named := r.path[variable]
	return !named || wanted == value
}

func (r *request) body() ([]byte, error) {
	tooLarge := &failure{http.StatusRequestEntityTooLarge, "bad_request",
		fmt.Sprintf("the body is larger than %d bytes: see management.http.max_body_size", r.MaxBodySize)}
	if r.raw.ContentLength > r.MaxBodySize {
		return nil, tooLarge
	}
	text, err := io.ReadAll(http.MaxBytesReader(r.writer, r.raw.Body, r.MaxBodySize))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	} else if err != nil {
		return nil, badRequest("reading the body: %s", err)
	}
	return text, nil
}

// decode takes an empty body for an empty object.
func (r *request) decode(into any) error {
	text, err := r.body()
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return err
	}
	return admin.Decode(text, into)
}

// define stores a definition, and says whether it was new.
func (r *request) define(definition admin.Definition) (any, error) {
	created, err := r.admin.Put(definition)
	return stored(created), err
}

// inSession acts in the route's virtual host with the user's permissions.
func (r *request) inSession(act func(protocol.Session) (any, error)) (any, error) {
	open := r.Broker.Administer
	if r.user.Name != "" {
		open = func(vhost string) (protocol.Session, error) { return r.Broker.Open(r.user.Name, vhost) }
	}
	session, err := open(r.vhost())
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return act(session)
}

type record[T any] interface {
	*T
	metadata.Record
}

// find returns the record with the pattern's identity.
func find[T any, R record[T]](r *request, pattern R) (found R, err error) {
	r.Broker.Metadata.Read(func(view *metadata.View) { found = metadata.Get(view, pattern) })
	if found == nil {
		return nil, errNotFound
	}
	return found, nil
}

// show answers with the record that has the pattern's identity.
func show[T, V any, R record[T]](r *request, pattern R, describe func(R) V) (any, error) {
	found, err := find(r, pattern)
	if err != nil {
		return nil, err
	}
	return describe(found), nil
}

// collect returns the chosen records of one kind.
func collect[T any, R record[T]](r *request, chosen func(R) bool) (records []R) {
	r.Broker.Metadata.Read(func(view *metadata.View) {
		for found := range metadata.All[T, R](view) {
			if chosen(found) {
				records = append(records, found)
			}
		}
	})
	return records
}

// list answers with rows as the query asks for them.
func list[T any](r *request, rows []T, identify func(T) (vhost, name string), describe func([]T) []any) (any, error) {
	answer, err := listing.List[T]{Rows: rows, Identify: identify, Describe: describe}.Answer(r.query)
	if err != nil {
		return nil, badRequest("%s", err)
	}
	return answer, nil
}

// each describes rows one at a time.
func each[T, V any](describe func(T) V) func([]T) []any {
	return func(rows []T) []any {
		objects := make([]any, len(rows))
		for i, row := range rows {
			objects[i] = describe(row)
		}
		return objects
	}
}

// measured returns a measure that can be shown with the samples that were asked for.
func (r *request) measured(m *statistics.Measure) measured { return measured{m, &r.times} }

// listMeasured is list for rows that each come with the samples that were asked for. It puts them in order without any.
func listMeasured[T any](r *request, rows []T, identify func(T) (vhost, name string), describe func(*request, []T) []any) (any, error) {
	var tooLarge error
	l := listing.List[T]{Rows: rows, Identify: identify, Describe: func(rows []T) []any {
		if tooLarge = r.times.checkRoom(len(rows)); tooLarge != nil {
			return make([]any, len(rows))
		}
		return describe(r, rows)
	}}
	if len(r.times.all) > 0 && !strings.Contains(r.query.Get("sort"), "_details.avg") { // averages come of the samples
		bare := *r
		bare.times = times{}
		l.Outline = func(rows []T) []any { return describe(&bare, rows) }
	}
	answer, err := l.Answer(r.query)
	if err != nil {
		return nil, badRequest("%s", err)
	}
	return answer, tooLarge
}
