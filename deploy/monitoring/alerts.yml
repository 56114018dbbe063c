# Rules for Prometheus. The first takes the nodes to be scraped by a job called warren.
groups:
  - name: warren
    rules:
      - alert: WarrenNodeDown
        expr: up{job="warren"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The node does not answer.
      - alert: WarrenNoMajority
        expr: warren_metadata_has_leader == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The node reaches no majority, so queues and users cannot be changed.
      - alert: WarrenPublishersBlocked
        expr: warren_cluster_alarm == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A node is low on memory or disk, and publishers are blocked.
      - alert: WarrenDiskFilling
        expr: predict_linear(rabbitmq_disk_space_available_bytes[30m], 4 * 3600) < rabbitmq_disk_space_available_limit_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: At this rate the disk alarm comes within four hours.
      - alert: WarrenSlowDisk
        expr: histogram_quantile(0.99, rate(warren_sync_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One sync in a hundred takes over 250 ms, and confirms wait for it.
      - alert: WarrenReplicaLagging
        expr: warren_queue_replica_lag_entries > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A replica is far behind, so its queue cannot spare another node.
      - alert: WarrenMessagesWaiting
        expr: warren_queue_oldest_message_age_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A message has waited for a consumer for over 15 minutes.
      - alert: WarrenUnroutableMessages
        expr: increase(rabbitmq_global_messages_unroutable_dropped_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Messages keep matching no queue, and are dropped. See warren ctl list_unroutable.
      - alert: WarrenLeftDrained
        expr: warren_drained == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The node is still drained. See warren ctl revive.
      - alert: WarrenCertificateExpiring
        expr: warren_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A certificate expires within two weeks.
