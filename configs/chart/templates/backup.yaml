{{- define "zabkeeper.backupCommand" -}}
- zabkeeper
- backup
- --keep={{ int .Values.backup.keep }}
{{- if ne .Values.tls.clients "none" }}
- --tls
{{- end }}
{{ include "zabkeeper.maxBufferFlag" . }}
- /backup
{{- end }}

{{- if .Values.backup.enabled }}
{{- $name := include "zabkeeper.fullname" . }}
{{- $labels := dict "app.kubernetes.io/component" "backup" }}
{{- $pod := dict "root" . "mounts" (list (dict "name" "backup" "mountPath" "/backup"))
    "volumes" (list (dict "name" "backup" "persistentVolumeClaim" (dict "claimName" (include "zabkeeper.backupClaim" .)))) }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}-backup
  {{- include "zabkeeper.metadata" (list . $labels dict) | nindent 2 }}
spec:
  schedule: {{ .Values.backup.schedule | quote }}
  timeZone: {{ .Values.backup.timeZone | quote }}
  concurrencyPolicy: Forbid
  # A new backup would delete the oldest, which may be the one that is being restored.
  suspend: {{ not (empty .Values.restore.file) }}
  # The Jobs' logs are where a user finds the names of the backups.
  successfulJobsHistoryLimit: {{ min .Values.backup.keep 30 }}
  jobTemplate:
    spec:
      backoffLimit: 4
      # A Job whose pod cannot start would otherwise block every later backup.
      activeDeadlineSeconds: 7200
      template:
        {{- include "zabkeeper.jobPod" (merge (dict "name" "backup" "command" (include "zabkeeper.backupCommand" .)
            "resources" (.Values.backup.resources | default .Values.resources)) $pod) | nindent 8 }}
{{- if not .Values.backup.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}-backup
  {{- include "zabkeeper.metadata" (list . $labels (dict "helm.sh/resource-policy" "keep")) | nindent 2 }}
spec: {{- include "zabkeeper.claimSpec" .Values.backup | nindent 2 }}
{{- $bind := include "zabkeeper.jobPod" (merge (dict "name" "bind" "command" "[sh, -c, test -w /backup]") $pod) }}
---
# Most storage classes bind a claim only once a pod uses it, so without this Job `helm install --wait` would wait for the first
# backup. A Job cannot be changed, so its name changes with its pod.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-bind-{{ sha256sum $bind | trunc 8 }}
  {{- include "zabkeeper.metadata" (list . $labels dict) | nindent 2 }}
spec:
  template: {{- $bind | nindent 4 }}
{{- end }}
{{- end }}
