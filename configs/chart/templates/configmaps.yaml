{{- include "zabkeeper.checkValues" . }}
{{- include "zabkeeper.checkChange" . }}
{{- $sets := include "zabkeeper.allSets" . | fromJsonArray }}
# The pods read size.json as it changes, so scaling restarts none of them. The next upgrade compares its values with the other keys.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "zabkeeper.fullname" . }}-size
  {{- include "zabkeeper.metadata" (list . dict dict) | nindent 2 }}
data:
  size.json: {{ dict "replicas" (first $sets).replicas "observers" (last $sets).replicas | toJson | quote }}
  fixed.json: {{ include "zabkeeper.fixed" . | quote }}
  claims.json: {{ include "zabkeeper.claims" . | quote }}
  pods.sha256: {{ include "zabkeeper.podChecksum" . | quote }}
