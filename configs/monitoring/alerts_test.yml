# promtool test rules configs/monitoring/alerts_test.yml
# Each case shows an alert silent at first and then firing. It also has series for which the alert must not fire.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="zabkeeper",instance="zk1"}', values: 0x30}
      - {series: 'up{job="zabkeeper",instance="zk2"}', values: 0x30}
      - {series: 'up{job="zookeeper-b",instance="b1"}', values: 1x30}
      - {series: 'up{job="zookeeper-b",instance="b2"}', values: 0x30}
      - {series: 'up{job="web",instance="w1"}', values: 0x30}
    alert_rule_test:
      - {alertname: ZabKeeperAllServersDown, eval_time: 0m}
      - alertname: ZabKeeperAllServersDown
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: zabkeeper}
            exp_annotations: {summary: "No server of zabkeeper can be scraped"}

  - interval: 1m
    input_series:
      - {series: 'quorum_size{job="zabkeeper",instance="zk1"}', values: 3x30}
      - {series: 'quorum_size{job="zabkeeper",instance="zk2"}', values: 3x30}
      - {series: 'leader_uptime{job="zabkeeper",instance="zk1"}', values: 1000 stale}
      - {series: 'quorum_size{job="zookeeper-b",instance="b1"}', values: 3x30}
      - {series: 'leader_uptime{job="zookeeper-b",instance="b1"}', values: 0+60000x30}
    alert_rule_test:
      - {alertname: ZabKeeperNoLeader, eval_time: 1m}
      - alertname: ZabKeeperNoLeader
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: zabkeeper}
            exp_annotations: {summary: "zabkeeper has no leader, and takes no writes"}

  - interval: 1m
    input_series:
      - {series: 'digest_mismatches_count{job="zabkeeper",instance="zk1"}', values: 0 0 1x28}
      - {series: 'digest_mismatches_count{job="zabkeeper",instance="zk2"}', values: 0x30}
    alert_rule_test:
      - {alertname: ZabKeeperDigestMismatch, eval_time: 1m}
      - alertname: ZabKeeperDigestMismatch
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: zabkeeper, instance: zk1}
            exp_annotations: {summary: "The tree of zk1 differs from its history"}

  - interval: 1m
    input_series:
      - {series: 'zabkeeper_disk_stall_seconds{job="zabkeeper",instance="zk1"}', values: 0 2 62}
      - {series: 'zabkeeper_disk_stall_seconds{job="zabkeeper",instance="zk2"}', values: 0 0.01 0.5}
    alert_rule_test:
      - {alertname: ZabKeeperDiskStalled, eval_time: 1m}
      - alertname: ZabKeeperDiskStalled
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: zabkeeper, instance: zk1}
            exp_annotations: {summary: "The disk of zk1 does not answer"}

  - interval: 1m
    input_series:
      - {series: 'zabkeeper_disk_free_bytes{job="zabkeeper",instance="zk1",dir="log"}', values: 2e9 1e9x29}
      - {series: 'zabkeeper_disk_free_bytes{job="zabkeeper",instance="zk1",dir="data"}', values: 2e9x30}
    alert_rule_test:
      - {alertname: ZabKeeperDiskAlmostFull, eval_time: 1m}
      - alertname: ZabKeeperDiskAlmostFull
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: zabkeeper, instance: zk1, dir: log}
            exp_annotations: {summary: "zk1 has under 1 GiB left for its log directory"}

  - interval: 1m
    input_series:
      - {series: 'up{job="zabkeeper",instance="zk1"}', values: 1 0x29}
      - {series: 'up{job="zabkeeper",instance="zk2"}', values: 1 1 1 0 1}
      - {series: 'up{job="web",instance="w1"}', values: 0x30}
    alert_rule_test:
      - {alertname: ZabKeeperServerDown, eval_time: 2m}
      - alertname: ZabKeeperServerDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: zabkeeper, instance: zk1}
            exp_annotations: {summary: "zk1 cannot be scraped"}

  - interval: 1m
    input_series:
      - {series: 'zabkeeper_role{job="zabkeeper",instance="zk1",role="follower"}', values: 1 0x29}
      - {series: 'zabkeeper_role{job="zabkeeper",instance="zk1",role="looking"}', values: 0 1x29}
      - {series: 'zabkeeper_role{job="zabkeeper",instance="zk2",role="follower"}', values: 0x30}
      - {series: 'zabkeeper_role{job="zabkeeper",instance="zk2",role="standalone"}', values: 1x30}
    alert_rule_test:
      - {alertname: ZabKeeperServerNotServing, eval_time: 2m}
      - alertname: ZabKeeperServerNotServing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: zabkeeper, instance: zk1}
            exp_annotations: {summary: "zk1 runs, but is in no quorum"}

  - interval: 1m
    input_series:
      - {series: 'synced_followers{job="zabkeeper",instance="zk1"}', values: 2 1x29}
      - {series: 'quorum_size{job="zabkeeper",instance="zk1"}', values: 3x30}
      - {series: 'synced_followers{job="zookeeper-b",instance="b1"}', values: 3x30}
      - {series: 'quorum_size{job="zookeeper-b",instance="b1"}', values: 5x30}
      - {series: 'synced_followers{job="zookeeper-c",instance="c1"}', values: 0x30}
      - {series: 'quorum_size{job="zookeeper-c",instance="c1"}', values: 1x30}
    alert_rule_test:
      - {alertname: ZabKeeperNoSpareVoter, eval_time: 5m}
      - alertname: ZabKeeperNoSpareVoter
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: zabkeeper, instance: zk1}
            exp_annotations: {summary: "One more failure ends the quorum of zabkeeper"}

  - interval: 1m
    input_series:
      - {series: 'zabkeeper_damaged{job="zabkeeper",instance="zk1"}', values: 0 0 1}
      - {series: 'zabkeeper_damaged{job="zabkeeper",instance="zk2"}', values: 0x30}
    alert_rule_test:
      - {alertname: ZabKeeperMemberDamaged, eval_time: 1m}
      - alertname: ZabKeeperMemberDamaged
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: zabkeeper, instance: zk1}
            exp_annotations: {summary: "zk1 has lost its data, and does not count until it has healed"}

  - interval: 1m
    input_series:
      - {series: 'zabkeeper_elections_total{job="zabkeeper",instance="zk1",cause="leader_silent"}', values: 0x15 1 2x14}
      - {series: 'zabkeeper_elections_total{job="zabkeeper",instance="zk1",cause="leader_closed"}', values: 0x20 1 2x9}
      - {series: 'zabkeeper_elections_total{job="zabkeeper",instance="zk2",cause="leader_silent"}', values: 0x15 1 2x14}
      - {series: 'zabkeeper_elections_total{job="zabkeeper",instance="zk2",cause="transfer"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: ZabKeeperFrequentElections, eval_time: 18m}
      - alertname: ZabKeeperFrequentElections
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: zabkeeper, instance: zk1}
            exp_annotations: {summary: "zk1 keeps losing its leader"}

  - interval: 1m
    input_series:
      - {series: 'zabkeeper_rejoins_total{job="zabkeeper",instance="zk1"}', values: 1x15 2+1x15}
      - {series: 'zabkeeper_rejoins_total{job="zabkeeper",instance="zk2"}', values: 1x15 2 3 4x13}
    alert_rule_test:
      - {alertname: ZabKeeperFrequentRejoins, eval_time: 18m}
      - alertname: ZabKeeperFrequentRejoins
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: zabkeeper, instance: zk1}
            exp_annotations: {summary: "zk1 keeps losing a leader that the others still follow"}

  - interval: 1m
    input_series:
      - {series: 'zabkeeper_election_connections_total{job="zabkeeper",instance="zk1",outcome="closed"}', values: 0 0 9}
      - {series: 'zabkeeper_continuity{job="zabkeeper",instance="zk1"}', values: 1x30}
      - {series: 'zabkeeper_election_connections_total{job="zabkeeper",instance="zk2",outcome="held"}', values: 0 0 9}
      - {series: 'zabkeeper_continuity{job="zabkeeper",instance="zk2"}', values: 1x30}
      - {series: 'zabkeeper_election_connections_total{job="zookeeper-b",instance="b1",outcome="closed"}', values: 0 0 9}
      - {series: 'zabkeeper_continuity{job="zookeeper-b",instance="b1"}', values: 0x30}
    alert_rule_test:
      - {alertname: ZabKeeperConnectionsClosed, eval_time: 1m}
      - alertname: ZabKeeperConnectionsClosed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: zabkeeper, instance: zk1, outcome: closed}
            exp_annotations: {summary: "zk1 lost its leader, and could not keep its clients connected"}

  - interval: 1m
    input_series:
      - {series: 'zabkeeper_follower_lag_txns{job="zabkeeper",instance="zk1",follower="2"}', values: 0 20000x29}
      - {series: 'zabkeeper_follower_lag_txns{job="zabkeeper",instance="zk1",follower="3"}', values: 500x30}
    alert_rule_test:
      - {alertname: ZabKeeperFollowerLags, eval_time: 5m}
      - alertname: ZabKeeperFollowerLags
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: zabkeeper, instance: zk1, follower: "2"}
            exp_annotations: {summary: "Server 2 of zabkeeper is far behind its leader"}

  - interval: 1m
    input_series:
      - {series: 'zabkeeper_fsync_duration_seconds_sum{job="zabkeeper",instance="zk1"}', values: 0+20x30}
      - {series: 'zabkeeper_fsync_duration_seconds_count{job="zabkeeper",instance="zk1"}', values: 0+100x30}
      - {series: 'zabkeeper_fsync_duration_seconds_sum{job="zabkeeper",instance="zk2"}', values: 0+1x30}
      - {series: 'zabkeeper_fsync_duration_seconds_count{job="zabkeeper",instance="zk2"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: ZabKeeperSlowDisk, eval_time: 10m}
      - alertname: ZabKeeperSlowDisk
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: zabkeeper, instance: zk1}
            exp_annotations: {summary: "A sync of the log of zk1 takes over 100 ms on average"}

  - interval: 1m
    input_series:
      - {series: 'open_file_descriptor_count{job="zabkeeper",instance="zk1"}', values: 100 750x29}
      - {series: 'max_file_descriptor_count{job="zabkeeper",instance="zk1"}', values: 1024x30}
      - {series: 'open_file_descriptor_count{job="zabkeeper",instance="zk2"}', values: 700x30}
      - {series: 'max_file_descriptor_count{job="zabkeeper",instance="zk2"}', values: 1024x30}
    alert_rule_test:
      - {alertname: ZabKeeperFewFileDescriptors, eval_time: 5m}
      - alertname: ZabKeeperFewFileDescriptors
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: zabkeeper, instance: zk1}
            exp_annotations: {summary: "zk1 has used most of its file descriptors"}

  - interval: 1m
    input_series:
      - {series: 'connection_rejected{job="zabkeeper",instance="zk1"}', values: 0 0 3}
      - {series: 'connection_rejected{job="zabkeeper",instance="zk2"}', values: 7x30}
    alert_rule_test:
      - {alertname: ZabKeeperConnectionsRefused, eval_time: 1m}
      - alertname: ZabKeeperConnectionsRefused
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: zabkeeper, instance: zk1}
            exp_annotations: {summary: "zk1 turns connections away"}

  - interval: 1m
    input_series:
      - {series: 'zabkeeper_limit_refusals_total{job="zabkeeper",instance="zk1",limit="maxWatches"}', values: 0 0 1}
      - {series: 'zabkeeper_limit_refusals_total{job="zabkeeper",instance="zk1",limit="maxPathDepth"}', values: 7x30}
    alert_rule_test:
      - {alertname: ZabKeeperLimitReached, eval_time: 1m}
      - alertname: ZabKeeperLimitReached
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: zabkeeper, instance: zk1, limit: maxWatches}
            exp_annotations: {summary: "A client of zk1 has met zabkeeper.maxWatches"}

  - interval: 1m
    input_series:
      - {series: 'zabkeeper_certificate_expiry_seconds{job="zabkeeper",instance="zk1",subject="CN=zk1"}', values: 1209700-60x30}
      - {series: 'zabkeeper_certificate_expiry_seconds{job="zabkeeper",instance="zk1",subject="CN=ca"}', values: 9e7x30}
    alert_rule_test:
      - {alertname: ZabKeeperCertificateExpires, eval_time: 1m}
      - alertname: ZabKeeperCertificateExpires
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: zabkeeper, instance: zk1, subject: "CN=zk1"}
            exp_annotations: {summary: "CN=zk1 on zk1 has under 14 days left"}

  # In the job zabkeeper the backups end at 1 h. In zabkeeper-daily they go on, and zk5 has missed the second.
  # The job zabkeeper-none has never had one.
  - interval: 5m
    input_series:
      - {series: 'zabkeeper_last_backup_timestamp_seconds{job="zabkeeper",instance="zk1"}', values: _x12 3600x100 _x3 3600x300}
      - {series: 'zabkeeper_last_backup_timestamp_seconds{job="zabkeeper",instance="zk2"}', values: _x12 3600x400}
      - {series: 'zabkeeper_last_backup_timestamp_seconds{job="zabkeeper-daily",instance="zk4"}', values: 1x288 86400x130}
      - {series: 'zabkeeper_last_backup_timestamp_seconds{job="zabkeeper-daily",instance="zk5"}', values: 1x420}
      - {series: 'up{job="zabkeeper-none",instance="zk6"}', values: 1x420}
    alert_rule_test:
      - {alertname: ZabKeeperBackupIsOld, eval_time: 27h}
      - alertname: ZabKeeperBackupIsOld
        eval_time: 27h30m
        exp_alerts:
          - exp_labels: {severity: warning, job: zabkeeper}
            exp_annotations: {summary: "The last backup of zabkeeper is over 26 hours old"}
