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
  # Kubernetes makes this a partition of 0. Only then does a pod that is evicted during the move come back as ZabKeeper,
  # and does `kubectl rollout status` count the pods that have been replaced.
  rollingUpdate: {}
