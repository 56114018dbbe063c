package broker

import "github.com/warrenmq/warren/cluster/metadata"

// Seed is the first user and virtual host. They are created once, at the first start.
type Seed struct {
	User, Password, VHost string
	Tags                  []string
}

func (s Seed) plant(c *metadata.Change) error {
	if metadata.Get(c.View, &metadata.Cluster{}) != nil {
		return nil
	}
	c.Put(&metadata.Cluster{ID: metadata.NewID()})
	c.Put(&metadata.User{Name: s.User, PasswordHash: hashPassword(s.Password), Tags: s.Tags})
	createVHost(c, s.VHost)
	return nil
}

func createVHost(c *metadata.Change, name string) {
	c.Put(&metadata.VHost{Name: name})
	for _, e := range []metadata.Exchange{
		{Name: "amq.direct", Type: "direct"},
		{Name: "amq.fanout", Type: "fanout"},
		{Name: "amq.topic", Type: "topic"},
		{Name: "amq.headers", Type: "headers"},
		{Name: "amq.match", Type: "headers"},
		{Name: "amq.rabbitmq.trace", Type: "topic", Internal: true},
	} {
		e.VHost, e.Durable = name, true
		c.Put(&e)
	}
}
