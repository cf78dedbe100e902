{{- $name := printf "%s-zookeeper" .Release.Name }}
{{- $domain := printf "%s.svc.cluster.local" .Release.Namespace }}
{{- $labels := dict "app.kubernetes.io/name" "zookeeper" "app.kubernetes.io/instance" .Release.Name "app.kubernetes.io/component" "zookeeper" | toJson }}
{{- $secure := .Values.secure }}
{{- $servers := "" }}
{{- range until (int .Values.replicaCount) }}
{{- $servers = printf "%s%s-%d.%s-headless.%s:2888:3888::%d " $servers $name . $name $domain (add . $.Values.minServerId) }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}, labels: {{ $labels }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}-scripts, labels: {{ $labels }}}
data: {setup.sh: {{ .Files.Get "start.sh" | toJson }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: {{ $name }}, labels: {{ $labels }}}
spec: {maxUnavailable: 1, selector: {matchLabels: {{ $labels }}}}
{{- if .Values.networkPolicy }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{ $name }}, labels: {{ $labels }}}
spec:
  podSelector: {matchLabels: {{ $labels }}}
  policyTypes: [Ingress, Egress]
  egress: [{}]
  ingress:
    - ports: [{port: 2181}]
      {{- if $secure }}
      from: [{podSelector: {matchLabels: {{ dict (print $name "-client") "true" | toJson }}}}]
      {{- end }}
    - {ports: [{port: 2888}, {port: 3888}], from: [{podSelector: {matchLabels: {{ $labels }}}}]}
{{- end }}
{{- range list "" "-headless" }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}{{ . }}, labels: {{ $labels }}}
spec:
  type: ClusterIP
  {{- if . }}
  clusterIP: None
  publishNotReadyAddresses: true
  {{- end }}
  selector: {{ $labels }}
  ports:
    - {name: tcp-client, port: 2181, targetPort: client}
    {{- if $secure }}
    - {name: tcp-client-tls, port: 3181, targetPort: client-tls}
    {{- end }}
    - {name: tcp-follower, port: 2888, targetPort: follower}
    - {name: tcp-election, port: 3888, targetPort: election}
{{- end }}
{{- if $secure }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}-client-auth, labels: {{ $labels }}}
data: {client-password: {{ b64enc "of-alice" }}, server-password: {{ b64enc "of-alice,of-bob" }}}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}-quorum-auth, labels: {{ $labels }}}
data: {quorum-learner-password: {{ b64enc "of-peers" }}, quorum-server-password: {{ b64enc "of-peers" }}}
{{- range list "client" "quorum" }}
{{- $ca := genCA . 1 }}
{{- $names := list (printf "*.%s-headless.%s" $name $domain) (printf "*.%s.%s" $name $domain) (printf "%s.%s" $name $domain) $name }}
{{- $cert := genSignedCert $name nil $names 1 $ca }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata: {name: {{ $name }}-{{ . }}-crt, labels: {{ $labels }}}
data: {tls.crt: {{ b64enc $cert.Cert }}, tls.key: {{ b64enc $cert.Key }}, ca.crt: {{ b64enc $ca.Cert }}}
{{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ $name }}, labels: {{ $labels }}}
spec:
  replicas: {{ .Values.replicaCount }}
  podManagementPolicy: Parallel
  serviceName: {{ $name }}-headless
  selector: {matchLabels: {{ $labels }}}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {}}
  template:
    metadata: {labels: {{ $labels }}}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false
      securityContext: {fsGroup: 1001, fsGroupChangePolicy: Always}
      containers:
        - name: zookeeper
          image: apache:test
          command: [/scripts/setup.sh, "{{ .Values.minServerId }}"]
          securityContext:
            runAsUser: 1001
            runAsGroup: 1001
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          env:
            - {name: ZOO_DATA_LOG_DIR, value: "{{ .Values.dataLogDir }}"}
            - {name: ZOO_PORT_NUMBER, value: "2181"}
            - {name: ZOO_TICK_TIME, value: "2000"}
            - {name: ZOO_INIT_LIMIT, value: "10"}
            - {name: ZOO_SYNC_LIMIT, value: "5"}
            - {name: ZOO_PRE_ALLOC_SIZE, value: "65536"}
            - {name: ZOO_SNAPCOUNT, value: "100000"}
            - {name: ZOO_MAX_CLIENT_CNXNS, value: "60"}
            - {name: ZOO_4LW_COMMANDS_WHITELIST, value: "srvr, mntr, ruok"}
            - {name: ZOO_LISTEN_ALLIPS_ENABLED, value: "no"}
            - {name: ZOO_AUTOPURGE_INTERVAL, value: "1"}
            - {name: ZOO_AUTOPURGE_RETAIN_COUNT, value: "10"}
            - {name: ZOO_MAX_SESSION_TIMEOUT, value: "120000"}
            - {name: ZOO_SERVERS, value: "{{ trim $servers }}"}
            - {name: ZOO_ENABLE_AUTH, value: "{{ ternary "yes" "no" $secure }}"}
            - {name: ZOO_ENABLE_QUORUM_AUTH, value: "{{ ternary "yes" "no" $secure }}"}
            - {name: ZOO_HEAP_SIZE, value: "1024"}
            - {name: ZOO_LOG_LEVEL, value: ERROR}
            - {name: ALLOW_ANONYMOUS_LOGIN, value: "{{ ternary "no" "yes" $secure }}"}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: ZOO_ADMIN_SERVER_PORT_NUMBER, value: "8080"}
            {{- if $secure }}
            - {name: ZOO_SERVER_USERS, value: "alice,bob"}
            - {name: ZOO_SERVER_PASSWORDS_FILE, value: /opt/bitnami/zookeeper/secrets/server-password}
            - {name: ZOO_QUORUM_LEARNER_USER, value: peer}
            - {name: ZOO_QUORUM_LEARNER_PASSWORD_FILE, value: /opt/bitnami/zookeeper/secrets/quorum-learner-password}
            - {name: ZOO_QUORUM_SERVER_USERS, value: peer}
            - {name: ZOO_QUORUM_SERVER_PASSWORDS_FILE, value: /opt/bitnami/zookeeper/secrets/quorum-server-password}
            - {name: ZOO_TLS_PORT_NUMBER, value: "3181"}
            - {name: ZOO_TLS_CLIENT_ENABLE, value: "true"}
            - {name: ZOO_TLS_CLIENT_AUTH, value: none}
            - {name: ZOO_TLS_QUORUM_ENABLE, value: "true"}
            - {name: ZOO_TLS_QUORUM_CLIENT_AUTH, value: none}
            {{- end }}
          ports:
            - {name: client, containerPort: 2181}
            {{- if $secure }}
            - {name: client-tls, containerPort: 3181}
            {{- end }}
            {{- if gt (int .Values.replicaCount) 1 }}
            - {name: follower, containerPort: 2888}
            - {name: election, containerPort: 3888}
            {{- end }}
            - {name: http-admin, containerPort: 8080}
          # As with ruok, a pod is ready even while it has no quorum.
          readinessProbe: {tcpSocket: {port: 2181}, periodSeconds: 2}
          volumeMounts:
            - {name: empty-dir, mountPath: /tmp, subPath: tmp-dir}
            - {name: empty-dir, mountPath: /opt/bitnami/zookeeper/conf, subPath: app-conf-dir}
            - {name: scripts, mountPath: /scripts/setup.sh, subPath: setup.sh}
            - {name: data, mountPath: /bitnami/zookeeper}
            {{- with .Values.dataLogDir }}
            - {name: data-log, mountPath: {{ . }}}
            {{- end }}
            {{- if $secure }}
            - {name: zookeeper-secrets, mountPath: /opt/bitnami/zookeeper/secrets}
            - {name: client-certificates, mountPath: /certs/client}
            - {name: quorum-certificates, mountPath: /certs/quorum}
            {{- end }}
      volumes:
        - {name: empty-dir, emptyDir: {}}
        - {name: scripts, configMap: {name: {{ $name }}-scripts, defaultMode: 493}}
        {{- if $secure }}
        - name: zookeeper-secrets
          projected: {sources: [{secret: {name: {{ $name }}-client-auth}}, {secret: {name: {{ $name }}-quorum-auth}}]}
        - {name: client-certificates, secret: {secretName: {{ $name }}-client-crt}}
        - {name: quorum-certificates, secret: {secretName: {{ $name }}-quorum-crt}}
        {{- end }}
  volumeClaimTemplates:
    {{- range compact (list "data" (.Values.dataLogDir | empty | ternary "" "data-log")) }}
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: {{ . }}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 8Gi}}}
    {{- end }}
