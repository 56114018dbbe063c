package config

import (
	"strings"
)

// RabbitMQ's other keys, each standing for itself and all below it.
var (
	// inherent gives the one value at which a key describes what warren does anyway.
	inherent = map[string]string{
		"log.console": "true", "log.file": "false",
		"listeners.ssl": "none", "stream.listeners.ssl": "none", "ssl_options": "none", "proxy_protocol": "false",
		"auth_backends": "internal", "default_permissions": ".*",
		"password_hashing_module": "rabbit_password_hashing_sha256",
	}

	// guarding keys decide who gets in, or what they find. To go on without them could expose data.
	guarding = []string{
		"listeners.ssl", "stream.listeners.ssl", "ssl_options", "proxy_protocol", "trust_store",
		"auth_backends", "auth_cache", "auth_http", "auth_ldap", "auth_oauth2",
		"default_permissions", "default_users", "credential_validator", "password_hashing_module",
		"load_definitions", "definitions", "management.load_definitions",
	}

	// ignored keys tune Erlang, or a feature that warren does not have.
	ignored = strings.Fields(`
		aws background_gc_enabled background_gc_target_interval channel_max_per_node classic_queue
		cluster_exchange_limit cluster_formation cluster_keepalive_interval cluster_partition_handling
		cluster_queue_limit cluster_tags collect_statistics collect_statistics_interval connection_max
		consumer_max_per_channel credentials_obfuscation default_limits default_policies
		default_worker_pool_size delegate_count deprecated_features distributed_cookie distribution erlang
		event_exchange exchange_types federation hipe_compile http_dispatch initial_frame_max
		link_max_per_session log management management_agent memory_monitor_interval message_interceptors
		message_store_shutdown_timeout metadata_store mirroring_sync_batch_size mirroring_sync_max_throughput
		mnesia_table_loading_retry_limit mnesia_table_loading_retry_timeout motd_file mqtt net_ticktime
		node_tags num_acceptors prevent_startup_if_node_was_reset product prometheus proxy_protocol_timeout
		queue_index_embed_msgs_below queue_master_locator queue_types quorum_queue raft
		ranch_connection_max reverse_dns_lookups runtime_parameters session_max_per_connection shovel
		socket_writer ssl_allow_poodle_attack ssl_cert_login_from ssl_cert_login_san_index
		ssl_cert_login_san_type ssl_handshake_timeout stomp stream sysmon_handler tcp_listen_options tracing
		vhost_max vhost_restart_strategy vm_memory_calculation_strategy
		vm_memory_high_watermark_paging_ratio web_mqtt web_stomp`)
)

func under(key string) func(family string) bool {
	return func(family string) bool { return key == family || strings.HasPrefix(key, family+".") }
}

func isInherent(key, value string) bool {
	for family, holds := range inherent {
		// Below the log keys are others, of other meanings.
		if (key == family || under(key)(family) && !under(key)("log")) && strings.EqualFold(value, holds) {
			return true
		}
	}
	return false
}
