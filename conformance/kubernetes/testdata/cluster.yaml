# Two standalone servers, with which TestTheClusterEnforcesItsRules tries the cluster itself.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: pod}
spec:
  replicas: 2
  serviceName: pods
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: pod}}
  template:
    metadata: {labels: {app: pod}}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 1234, fsGroup: 1234, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: server
          image: machine:test
          command:
            - bash
            - -c
            - |
              printf '%s\n' dataDir=/data clientPort=2181 clientPortAddress=0.0.0.0 admin.serverAddress=0.0.0.0 >/data/zoo.cfg
              exec /zabkeeper serve /data/zoo.cfg
          ports: [{name: client, containerPort: 2181}]
          readinessProbe: {httpGet: {path: /readyz, port: 8080}, periodSeconds: 1}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: pods}
spec: {clusterIP: None, selector: {app: pod}}
---
apiVersion: v1
kind: Service
metadata: {name: service}
spec: {selector: {app: pod}, ports: [{name: client, port: 2181}, {name: admin, port: 8080}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: pods}
spec:
  podSelector: {}
  ingress:
    - from: [{podSelector: {matchLabels: {statefulset.kubernetes.io/pod-name: pod-1}}}]
      ports: [{port: client}]
