{{- $v := .Values }}
{{- $name := include "zabkeeper.fullname" . }}
{{- $claims := ternary (list $v.persistence $v.logVolume) (list $v.persistence) $v.logVolume.enabled }}
{{- /* Each is mounted as a whole directory, since only then does the kubelet bring it up to date. */}}
{{- $secrets := dict "admin" (dict "secretName" (include "zabkeeper.adminSecret" .) "items" (list (dict "key" $v.admin.passwordKey "path" "password"))) }}
{{- if ne $v.tls.clients "none" }}
  {{- $_ := set $secrets "tls" (dict "secretName" (include "zabkeeper.tlsSecret" .)) }}
{{- end }}
{{- if ne $v.tls.peers "none" }}
  {{- $_ := set $secrets "peer-tls" (dict "secretName" ($v.tls.peerSecret | default (include "zabkeeper.tlsSecret" .))) }}
{{- end }}
{{- if ne $v.sasl.clients "none" }}
  {{- $_ := set $secrets "users" (dict "secretName" $v.sasl.usersSecret) }}
{{- end }}
{{- if ne $v.sasl.peers "none" }}
  {{- $_ := set $secrets "peer" (dict "secretName" $v.sasl.peerSecret "items" (list (dict "key" $v.sasl.peerPasswordKey "path" "password"))) }}
{{- end }}
{{- range $set := include "zabkeeper.sets" . | fromJsonArray }}
{{- $registers := and (eq $v.firstStart "automatic") (not $set.observer) }}
{{- $own := ternary $v.observers dict $set.observer }}
{{- $resources := $own.resources | default $v.resources | default dict }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $set.name | quote }}
  {{- include "zabkeeper.metadata" (list $ dict dict) | nindent 2 }}
