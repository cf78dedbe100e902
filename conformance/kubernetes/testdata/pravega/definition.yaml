# The operator's resource, without its schema.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: zookeeperclusters.zookeeper.pravega.io}
spec:
  group: zookeeper.pravega.io
  scope: Namespaced
  names: {kind: ZookeeperCluster, plural: zookeeperclusters}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
