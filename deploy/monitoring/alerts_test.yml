# Run with: promtool test rules alerts_test.yml
# Each alert is silent a minute before it is due, and then fires.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="warren", instance="a"}', values: 1 0x20}
    alert_rule_test:
      - {alertname: WarrenNodeDown, eval_time: 2m}
      - alertname: WarrenNodeDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: critical}
            exp_annotations: {summary: "The node does not answer."}
  - interval: 1m
    input_series:
      - {series: 'warren_metadata_has_leader{job="warren", instance="a"}', values: 1 0x20}
    alert_rule_test:
      - {alertname: WarrenNoMajority, eval_time: 2m}
      - alertname: WarrenNoMajority
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: critical}
            exp_annotations: {summary: "The node reaches no majority, so queues and users cannot be changed."}
  - interval: 1m
    input_series:
      - {series: 'warren_cluster_alarm{job="warren", instance="a"}', values: 0 1x20}
    alert_rule_test:
      - {alertname: WarrenPublishersBlocked, eval_time: 1m}
      - alertname: WarrenPublishersBlocked
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: critical}
            exp_annotations: {summary: "A node is low on memory or disk, and publishers are blocked."}
  - interval: 1m
    input_series:
      - {series: 'rabbitmq_disk_space_available_bytes{job="warren", instance="a"}', values: 100000-1000x20}
      - {series: 'rabbitmq_disk_space_available_limit_bytes{job="warren", instance="a"}', values: 256x20}
    alert_rule_test:
      - {alertname: WarrenDiskFilling, eval_time: 10m}
      - alertname: WarrenDiskFilling
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: warning}
            exp_annotations: {summary: "At this rate the disk alarm comes within four hours."}
  - interval: 1m
    input_series:
      - {series: 'warren_sync_duration_seconds_bucket{job="warren", instance="a", le="0.25"}', values: 0+90x20}
      - {series: 'warren_sync_duration_seconds_bucket{job="warren", instance="a", le="1"}', values: 0+100x20}
      - {series: 'warren_sync_duration_seconds_bucket{job="warren", instance="a", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: WarrenSlowDisk, eval_time: 10m}
      - alertname: WarrenSlowDisk
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: warning}
            exp_annotations: {summary: "One sync in a hundred takes over 250 ms, and confirms wait for it."}
  - interval: 1m
    input_series:
      - {series: 'warren_queue_replica_lag_entries{job="warren", instance="a"}', values: 0 20000x20}
    alert_rule_test:
      - {alertname: WarrenReplicaLagging, eval_time: 10m}
      - alertname: WarrenReplicaLagging
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: warning}
            exp_annotations: {summary: "A replica is far behind, so its queue cannot spare another node."}
  - interval: 1m
    input_series:
      - {series: 'warren_queue_oldest_message_age_seconds{job="warren", instance="a"}', values: 0 1000+60x20}
    alert_rule_test:
      - {alertname: WarrenMessagesWaiting, eval_time: 5m}
      - alertname: WarrenMessagesWaiting
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: warning}
            exp_annotations: {summary: "A message has waited for a consumer for over 15 minutes."}
  - interval: 1m
    input_series:
      - {series: 'rabbitmq_global_messages_unroutable_dropped_total{job="warren", instance="a"}', values: 0+5x20}
    alert_rule_test:
      - {alertname: WarrenUnroutableMessages, eval_time: 10m}
      - alertname: WarrenUnroutableMessages
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: warning}
            exp_annotations: {summary: "Messages keep matching no queue, and are dropped. See warren ctl list_unroutable."}
  - interval: 1m
    input_series:
      - {series: 'warren_drained{job="warren", instance="a"}', values: 0 1x40}
    alert_rule_test:
      - {alertname: WarrenLeftDrained, eval_time: 30m}
      - alertname: WarrenLeftDrained
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: warning}
            exp_annotations: {summary: "The node is still drained. See warren ctl revive."}
  - interval: 1m
    input_series:
      - {series: 'warren_certificate_expiry_timestamp_seconds{job="warren", instance="a"}', values: 1209630x20}
    alert_rule_test:
      - {alertname: WarrenCertificateExpiring, eval_time: 5m}
      - alertname: WarrenCertificateExpiring
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: warren, instance: a, severity: warning}
            exp_annotations: {summary: "A certificate expires within two weeks."}
