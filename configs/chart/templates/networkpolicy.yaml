{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $members := list }}
{{- /* Observers are named even while there are none, so that the policy does not change as they come and go. */}}
{{- range list "zabkeeper.voterSelector" "zabkeeper.observerSelector" }}
{{- $members = append $members (dict "podSelector" (dict "matchLabels" (include . $ | fromJson))) }}
{{- end }}
{{- $jobs := dict "podSelector" (dict "matchLabels" (include "zabkeeper.jobSelector" . | fromJson)) }}
{{- range $set := include "zabkeeper.sets" . | fromJsonArray }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $set.name | quote }}
  {{- include "zabkeeper.metadata" (list $ dict dict) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{ toJson $set.selector }}
  policyTypes: [Ingress]
  # The kubelet's probes need no rule, because a policy never keeps out the pod's own node.
  ingress:
    - from: {{ toJson $members }}
    - ports:
        {{- range include "zabkeeper.clientPorts" $ | fromJsonArray }}
        - port: {{ .port }}
        {{- end }}
      {{- with $policy.clientsFrom }}
      from: {{ append . $jobs | toJson }}
      {{- end }}
    - ports:
        - port: {{ int $.Values.ports.metrics }}
      {{- with $policy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- with $policy.adminFrom }}
    - ports:
        - port: {{ int $.Values.ports.admin }}
      from: {{ toJson . }}
    {{- end }}
{{- end }}
{{- with $policy.egress }}
{{- $name := include "zabkeeper.fullname" $ }}
{{- range $who, $pods := dict "voters" (first $members) "observers" (last $members) "jobs" $jobs }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-from-{{ $who }}
  {{- include "zabkeeper.metadata" (list $ dict dict) | nindent 2 }}
spec:
  podSelector: {{ toJson $pods.podSelector }}
  policyTypes: [Egress]
  egress: {{ prepend $policy.egress (dict "to" $members) | toJson }}
{{- end }}
{{- end }}
{{- end }}
