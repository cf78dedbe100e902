{{- if eq .Values.firstStart "automatic" }}
{{- $name := print (include "zabkeeper.fullname" .) "-first-start" }}
{{- $metadata := include "zabkeeper.metadata" (list . dict dict) }}
# This is the record that the release has had an ensemble, so that pods that lose every volume do not begin an empty one. A pod's
# init container fills it in and makes it immutable. No rendering has that data, so upgrades and rollbacks leave it alone.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  {{- $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  {{- $metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "zabkeeper.serverAccount" . | quote }}, namespace: {{ .Release.Namespace | quote }}}
{{- if not .Values.serviceAccountName }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "zabkeeper.serverAccount" . }}
  {{- $metadata | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
{{- end }}
