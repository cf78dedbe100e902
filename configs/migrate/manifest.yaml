# The values with which the chart takes over from configs/kubernetes.yaml of release 0.1.0. See docs/start/kubernetes.md.
fullnameOverride: zabkeeper
headlessService: {name: zabkeeper-peers}
selectorLabels: {app.kubernetes.io/name: zabkeeper}
firstOrdinal: 1
# Without a partition, `kubectl rollout status` does not wait for a new StatefulSet to replace the pods that it has adopted.
updateStrategy: {rollingUpdate: {partition: 0}}
settings:
  # The old pods have a static membership, so this is turned on only once they are all replaced.
  reconfigEnabled: false
