{{- /* A budget for a single voter would either allow everything or block every drain. */}}
{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicaCount) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "zabkeeper.fullname" . | quote }}
  {{- include "zabkeeper.metadata" (list . dict dict) | nindent 2 }}
spec:
  # With maxUnavailable, a StatefulSet that was scaled down by hand would count its missing voters as healthy.
  minAvailable: {{ sub .Values.replicaCount .Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{ include "zabkeeper.voterSelector" . }}
{{- end }}
