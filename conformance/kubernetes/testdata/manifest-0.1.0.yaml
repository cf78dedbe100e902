# Three servers, for Kubernetes 1.28 or later. Clients connect to zabkeeper:2181. See docs/containers.md.
apiVersion: v1
kind: Service
metadata:
  name: zabkeeper
spec:
  selector: {app.kubernetes.io/name: zabkeeper}
  ports:
    - {name: client, port: 2181, targetPort: client}
---
apiVersion: v1
kind: Service
metadata:
  name: zabkeeper-peers
spec:
  clusterIP: None
  # No pod is ready before a quorum has formed, and none forms unless the pods can find each other.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: zabkeeper}
  ports:
    - {name: quorum, port: 2888, targetPort: quorum}
    - {name: election, port: 3888, targetPort: election}
    - {name: metrics, port: 7000, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: zabkeeper
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: zabkeeper}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: zabkeeper
spec:
  # ZOO_SERVERS names each of them, so this number cannot change alone.
  replicas: 3
  # A pod's number is its myid.
  ordinals: {start: 1}
  serviceName: zabkeeper-peers
  # In order, the second pod would wait for the first, which cannot be ready alone.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {app.kubernetes.io/name: zabkeeper}
  template:
    metadata:
      labels: {app.kubernetes.io/name: zabkeeper}
    spec:
      automountServiceAccountToken: false
      # The Service would set ZABKEEPER_* variables, a prefix that the commands use.
      enableServiceLinks: false
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: zabkeeper}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: zabkeeper
          # Build configs/Dockerfile, push it to your registry, and name it here.
          image: zabkeeper:local
          env:
            - name: ZOO_MY_ID
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
            - name: ZOO_SERVERS
              value: >-
                server.1=zabkeeper-1.zabkeeper-peers:2888:3888;2181
                server.2=zabkeeper-2.zabkeeper-peers:2888:3888;2181
                server.3=zabkeeper-3.zabkeeper-peers:2888:3888;2181
            - {name: ZOO_DATA_LOG_DIR, value: /data}
            - {name: ZOO_INIT_LIMIT, value: "10"}
            - {name: ZOO_SYNC_LIMIT, value: "5"}
            - {name: ZOO_AUTOPURGE_PURGEINTERVAL, value: "1"}
            - {name: ZOO_4LW_COMMANDS_WHITELIST, value: "ruok,srvr,mntr,conf,isro"}
            # On all addresses, because for a while a new pod's name can resolve to its predecessor's.
            - name: ZOO_CFG_EXTRA
              value: >-
                quorumListenOnAllIPs=true
                admin.serverPort=8080
                metricsProvider.className=org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider
                metricsProvider.httpPort=7000
          ports:
            - {name: client, containerPort: 2181}
            - {name: quorum, containerPort: 2888}
            - {name: election, containerPort: 3888}
            - {name: admin, containerPort: 8080}
            - {name: metrics, containerPort: 7000}
          # It passes while the data loads and without a quorum, where a restart would not help.
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 6
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 6
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            # The server keeps its heap and its clients' watches within this.
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: conf, mountPath: /conf}
            - {name: logs, mountPath: /logs}
      volumes:
        - {name: conf, emptyDir: {}}
        - {name: logs, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
