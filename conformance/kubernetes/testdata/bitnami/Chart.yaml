# Stands in for Bitnami's chart 13.8. It has that chart's names, labels, variables, mounts and probes, and none of its code.
apiVersion: v2
name: zookeeper
version: 13.8.8
