{{- define "zabkeeper.resizeCommand" -}}
{{- $sets := include "zabkeeper.allSets" . | fromJsonArray -}}
- zabkeeper
- pod
- resize
- --replicas={{ int (first $sets).replicas }}
- --observers={{ int (last $sets).replicas }}
{{ include "zabkeeper.memberFlags" . }}
{{- if ne .Values.tls.clients "none" }}
- --tls
{{- end }}
{{- end }}

{{- $name := include "zabkeeper.fullname" . }}
{{- /* No ensemble runs when a restore begins. One does if the release is rolled back to that revision. */}}
{{- $hooks := empty .Values.restore.file | ternary "pre-upgrade,pre-rollback" "pre-rollback" }}
# Members must leave the ensemble before their pods go. If this Job cannot remove them, the upgrade stops with nothing else changed.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-resize
  {{- include "zabkeeper.metadata" (list . dict (dict "helm.sh/hook" $hooks "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded")) | nindent 2 }}
spec:
  backoffLimit: 0
  # Once Helm has given up, a pod that starts late must not remove members.
  activeDeadlineSeconds: 290
  template:
    {{- include "zabkeeper.jobPod" (dict "root" . "name" "resize" "hook" true "command" (include "zabkeeper.resizeCommand" .)
        "mounts" (list (dict "name" "size" "mountPath" "/size" "readOnly" true))
        "volumes" (list (dict "name" "size" "configMap" (dict "name" (print $name "-size") "optional" true)))) | nindent 4 }}
