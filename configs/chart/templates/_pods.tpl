{{/* What the servers' pods and those of the Jobs have in common. */}}

{{- define "zabkeeper.podSpec" -}}
{{- $ids := .Capabilities.APIVersions.Has "security.openshift.io/v1" | ternary dict (.Values.podSecurityContext | default dict) -}}
automountServiceAccountToken: false
# Kubernetes would otherwise describe the Services in ZABKEEPER_* variables, which are easy to mistake for settings.
enableServiceLinks: false
securityContext: {{- merge (dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault")) $ids | toYaml | nindent 2 }}
{{- range list "imagePullSecrets" "priorityClassName" "tolerations" }}
{{- if get $.Values . }}
{{ . }}: {{ get $.Values . | toJson }}
{{- end }}
{{- end }}
{{- end }}

{{- define "zabkeeper.container" -}}
image: {{ include "zabkeeper.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The variables with which a command logs in as the administrator. They name files, and hold no secret. */}}
{{- define "zabkeeper.loginEnv" -}}
- name: ZABKEEPER_AUTH
  value: |-
    digest-file:super:/secrets/admin/password
    {{- if eq .Values.sasl.clients "require" }}
    sasl-file:super:/secrets/admin/password
    {{- end }}
{{- if ne .Values.tls.clients "none" }}
- name: CLIENT_JVMFLAGS
  value: -Dzookeeper.ssl.keyStore.location=/secrets/tls/tls.crt -Dzookeeper.ssl.trustStore.location=/secrets/tls/ca.crt
{{- end }}
{{- end }}

{{/* The flags from which `zabkeeper pod` makes each pod's id and server line. */}}
{{- define "zabkeeper.memberFlags" -}}
{{- $sets := include "zabkeeper.allSets" . | fromJsonArray -}}
- {{ print "--line=" (first $sets).line | quote }}
- {{ print "--observer-line=" (last $sets).line | quote }}
- --first-ordinal={{ int .Values.firstOrdinal }}
- --first-id={{ int .Values.firstId }}
- --size=/size/size.json
{{- end }}

{{/* The flag with which a command reads the snapshots of servers that take larger requests. */}}
{{- define "zabkeeper.maxBufferFlag" -}}
{{- with get .Values.settings "jute.maxbuffer" -}}
- --jute-maxbuffer={{ include "zabkeeper.text" . }}
{{- end }}
{{- end }}

{{/*
The metadata and spec of a pod that runs one command as the administrator. It takes a map with root, name, command (as YAML),
and optionally resources, volumes, mounts, and hook, which is true if the Secrets may not exist yet.
*/}}
{{- define "zabkeeper.jobPod" -}}
{{- $ := .root -}}
{{- $tls := ne $.Values.tls.clients "none" -}}
metadata:
  labels: {{ merge (include "zabkeeper.jobSelector" $ | fromJson) ($.Values.jobs.podLabels | default dict) ($.Values.commonLabels | default dict) | toJson }}
  {{- with $.Values.jobs.podAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- include "zabkeeper.podSpec" $ | nindent 2 }}
  serviceAccountName: {{ $.Values.serviceAccountName | default "default" | quote }}
  restartPolicy: Never
  {{- with $.Values.nodeSelector }}
  nodeSelector: {{ toJson . }}
  {{- end }}
  {{- with $.Values.nodeAffinity }}
  affinity: {nodeAffinity: {{ toJson . }}}
  {{- end }}
  containers:
    - name: {{ .name }}
      {{- include "zabkeeper.container" $ | nindent 6 }}
      command: {{- fromYamlArray .command | toYaml | nindent 8 }}
      env:
        - {name: ZABKEEPER_SERVER, value: {{ include "zabkeeper.clientAddress" $ | quote }}}
        {{- include "zabkeeper.loginEnv" $ | nindent 8 }}
      resources: {{ .resources | default $.Values.jobs.resources | default dict | toJson }}
      volumeMounts:
        - {name: admin, mountPath: /secrets/admin, readOnly: true}
        {{- if $tls }}
        - {name: tls, mountPath: /secrets/tls, readOnly: true}
        {{- end }}
        {{- range .mounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - name: admin
      secret:
        secretName: {{ include "zabkeeper.adminSecret" $ | quote }}
        items: [{key: {{ $.Values.admin.passwordKey | quote }}, path: password}]
        optional: {{ .hook | default false }}
    {{- if $tls }}
    - name: tls
      secret: {secretName: {{ include "zabkeeper.tlsSecret" $ | quote }}, optional: {{ .hook | default false }}}
    {{- end }}
    {{- range .volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}

{{/* The spec of a claim, from persistence, logVolume or backup. */}}
{{- define "zabkeeper.claimSpec" -}}
accessModes: {{ toJson .accessModes }}
{{- with .storageClass }}
storageClassName: {{ eq . "-" | ternary "" . | quote }}
{{- end }}
resources:
  requests: {storage: {{ .size | quote }}}
{{- end }}
