# Prometheus alert rules for lapse's metrics-port. They expect the job to be called "lapse".
groups:
  - name: lapse
    rules:
      - alert: LapseDown
        expr: up{job="lapse"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The node does not answer on its metrics-port."}

      - alert: LapseNotReady
        expr: lapse_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The node refuses reads. The reply to PING says why."}

      - alert: LapseReplicaLinkDown
        expr: lapse_primary_link_up == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The replica does not follow its primary."}

      - alert: LapseReplicaLagging
        expr: lapse_replica_lag_seconds > 1 and lapse_primary_link_up == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The replica may be more than a second behind."}

      - alert: LapseFreshReadsFailing
        expr: increase(lapse_fresh_reads_timed_out_total[5m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Fresh reads failed, since the primary did not answer in time."}

      - alert: LapseForwardingFailing
        expr: >
          increase(lapse_forwarded_not_run_total[5m]) > 0
          or increase(lapse_forwarded_unconfirmed_total[5m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Forwarded commands were not taken by a primary, or their answers were lost."}

      - alert: LapseCoordinatorDown
        expr: lapse_coordinator_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The node cannot use etcd, so the next failure stops its shard."}

      - alert: LapseShardTrouble
        expr: lapse_shard_trouble == 1 and lapse_coordinator_up == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The node cannot do its part in its shard. lapse-ctl status says why."}

      - alert: LapseShardDegraded
        expr: lapse_shard_in_sync_members < lapse_shard_members and lapse_shard_serving == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A member of the shard is not in sync, so it cannot take over."}

      - alert: LapseFailingOverOften
        expr: increase(lapse_shard_failovers_total[15m]) > 5
        labels: {severity: warning}
        annotations: {summary: "The primary keeps changing. failover-after-ms may be too short."}

      - alert: LapseExpiryLate
        expr: >
          rate(lapse_expire_lateness_seconds_total[5m])
          / rate(lapse_expired_keys_active_total[5m]) > 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Keys are deleted more than a second after their deadline, on average."}

      - alert: LapseKeysOverdue
        expr: lapse_overdue_keys > 10000 and lapse_primary == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Expired keys pile up on the primary."}

      - alert: LapseMemoryNearlyFull
        expr: >
          (lapse_memory_used_bytes - lapse_memory_not_counted_bytes) / (lapse_memory_max_bytes > 0) > 0.9
          and lapse_memory_evicts == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Writes will soon be refused, since the policy is noeviction."}

      - alert: LapseConnectionsRejected
        expr: increase(lapse_connections_rejected_total[5m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Clients were turned away, by maxclients or protected mode."}

      - alert: LapseDiskFailing
        expr: lapse_rdb_last_save_ok * lapse_aof_last_write_ok * lapse_aof_last_rewrite_ok == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The node cannot write its files. Its log says why."}

      # These two happen just after a start, so the first scrape may already see the count at 1.
      - alert: LapseDataSetAside
        expr: >
          increase(lapse_set_aside_saves_total[1h]) > 0
          or (lapse_set_aside_saves_total > 0 and lapse_uptime_seconds < 3600)
        labels: {severity: critical}
        annotations: {summary: "The node dropped writes that its primary lacks. They are in set-aside-TIME.rdb."}

      - alert: LapseRecovered
        expr: lapse_recoveries_total > 0 and lapse_uptime_seconds < 3600
        labels: {severity: info}
        annotations: {summary: "The primary restarted, and got its data back from a replica."}

      - alert: LapseClockStepped
        expr: increase(lapse_clock_steps_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "The wall clock jumped. A step forward on a primary expires keys early."}
