{{- if not .Values.admin.existingSecret }}
{{- $name := include "zabkeeper.adminSecret" . }}
{{- $present := dig "data" .Values.admin.passwordKey "" (lookup "v1" "Secret" .Release.Namespace $name) }}
# Where the chart is rendered without a cluster, as by `helm template` and Argo CD, this password is new each time. The Secret
# is immutable so that the API server then keeps the first one. Set admin.existingSecret there.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name | quote }}
  {{- include "zabkeeper.metadata" (list . dict dict) | nindent 2 }}
immutable: true
data:
  {{ .Values.admin.passwordKey | quote }}: {{ $present | default (randAlphaNum 32 | b64enc) | quote }}
{{- end }}
