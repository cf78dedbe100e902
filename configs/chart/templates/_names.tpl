{{/* Names, labels and addresses. A template that stands for a list or a map gives it as JSON. */}}

{{- define "zabkeeper.fullname" -}}
{{ .Values.fullnameOverride | default (contains "zabkeeper" .Release.Name | ternary .Release.Name (print .Release.Name "-zabkeeper")) }}
{{- end }}

{{- define "zabkeeper.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "zabkeeper.adminSecret" -}}
{{ .Values.admin.existingSecret | default (print (include "zabkeeper.fullname" .) "-admin") }}
{{- end }}

{{/* The right to record the first start is not given to the namespace's default account, unless the values name that. */}}
{{- define "zabkeeper.serverAccount" -}}
{{ .Values.serviceAccountName | default (eq .Values.firstStart "automatic" | ternary (print (include "zabkeeper.fullname" .) "-server") "default") }}
{{- end }}

{{- define "zabkeeper.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (print (include "zabkeeper.fullname" .) "-tls") }}
{{- end }}

{{- define "zabkeeper.backupClaim" -}}
{{ .Values.backup.existingClaim | default (print (include "zabkeeper.fullname" .) "-backup") }}
{{- end }}

{{/* An object's metadata without its name. It takes the root, more labels and the annotations. */}}
{{- define "zabkeeper.metadata" -}}
{{- $ := index . 0 -}}
{{- $own := dict "app.kubernetes.io/name" "zabkeeper" "app.kubernetes.io/instance" $.Release.Name "app.kubernetes.io/version" $.Chart.AppVersion
    "app.kubernetes.io/managed-by" $.Release.Service "helm.sh/chart" (print $.Chart.Name "-" $.Chart.Version | replace "+" "_") -}}
namespace: {{ $.Release.Namespace | quote }}
labels: {{- merge $own (index . 1 | default dict) ($.Values.commonLabels | default dict) | toYaml | nindent 2 }}
{{- with index . 2 }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "zabkeeper.voterSelector" -}}
{{ .Values.selectorLabels | default (dict "app.kubernetes.io/name" "zabkeeper" "app.kubernetes.io/instance" .Release.Name "app.kubernetes.io/component" "voter") | toJson }}
{{- end }}

{{/* Observers and Jobs have names of their own, because the voters' selector may be as wide as the name alone. */}}
{{- define "zabkeeper.observerSelector" -}}
{{ dict "app.kubernetes.io/name" "zabkeeper-observer" "app.kubernetes.io/instance" .Release.Name "app.kubernetes.io/component" "observer" | toJson }}
{{- end }}

{{- define "zabkeeper.jobSelector" -}}
{{ dict "app.kubernetes.io/name" "zabkeeper-job" "app.kubernetes.io/instance" .Release.Name "app.kubernetes.io/component" "job" | toJson }}
{{- end }}

{{/* The voters and the observers, each with the names of its StatefulSet and Services, and its server line. */}}
{{- define "zabkeeper.allSets" -}}
{{- $v := .Values -}}
{{- $name := include "zabkeeper.fullname" . -}}
{{- $restoring := not (empty $v.restore.file) -}}
{{- $voters := dict "observer" false "name" $name "service" ($v.service.name | default $name)
    "headless" ($v.headlessService.name | default (print $name "-headless")) "selector" (include "zabkeeper.voterSelector" . | fromJson)
    "replicas" (ternary 1 $v.replicaCount $restoring) "first" $v.firstOrdinal -}}
{{- $observers := dict "observer" true "name" (print $name "-observer") "service" (print $name "-observer")
    "headless" (print $name "-observer-headless") "selector" (include "zabkeeper.observerSelector" . | fromJson)
    "replicas" (ternary 0 $v.observers.replicaCount $restoring) "first" 0 -}}
{{- range list $voters $observers -}}
  {{- $_ := set . "domain" (printf "%s.%s.svc.%s" .headless $.Release.Namespace $v.clusterDomain) -}}
  {{- $_ = set . "line" (printf "%s-{n}.%s:%d:%d%s;%d" .name .domain (int $v.ports.quorum) (int $v.ports.election) (ternary ":observer" "" .observer) (int $v.ports.client)) -}}
{{- end -}}
{{ list $voters $observers | toJson }}
{{- end }}

{{/* Those of them that have pods. */}}
{{- define "zabkeeper.sets" -}}
{{- $sets := include "zabkeeper.allSets" . | fromJsonArray -}}
{{ (last $sets).replicas | empty | ternary (initial $sets) $sets | toJson }}
{{- end }}

{{/* The ports that are open to clients. The chart's Jobs use the last. */}}
{{- define "zabkeeper.clientPorts" -}}
{{- $plain := dict "name" "client" "port" .Values.ports.client -}}
{{- $secure := dict "name" "secure" "port" .Values.ports.secure -}}
{{ get (dict "none" (list $plain) "accept" (list $plain $secure) "require" (list $secure)) .Values.tls.clients | toJson }}
{{- end }}

{{- define "zabkeeper.clientAddress" -}}
{{ (include "zabkeeper.sets" . | fromJsonArray | first).service }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}:{{ (include "zabkeeper.clientPorts" . | fromJsonArray | last).port }}
{{- end }}
