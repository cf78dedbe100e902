apiVersion: zookeeper.pravega.io/v1beta1
kind: ZookeeperCluster
metadata: {name: zk, finalizers: [cleanUpZookeeperPVC]}
spec: {replicas: 3, persistence: {reclaimPolicy: Delete}}
---
# Takes the place of the operator, and does nothing.
apiVersion: apps/v1
kind: Deployment
metadata: {name: zookeeper-operator}
spec:
  selector: {matchLabels: {name: zookeeper-operator}}
  template:
    metadata: {labels: {name: zookeeper-operator}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: operator, image: "apache:test", command: [sleep, infinity]}]
