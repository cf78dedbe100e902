{{- define "zabkeeper.testCommand" -}}
{{- $tls := ne .Values.tls.clients "none" | ternary " --tls" "" -}}
{{- $port := (include "zabkeeper.clientPorts" . | fromJsonArray | last).port -}}
- sh
- -ec
- |
  for member; do
    echo "Writing through $member"
    path=$(zabkeeper create{{ $tls }} --server "$member" --sequential /helm-test-)
    zabkeeper delete{{ $tls }} --server "$member" "$path"
  done
  zabkeeper status{{ $tls }} --verify
- test
{{- range $set := include "zabkeeper.sets" . | fromJsonArray }}
{{- range until (int $set.replicas) }}
- {{ $set.name }}-{{ add $set.first . }}.{{ $set.domain }}:{{ $port }}
{{- end }}
{{- end }}
{{- end }}

{{- $pod := include "zabkeeper.jobPod" (dict "root" . "name" "test" "command" (include "zabkeeper.testCommand" .)) | fromYaml }}
# It creates and deletes a znode through every member, and then compares their trees through the clients' Service.
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "zabkeeper.fullname" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $pod.metadata.labels }}
  annotations: {{ merge (dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation") ($pod.metadata.annotations | default dict) | toJson }}
spec: {{- toYaml $pod.spec | nindent 2 }}
