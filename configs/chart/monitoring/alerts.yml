# Prometheus alert rules. They expect one job per ensemble, whose name begins with zabkeeper or zookeeper.
# docs/operate/alerts.md says what to do about each.
groups:
  - name: zabkeeper
    rules:
      - alert: ZabKeeperAllServersDown
        expr: max by (job) (up{job=~"(zab|zoo)keeper.*"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No server of {{ $labels.job }} can be scraped"}

      - alert: ZabKeeperNoLeader
        expr: count by (job) (quorum_size) unless count by (job) (leader_uptime)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.job }} has no leader, and takes no writes"}

      - alert: ZabKeeperDigestMismatch
        expr: digest_mismatches_count > 0
        labels: {severity: critical}
        annotations: {summary: "The tree of {{ $labels.instance }} differs from its history"}

      - alert: ZabKeeperDiskStalled
        expr: zabkeeper_disk_stall_seconds > 10
        labels: {severity: critical}
        annotations: {summary: "The disk of {{ $labels.instance }} does not answer"}

      - alert: ZabKeeperDiskAlmostFull
        expr: zabkeeper_disk_free_bytes < 2^30
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has under 1 GiB left for its {{ $labels.dir }} directory"}

      - alert: ZabKeeperServerDown
        expr: up{job=~"(zab|zoo)keeper.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot be scraped"}

      - alert: ZabKeeperServerNotServing
        expr: sum without (role) (zabkeeper_role{role=~"leader|follower|observer|standalone"}) == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} runs, but is in no quorum"}

      - alert: ZabKeeperNoSpareVoter
        expr: synced_followers <= floor(quorum_size / 2) and quorum_size > 2
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "One more failure ends the quorum of {{ $labels.job }}"}

      - alert: ZabKeeperMemberDamaged
        expr: zabkeeper_damaged == 1
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has lost its data, and does not count until it has healed"}

      # Clients do not notice these, so nothing else tells of them. Elections that an operator has caused are left out.
      - alert: ZabKeeperFrequentElections
        expr: sum without (cause) (increase(zabkeeper_elections_total{cause!~"start|transfer|leader_stopped|reconfig"}[15m])) > 3
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} keeps losing its leader"}

      - alert: ZabKeeperFrequentRejoins
        expr: increase(zabkeeper_rejoins_total[15m]) > 5
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} keeps losing a leader that the others still follow"}

      # Beside a member without continuity, every election closes connections.
      - alert: ZabKeeperConnectionsClosed
        expr: increase(zabkeeper_election_connections_total{outcome="closed"}[10m]) > 0 and ignoring(outcome) min_over_time(zabkeeper_continuity[10m]) == 1
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} lost its leader, and could not keep its clients connected"}

      - alert: ZabKeeperFollowerLags
        expr: zabkeeper_follower_lag_txns > 10000
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Server {{ $labels.follower }} of {{ $labels.job }} is far behind its leader"}

      - alert: ZabKeeperSlowDisk
        expr: rate(zabkeeper_fsync_duration_seconds_sum[5m]) / rate(zabkeeper_fsync_duration_seconds_count[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A sync of the log of {{ $labels.instance }} takes over 100 ms on average"}

      - alert: ZabKeeperFewFileDescriptors
        expr: open_file_descriptor_count / max_file_descriptor_count > 0.7
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has used most of its file descriptors"}

      - alert: ZabKeeperConnectionsRefused
        expr: increase(connection_rejected[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} turns connections away"}

      - alert: ZabKeeperLimitReached
        expr: increase(zabkeeper_limit_refusals_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A client of {{ $labels.instance }} has met zabkeeper.{{ $labels.limit }}"}

      - alert: ZabKeeperCertificateExpires
        expr: zabkeeper_certificate_expiry_seconds < 14 * 86400
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.subject }} on {{ $labels.instance }} has under 14 days left"}

      # Only `zabkeeper backup --keep` sets the metric, once a backup is verified and stored. A member that was down then has an
      # older time, so the latest counts. The 26 hours suit a daily schedule.
      - alert: ZabKeeperBackupIsOld
        expr: time() - max by (job) (zabkeeper_last_backup_timestamp_seconds) > 26 * 3600
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The last backup of {{ $labels.job }} is over 26 hours old"}
