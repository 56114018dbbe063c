package metadata

import (
	"encoding/json"

	"github.com/warrenmq/warren/protocol/field"
)

// User is someone who may log in.
type User struct {
	Name string `json:"-"`
	// PasswordHash is four bytes of salt, and the hash of the salt and the password. With none, no password is right.
	PasswordHash []byte `json:"password_hash"`
	// Hashing is sha256, sha512 or md5.
	Hashing string   `json:"hashing"`
	Tags    []string `json:"tags,omitempty"`
	// Limits may hold max-connections and max-channels. A negative one is none.
	Limits map[string]int64 `json:"limits,omitempty"`
}

func (u *User) identity() (string, []*string) { return "user", []*string{&u.Name} }

// Permission lets a user into a virtual host. Each pattern says to which names there it has that right.
type Permission struct {
	VHost     string `json:"-"`
	User      string `json:"-"`
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

func (p *Permission) identity() (string, []*string) {
	return "permission", []*string{&p.VHost, &p.User}
}

// TopicPermission limits the routing keys with which a user publishes to a topic exchange, and binds from it.
type TopicPermission struct {
	VHost    string `json:"-"`
	User     string `json:"-"`
	Exchange string `json:"-"`
	Write    string `json:"write"`
	Read     string `json:"read"`
}

func (p *TopicPermission) identity() (string, []*string) {
	return "topic-permission", []*string{&p.VHost, &p.User, &p.Exchange}
}

// The classes of policy.
const (
	UserPolicy     = "policy"
	OperatorPolicy = "operator"
)

// Policy gives settings to the queues and exchanges whose names match its pattern.
type Policy struct {
	VHost      string      `json:"-"`
	Class      string      `json:"-"`
	Name       string      `json:"-"`
	Pattern    string      `json:"pattern"`
	ApplyTo    string      `json:"apply_to"`
	Priority   int64       `json:"priority,omitempty"`
	Definition field.Table `json:"definition"`
}

func (p *Policy) identity() (string, []*string) {
	return "policy", []*string{&p.VHost, &p.Class, &p.Name}
}

// Parameter is a value that the broker keeps for others. A global one has no virtual host and no component.
type Parameter struct {
	VHost     string          `json:"-"`
	Component string          `json:"-"`
	Name      string          `json:"-"`
	Value     json.RawMessage `json:"value"`
}

func (p *Parameter) identity() (string, []*string) {
	return "parameter", []*string{&p.VHost, &p.Component, &p.Name}
}

// DeleteUser removes a user with its permissions.
func (c *Change) DeleteUser(u *User) {
	deleteWhere(c, func(p *TopicPermission) bool { return p.User == u.Name })
	deleteWhere(c, func(p *Permission) bool { return p.User == u.Name })
	c.Delete(u)
}

// DeleteVHost removes a virtual host with all that is in it.
func (c *Change) DeleteVHost(v *VHost) {
	deleteWhere(c, func(b *Binding) bool { return b.VHost == v.Name })
	for q := range All[Queue](c.View) {
		if q.VHost == v.Name {
			c.DeleteQueues(q)
		}
	}
	deleteWhere(c, func(e *Exchange) bool { return e.VHost == v.Name })
	deleteWhere(c, func(p *Parameter) bool { return p.VHost == v.Name })
	deleteWhere(c, func(p *Policy) bool { return p.VHost == v.Name })
	deleteWhere(c, func(p *TopicPermission) bool { return p.VHost == v.Name })
	deleteWhere(c, func(p *Permission) bool { return p.VHost == v.Name })
	c.Delete(v)
}

func deleteWhere[T any, R interface {
	*T
	Record
}](c *Change, chosen func(R) bool) {
	for record := range All[T, R](c.View) {
		if chosen(record) {
			c.Delete(record)
		}
	}
}
