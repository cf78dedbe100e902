# The values that every release of Bitnami's chart needs. bitnami.jq finds the others. See docs/migrate/bitnami.md.
persistence:
  claimName: data
  mountPath: /bitnami/zookeeper
  dataDir: /bitnami/zookeeper/data
logVolume:
  claimName: data-log
sasl:
  peerPasswordKey: quorum-learner-password
settings:
  # Bitnami's members have a fixed membership.
  reconfigEnabled: false
  # Sessions can go back only with passwords that Apache can check.
  zabkeeper.sessionPasswords: apache
updateStrategy:
  # As in Bitnami's chart. A rollback to that then leaves the partition alone that pods.sh has set.
  rollingUpdate: {}
