{{- $name := include "zabkeeper.fullname" . }}
{{- /* The alerts and the dashboard expect one job for each ensemble, with a name that begins with zabkeeper. */}}
{{- $job := printf "zabkeeper/%s/%s" .Release.Namespace $name }}
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name | quote }}
  {{- include "zabkeeper.metadata" (list $ .labels dict) | nindent 2 }}
spec:
  # The headless Services also have the pods that are not ready, which are those that the alerts are about.
  selector:
    matchLabels:
      app.kubernetes.io/name: zabkeeper
      app.kubernetes.io/instance: {{ $.Release.Name | quote }}
      app.kubernetes.io/component: headless
  endpoints:
    - port: metrics
      interval: {{ .interval | quote }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ $job | quote }}}
        # A pod keeps its name across restarts, but not its address.
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
{{- end }}
{{- end }}

{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- $rules := list }}
{{- $up := printf "up{job=%q}" $job }}
{{- range $rule := (index ($.Files.Get "monitoring/alerts.yml" | fromYaml).groups 0).rules }}
  {{- /* Without this, each release would also raise the alerts of every other. */}}
  {{- $expr := printf "(%s) and on (job) %s" $rule.expr $up }}
  {{- /* A pod that does not exist is no target, so it is not even down. */}}
  {{- if eq $rule.alert "ZabKeeperAllServersDown" }}
    {{- $expr = printf "(%s) or absent(%s)" $expr $up }}
  {{- end }}
  {{- $_ := set $rule "expr" $expr }}
  {{- /* Alertmanager routes by namespace, which the rules that aggregate would drop. */}}
  {{- $_ = set $rule "labels" (merge (dict "namespace" $.Release.Namespace) $rule.labels $.Values.prometheusRule.alertLabels) }}
  {{- if not (has $rule.alert $.Values.prometheusRule.without) }}
    {{- $rules = append $rules $rule }}
  {{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name | quote }}
  {{- include "zabkeeper.metadata" (list $ .labels dict) | nindent 2 }}
spec:
  groups:
    - name: zabkeeper
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- end }}

{{- with .Values.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  {{- include "zabkeeper.metadata" (list $ .labels .annotations) | nindent 2 }}
data:
  zabkeeper.json: | {{- $.Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