spec:
  replicas: {{ int $set.replicas }}
  {{- with $set.first }}
  ordinals: {start: {{ int . }}}
  {{- end }}
  serviceName: {{ $set.headless | quote }}
  # If the pods started in order, the second would wait for the first, which cannot become ready alone.
  podManagementPolicy: Parallel
  updateStrategy: {{ eq $v.updateStrategy.type "OnDelete" | ternary (dict "type" "OnDelete") $v.updateStrategy | toJson }}
  minReadySeconds: {{ int $v.minReadySeconds }}
  selector:
    matchLabels: {{ toJson $set.selector }}
  template:
    metadata:
      labels: {{ merge (deepCopy $set.selector) ($v.podLabels | default dict) ($v.commonLabels | default dict) | toJson }}
      annotations: {{ merge (include "zabkeeper.podAnnotations" $ | fromJson) ($v.podAnnotations | default dict) | toJson }}
    spec:
      {{- include "zabkeeper.podSpec" $ | nindent 6 }}
      # If this were left out, the API server would keep the account of an earlier revision.
      serviceAccountName: {{ include "zabkeeper.serverAccount" $ | quote }}
      terminationGracePeriodSeconds: {{ int $v.terminationGracePeriodSeconds }}
      {{- with $own.nodeSelector | default $v.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" $set.selector) }}
      {{- if or $v.nodeAffinity (ne $v.spread.nodes "none") }}
      affinity:
        {{- with $v.nodeAffinity }}
        nodeAffinity: {{ toJson . }}
        {{- end }}
        {{- /* No quorum depends on an observer, so it is better to run one beside another than not at all. */}}
        {{- if and (eq $v.spread.nodes "required") (not $set.observer) }}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: [{{ toJson $term }}]
        {{- else if ne $v.spread.nodes "none" }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: {{ toJson $term }}}]
        {{- end }}
      {{- end }}
      {{- if ne $v.spread.zones "none" }}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: {{ eq $v.spread.zones "required" | ternary "DoNotSchedule" "ScheduleAnyway" }}
          labelSelector:
            matchLabels: {{ toJson $set.selector }}
      {{- end }}
      {{- if or $v.restore.file $registers }}
      initContainers:
      {{- end }}
      {{- with $v.restore.file }}
        - name: restore
          {{- include "zabkeeper.container" $ | nindent 10 }}
          # The pod may start again, also after a rollback to this revision. It must then keep what has been written since.
          command:
            - sh
            - -ec
            - '[ -e "$0" ] || { zabkeeper restore "$@"; : >"$0"; }'
            - {{ printf "%s/zabkeeper.restored-%s" $v.persistence.dataDir . | quote }}
            - {{ print "/backup/" . | quote }}
            - {{ $v.persistence.dataDir | quote }}
            - --new-log-dir={{ include "zabkeeper.dataLogDir" $ }}
            {{- include "zabkeeper.maxBufferFlag" $ | nindent 12 }}
          resources: {{ toJson $resources }}
          volumeMounts:
            - {name: backup, mountPath: /backup, readOnly: true}
            {{- range $claims }}
            - {name: {{ .claimName | quote }}, mountPath: {{ .mountPath | quote }}}
            {{- end }}
      {{- end }}
      {{- if $registers }}
        # Only this container has a token. See first-start.yaml.
        - name: register
          {{- include "zabkeeper.container" $ | nindent 10 }}
          command:
            - zabkeeper
            - pod
            - register
            - --config-map={{ $name }}-first-start
            - --first-pod={{ $name }}-{{ int $set.first }}
            - {{ $v.persistence.dataDir | quote }}
            - {{ include "zabkeeper.dataLogDir" $ | quote }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          resources: {{ toJson $resources }}
          volumeMounts:
            - {name: kubernetes, mountPath: /secrets/kubernetes, readOnly: true}
            {{- range $claims }}
            - {name: {{ .claimName | quote }}, mountPath: {{ .mountPath | quote }}}
            {{- end }}
      {{- end }}
      containers:
        - name: zabkeeper
          {{- include "zabkeeper.container" $ | nindent 10 }}
          command:
            - zabkeeper
            - pod
            - serve
            {{- include "zabkeeper.memberFlags" $ | nindent 12 }}
            {{- if $set.observer }}
            - --observer
            {{- end }}
            - --admin-password-file=/secrets/admin/password
            {{- if $secrets.users }}
            - --sasl-users-dir=/secrets/users
            {{- end }}
            {{- if $secrets.peer }}
            - --peer-password-file=/secrets/peer/password
            - --peer-user={{ $v.sasl.peerUser }}
            {{- end }}
            {{- if eq $v.tls.clients "require" }}
            - --tls-only
            {{- end }}
            - /conf/zoo.cfg
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            {{- with include "zabkeeper.properties" $ }}
            - {name: SERVER_JVMFLAGS, value: {{ quote . }}}
            {{- end }}
            # With these, a command under `kubectl exec` asks this pod as the administrator.
            - name: ZABKEEPER_SERVER
              {{- if eq $v.tls.clients "require" }}
              value: $(POD_NAME).{{ $set.domain }}:{{ int $v.ports.secure }}
              {{- else }}
              value: localhost:{{ int $v.ports.client }}
              {{- end }}
            {{- include "zabkeeper.loginEnv" $ | nindent 12 }}
            {{- range $v.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            {{- range include "zabkeeper.clientPorts" $ | fromJsonArray }}
            - {name: {{ .name }}, containerPort: {{ .port }}}
            {{- end }}
            {{- range list "quorum" "election" "admin" "metrics" }}
            - {name: {{ . }}, containerPort: {{ get $v.ports . | int }}}
            {{- end }}
          # This probe passes while the data loads and while there is no quorum, because a restart would not help then.
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 6
            failureThreshold: 6
          # This probe passes once the pod is a member and has caught up. It waits out an election.
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 6
          resources: {{ toJson $resources }}
          volumeMounts:
            {{- range $claims }}
            - {name: {{ .claimName | quote }}, mountPath: {{ .mountPath | quote }}}
            {{- end }}
            - {name: conf, mountPath: /conf, readOnly: true}
            - {name: size, mountPath: /size, readOnly: true}
            {{- range $key, $_ := $secrets }}
            - {name: {{ $key }}, mountPath: /secrets/{{ $key }}, readOnly: true}
            {{- end }}
            {{- range $v.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: conf
          downwardAPI:
            items: [{path: zoo.cfg, fieldRef: {apiVersion: v1, fieldPath: "metadata.annotations['zabkeeper/zoo.cfg']"}}]
        - {name: size, configMap: {name: {{ $name }}-size}}
        {{- range $key, $source := $secrets }}
        - {name: {{ $key }}, secret: {{ toJson $source }}}
        {{- end }}
        {{- if $registers }}
        - name: kubernetes
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 600}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
              - downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}
        {{- end }}
        {{- if $v.restore.file }}
        - {name: backup, persistentVolumeClaim: {claimName: {{ include "zabkeeper.backupClaim" $ | quote }}, readOnly: true}}
        {{- end }}
        {{- range $v.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  # These cannot change, so they have no label with a version.
  volumeClaimTemplates:
    {{- range $claims }}
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: {{ .claimName | quote }}
        {{- with .labels }}
        labels: {{ toJson . }}
        {{- end }}
        {{- with .annotations }}
        annotations: {{ toJson . }}
        {{- end }}
      spec: {{- include "zabkeeper.claimSpec" . | nindent 8 }}
    {{- end }}
{{- end }}
