package config

import (
	"errors"
	"log/slog"
	"math"
	"strings"
	"time"
)

// Setting is one thing that can be set.
type Setting struct {
	// Key is its name in a file. One that ends in ".*" takes any name there.
	Key string
	// Flag, if it has one, also gives it a WARREN_ variable; Usage describes the flag.
	Flag, Usage string
	// RabbitMQVariable is what sets it in RabbitMQ's containers.
	RabbitMQVariable string
	// credential marks a value that must be unambiguous, and is never shown.
	credential bool

	apply applier
}

// applier stores a value. The name is what stood for the "*" in the key.
type applier func(c *Config, name, value string) error

// Variable returns the name of the flag's variable.
func Variable(flag string) string {
	return "WARREN_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

var knownMechanisms = []string{"PLAIN", "AMQPLAIN", "ANONYMOUS"}

// Settings lists every setting.
var Settings = []Setting{
	{Key: "data_dir", Flag: "data-dir", Usage: "keep the node's data in `DIR` (default ./warren-data)",
		apply: into(func(c *Config) *string { return &c.DataDir }, text)},
	{Key: "bind", Flag: "bind", Usage: "listen on `ADDR` only (default: every address)",
		apply: into(func(c *Config) *string { return &c.Bind }, host)},
	{Key: "nodename", Flag: "node-name", Usage: "call the node `NAME` (default warren@HOST)", RabbitMQVariable: "RABBITMQ_NODENAME",
		apply: into(func(c *Config) *string { return &c.NodeName }, text)},
	{Key: "cluster_name", apply: into(func(c *Config) *string { return &c.ClusterName }, text)},
	{Key: "pid_file", RabbitMQVariable: "RABBITMQ_PID_FILE", apply: into(func(c *Config) *string { return &c.PIDFile }, text)},
	{Key: "storage.engine", apply: into(func(c *Config) *string { return &c.Engine }, oneOf("pebble", "memory"))},

	{Key: "cluster.secret_file", Flag: "secret-file", Usage: "be one of the nodes that share the secret in `FILE`, any text of 16 bytes or more",
		apply: into(func(c *Config) *string { return &c.Cluster.SecretFile }, text)},
	{Key: "cluster.join", Flag: "join", Usage: "look for the cluster at `HOSTS`, separated by commas; this node may be among them",
		apply: into(func(c *Config) *[]string { return &c.Cluster.Join }, hostList)},
	{Key: "cluster.bootstrap_expect", Flag: "bootstrap-expect", Usage: "found a cluster once `N` new nodes have met, unless there is one",
		apply: into(func(c *Config) *int64 { return &c.Cluster.Expect }, clusterSize)},
	{Key: "cluster.advertise", Flag: "advertise", Usage: "have other nodes reach this one at `HOST` (default: the bound address, or the host's name)",
		apply: into(func(c *Config) *string { return &c.Cluster.Advertise }, reachableHost)},
	{Key: "cluster.port", apply: into(func(c *Config) *int64 { return &c.Cluster.Port }, fixedPort)},
	{Key: "cluster.gossip_port", apply: into(func(c *Config) *int64 { return &c.Cluster.GossipPort }, fixedPort)},
	{Key: "cluster.metadata_port", apply: into(func(c *Config) *int64 { return &c.Cluster.MetadataPort }, fixedPort)},
	{Key: "cluster_formation.classic_config.nodes.*", apply: intoMap(func(c *Config) map[string]string { return c.Cluster.listed }, hostOfNode)},
	{Key: sizeHintKey, apply: into(func(c *Config) *int64 { return &c.Cluster.sizeHint }, clusterSize)},

	{Key: "listeners.tcp.default", RabbitMQVariable: "RABBITMQ_NODE_PORT",
		apply: func(c *Config, _, value string) error { return addListener(c, "default", value) }},
	{Key: "listeners.tcp.*", apply: addListener},
	{Key: "listeners.tcp", apply: none(func(c *Config) { c.Listeners = map[string]Listener{} })},

	{Key: "stream.listeners.tcp.*", apply: func(c *Config, name, value string) error { return putListener(&c.Stream.Listeners, name, value) }},
	{Key: "stream.listeners.tcp", apply: none(func(c *Config) { c.Stream.Listeners = map[string]Listener{} })},
	{Key: "stream.advertised_host", apply: into(func(c *Config) *string { return &c.Stream.AdvertisedHost }, host)},
	{Key: "stream.advertised_port", apply: into(func(c *Config) *int64 { return &c.Stream.AdvertisedPort }, fixedPort)},
	{Key: "stream.frame_max", apply: into(func(c *Config) *int64 { return &c.Stream.FrameMax }, size(4<<10, 64<<20))},
	{Key: "stream.heartbeat", apply: into(func(c *Config) *time.Duration { return &c.Stream.Heartbeat }, duration(time.Second, 0, math.MaxUint16))},

	{Key: "default_user", RabbitMQVariable: "RABBITMQ_DEFAULT_USER", credential: true,
		apply: into(func(c *Config) *string { return &c.DefaultUser }, text)},
	{Key: "default_pass", RabbitMQVariable: "RABBITMQ_DEFAULT_PASS", credential: true,
		apply: into(func(c *Config) *string { return &c.DefaultPassword }, password)},
	{Key: "default_vhost", RabbitMQVariable: "RABBITMQ_DEFAULT_VHOST", apply: into(func(c *Config) *string { return &c.DefaultVHost }, text)},
	{Key: "default_user_tags.*", apply: intoMap(func(c *Config) map[string]bool { return c.DefaultUserTags }, boolean)},
	{Key: "loopback_users.*", apply: intoMap(func(c *Config) map[string]bool { return c.LoopbackUsers }, boolean)},
	{Key: "loopback_users", apply: none(func(c *Config) { clear(c.LoopbackUsers) })},
	{Key: "auth_mechanisms.*", apply: intoMap(func(c *Config) map[string]string { return c.mechanisms }, oneOf(knownMechanisms...))},
	{Key: "anonymous_login_user", credential: true, apply: into(func(c *Config) *string { return &c.AnonymousUser }, textOrNone)},
	{Key: "anonymous_login_pass", credential: true, apply: into(func(c *Config) *string { return &c.AnonymousPassword }, password)},

	{Key: "heartbeat", apply: into(func(c *Config) *time.Duration { return &c.Heartbeat }, duration(time.Second, 0, math.MaxUint16))},
	{Key: "handshake_timeout", apply: into(func(c *Config) *time.Duration { return &c.HandshakeTimeout }, duration(time.Millisecond, 1, 3600_000))},
	{Key: "consumer_timeout", apply: into(func(c *Config) *time.Duration { return &c.ConsumerTimeout }, duration(time.Millisecond, 0, tenYearsMillis))},
	{Key: "frame_max", apply: into(func(c *Config) *int64 { return &c.FrameMax }, size(4<<10, 1<<20))},
	{Key: "channel_max", apply: into(func(c *Config) *int64 { return &c.ChannelMax }, integer(0, math.MaxUint16))},
	{Key: "max_message_size", apply: into(func(c *Config) *int64 { return &c.MaxMessageSize }, size(1, 512<<20))},

	{Key: "vm_memory_high_watermark.relative", apply: into(func(c *Config) *float64 { return &c.MemoryWatermark.Relative }, share(1))},
	{Key: "vm_memory_high_watermark.absolute", apply: into(func(c *Config) **int64 { return &c.MemoryWatermark.Absolute }, optionalSize)},
	{Key: "total_memory_available_override_value", apply: into(func(c *Config) *int64 { return &c.TotalMemory }, size(1, math.MaxInt64))},
	{Key: "disk_free_limit.relative", apply: into(func(c *Config) *float64 { return &c.DiskFreeLimit.Relative }, share(1000))},
	{Key: "disk_free_limit.absolute", apply: into(func(c *Config) **int64 { return &c.DiskFreeLimit.Absolute }, optionalSize)},

	{Key: "log.console.level", apply: into(func(c *Config) *slog.Level { return &c.LogLevel }, logLevel)},
	{Key: "log.default.level", apply: into(func(c *Config) *slog.Level { return &c.LogLevel }, logLevel)},
	{Key: "log.console.formatter", apply: into(func(c *Config) *string { return &c.LogFormat }, oneOf("plaintext", "json"))},
	{Key: "default_queue_type", apply: into(func(c *Config) *string { return &c.DefaultQueueType }, oneOf("classic", "quorum", "stream"))},
	{Key: "queue_leader_locator", apply: into(func(c *Config) *string { return &c.QueueLeaderLocator }, oneOf("client-local", "balanced"))},
}

const tenYearsMillis = 10 * 365 * 24 * 3600_000

func into[T any](field func(*Config) *T, parse func(string) (T, error)) applier {
	return func(c *Config, _, value string) (err error) {
		*field(c), err = parse(value)
		return err
	}
}

func intoMap[T any](field func(*Config) map[string]T, parse func(string) (T, error)) applier {
	return func(c *Config, name, value string) (err error) {
		field(c)[name], err = parse(value)
		return err
	}
}

func none(apply func(*Config)) applier {
	return func(c *Config, _, value string) error {
		if !strings.EqualFold(value, "none") {
			return errors.New("want none, or a name after the key and a dot")
		}
		apply(c)
		return nil
	}
}

func addListener(c *Config, name, value string) error { return putListener(&c.Listeners, name, value) }

func putListener(listeners *map[string]Listener, name, value string) (err error) {
	if *listeners == nil {
		*listeners = make(map[string]Listener)
	}
	(*listeners)[name], err = listener(value)
	return err
}
