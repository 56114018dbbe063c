package config

import (
	"slices"
	"strings"
)

// RabbitMQ's other keys, each standing for itself and all below it.
var (
	// inherent gives the values at which a key describes what warren does anyway.
	inherent = map[string][]string{
		"log.console": {"true"}, "log.file": {"false"},
		"ssl_options": {"none"}, "ssl_options.crl_check": {"false"}, "prometheus.authentication.enabled": {"false"},
		"auth_backends":                 {"internal", "rabbit_auth_backend_internal"},
		"definitions.import_backend":    {"local_filesystem", "local", "rabbit_definitions_import_local_filesystem"},
		"definitions.hashing.algorithm": {"sha256"},
		"management.listener.ssl":       {"false"}, "management.disable_basic_auth": {"false"},
	}

	// guarding keys decide who gets in, or what they find. To go on without them could expose data.
	guarding = []string{
		"ssl_options", "prometheus.ssl", "prometheus.authentication", "trust_store",
		"auth_backends", "auth_cache", "auth_http", "auth_ldap", "auth_oauth2",
		"default_users", "credential_validator",
		"definitions", "management.ssl", "management.listener.ssl", "management.disable_basic_auth", "management.restrictions",
	}

	// ignored keys tune Erlang, or a feature that warren does not have.
	ignored = strings.Fields(`
		aws background_gc_enabled background_gc_target_interval channel_max_per_node classic_queue
		cluster_exchange_limit cluster_formation cluster_keepalive_interval cluster_partition_handling
		cluster_queue_limit cluster_tags collect_statistics collect_statistics_interval
		consumer_max_per_channel credentials_obfuscation default_limits default_policies
		default_worker_pool_size delegate_count deprecated_features distributed_cookie distribution erlang
		event_exchange exchange_types federation hipe_compile http_dispatch initial_frame_max
		link_max_per_session log management management_agent memory_monitor_interval message_interceptors
		message_store_shutdown_timeout metadata_store mirroring_sync_batch_size mirroring_sync_max_throughput
		mnesia_table_loading_retry_limit mnesia_table_loading_retry_timeout motd_file mqtt net_ticktime
		node_tags num_acceptors prevent_startup_if_node_was_reset product prometheus
		queue_index_embed_msgs_below queue_master_locator queue_types quorum_queue raft
		ranch_connection_max reverse_dns_lookups runtime_parameters session_max_per_connection shovel
		socket_writer ssl_allow_poodle_attack stomp stream sysmon_handler tcp_listen_options tracing
		vhost_max vhost_restart_strategy vm_memory_calculation_strategy
		vm_memory_high_watermark_paging_ratio web_mqtt web_stomp`)

	// ignoredVariables are their like among RabbitMQ's variables.
	ignoredVariables = strings.Fields(`
		RABBITMQ_ADVANCED_CONFIG_FILE RABBITMQ_CONF_ENV_FILE RABBITMQ_DIST_PORT RABBITMQ_ENABLED_PLUGINS_FILE
		RABBITMQ_ERLANG_COOKIE RABBITMQ_FEATURE_FLAGS RABBITMQ_LOGS RABBITMQ_LOG_BASE RABBITMQ_MNESIA_BASE
		RABBITMQ_MNESIA_DIR RABBITMQ_PLUGINS_DIR RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS RABBITMQ_SERVER_ERL_ARGS
		RABBITMQ_USE_LONGNAME`)
)

func under(key string) func(family string) bool {
	return func(family string) bool { return key == family || strings.HasPrefix(key, family+".") }
}

func isInherent(key, value string) bool {
	for family, values := range inherent {
		// Below the log keys are others, of other meanings.
		if (key == family || under(key)(family) && !under(key)("log")) && slices.Contains(values, strings.ToLower(value)) {
			return true
		}
	}
	return false
}

// isTLSTuning reports whether a key chooses among things that Go's TLS chooses safely by itself.
func isTLSTuning(key string) bool {
	for _, family := range []string{"ssl_options.", "management.ssl.", "prometheus.ssl."} {
		if rest, found := strings.CutPrefix(key, family); found {
			switch first, _, _ := strings.Cut(rest, "."); first {
			case "ciphers", "honor_cipher_order", "honor_ecc_order", "client_renegotiation", "secure_renegotiate", "reuse_sessions",
				"dhfile", "hibernate_after", "log_alert", "log_level", "bypass_pem_cache", "compress", "backlog",
				"idle_timeout", "inactivity_timeout", "request_timeout", "shutdown_timeout", "max_keepalive":
				return true
			}
		}
	}
	return false
}
