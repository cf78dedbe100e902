{{- /* Helm deletes what an upgrade no longer renders. Within another chart, the release also has StatefulSets of others. */}}
{{- $name := include "zabkeeper.fullname" . }}
{{- if and .Release.IsUpgrade .Chart.IsRoot }}
{{- range (lookup "apps/v1" "StatefulSet" .Release.Namespace "").items }}
  {{- $release := dig "metadata" "annotations" "meta.helm.sh/release-name" "" . }}
  {{- if and (eq $release $.Release.Name) (not (has .metadata.name (list $name (print $name "-observer")))) }}
    {{- include "zabkeeper.refuse" (list (printf "This upgrade would delete the StatefulSet %s and begin an empty ensemble named %s. Give the values that the release had, or see docs/migrate/bitnami.md." .metadata.name $name)) }}
  {{- end }}
{{- end }}
{{- end }}

{{- /* The old pods and their clients still use these. They stay part of the release, so that a rollback finds them there. */}}
{{- range $kind, $names := dict "Secret" .Values.takeOver.secrets "ConfigMap" .Values.takeOver.configMaps "ServiceAccount" .Values.takeOver.serviceAccounts }}
{{- range $names }}
{{- $old := lookup "v1" $kind $.Release.Namespace . }}
{{- if not $old }}
  {{- include "zabkeeper.refuse" (list (printf "takeOver names the %s %s, which does not exist, or the chart is rendered without a cluster." $kind .)) }}
{{- end }}
---
metadata: {{ pick $old.metadata "name" "namespace" "labels" "annotations" | toJson }}
{{ pick $old "apiVersion" "kind" "type" "immutable" "data" "binaryData" "automountServiceAccountToken" "imagePullSecrets" | toYaml }}
{{- end }}
{{- end }}
