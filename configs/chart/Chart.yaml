apiVersion: v2
name: zabkeeper
description: An ensemble of ZabKeeper, a drop-in replacement for Apache ZooKeeper
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.28.0-0"
keywords: [zookeeper]
