# What the operator makes for the cluster zk. The test fills in the uid of that resource.
apiVersion: v1
kind: ConfigMap
metadata: {name: zk-configmap, labels: {app: zk, release: zk}, ownerReferences: OWNER}
data:
  env.sh: |
    DOMAIN=zk-headless.NAMESPACE.svc.cluster.local
    CLIENT_PORT=2181
  zoo.cfg: |
    4lw.commands.whitelist=cons, envi, conf, crst, srvr, stat, mntr, ruok
    dataDir=/data
    standaloneEnabled=false
    reconfigEnabled=true
    skipACL=yes
    metricsProvider.httpPort=7000
    initLimit=10
    syncLimit=2
    tickTime=2000
    globalOutstandingLimit=1000
    preAllocSize=65536
    snapCount=10000
    commitLogCount=500
    snapSizeLimitInKb=4194304
    maxCnxns=0
    maxClientCnxns=60
    minSessionTimeout=4000
    maxSessionTimeout=120000
    autopurge.snapRetainCount=3
    autopurge.purgeInterval=1
    quorumListenOnAllIPs=false
    admin.serverPort=8080
    dynamicConfigFile=/data/zoo.cfg.dynamic
---
apiVersion: v1
kind: Service
metadata: {name: zk-client, labels: {app: zk, release: zk, headless: "false"}, ownerReferences: OWNER}
spec: {selector: {app: zk}, ports: [{name: tcp-client, port: 2181}]}
---
apiVersion: v1
kind: Service
metadata: {name: zk-admin-server, labels: {app: zk, release: zk, headless: "false"}, ownerReferences: OWNER}
spec: {selector: {app: zk}, ports: [{name: tcp-admin-server, port: 8080}]}
---
apiVersion: v1
kind: Service
metadata: {name: zk-headless, labels: {app: zk, release: zk, headless: "true"}, ownerReferences: OWNER}
spec:
  clusterIP: None
  selector: {app: zk}
  ports:
    - {name: tcp-client, port: 2181}
    - {name: tcp-quorum, port: 2888}
    - {name: tcp-leader-election, port: 3888}
    - {name: tcp-metrics, port: 7000}
    - {name: tcp-admin-server, port: 8080}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: zk, labels: {app: zk, release: zk}, ownerReferences: OWNER}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: zk}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: zk, labels: {app: zk, release: zk, owner-rv: "1"}, ownerReferences: OWNER}
spec:
  replicas: 3
  serviceName: zk-headless
  podManagementPolicy: OrderedReady
  updateStrategy: {type: RollingUpdate}
  selector: {matchLabels: {app: zk}}
  template:
    metadata: {generateName: zk, labels: {app: zk, release: zk, kind: ZookeeperMember}}
    spec:
      containers:
        - name: zookeeper
          image: apache:test
          command: [/usr/local/bin/zookeeperStart.sh]
          ports:
            - {name: client, containerPort: 2181}
            - {name: quorum, containerPort: 2888}
            - {name: leader-election, containerPort: 3888}
            - {name: metrics, containerPort: 7000}
            - {name: admin-server, containerPort: 8080}
          # As with ruok, a pod is ready even while it has no quorum.
          readinessProbe: {tcpSocket: {port: 2181}, periodSeconds: 2}
          volumeMounts: [{name: data, mountPath: /data}, {name: conf, mountPath: /conf}]
      volumes: [{name: conf, configMap: {name: zk-configmap}}]
  volumeClaimTemplates:
    - metadata: {name: data, labels: {app: zk, release: zk, uid: CLUSTER_UID}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
