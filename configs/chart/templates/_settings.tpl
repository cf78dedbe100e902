{{/* The text of a setting's value. Helm reads every number in a file as a float, which would print as 1e+06. */}}
{{- define "zabkeeper.text" -}}
{{ if and (kindIs "float64" .) (eq (toString .) (floor . | toString)) }}{{ int64 . }}{{ else }}{{ . }}{{ end }}
{{- end }}

{{- define "zabkeeper.dataLogDir" -}}
{{ ternary .Values.logVolume.dataLogDir .Values.persistence.dataDir .Values.logVolume.enabled }}
{{- end }}

{{- define "zabkeeper.zooCfg" -}}
{{- $v := .Values -}}
dataDir={{ $v.persistence.dataDir }}
dataLogDir={{ include "zabkeeper.dataLogDir" . }}
# A new pod's name can resolve to the old pod's address for a while.
quorumListenOnAllIPs=true
admin.serverPort={{ int $v.ports.admin }}
metricsProvider.className=org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider
metricsProvider.httpPort={{ int $v.ports.metrics }}
{{- if ne $v.tls.clients "none" }}
secureClientPort={{ int $v.ports.secure }}
ssl.keyStore.location=/secrets/tls/tls.crt
ssl.trustStore.location=/secrets/tls/ca.crt
ssl.clientAuth={{ $v.tls.clientAuth }}
client.certReload=true
{{- end }}
{{- if ne $v.tls.peers "none" }}
sslQuorum={{ ne $v.tls.peers "accept" }}
portUnification={{ ne $v.tls.peers "require" }}
ssl.quorum.keyStore.location=/secrets/peer-tls/tls.crt
ssl.quorum.trustStore.location=/secrets/peer-tls/ca.crt
sslQuorumReloadCertFiles=true
{{- end }}
{{- if ne $v.sasl.clients "none" }}
authProvider.sasl=org.apache.zookeeper.server.auth.SASLAuthenticationProvider
sessionRequireClientSASLAuth={{ eq $v.sasl.clients "require" }}
{{- end }}
{{- if ne $v.sasl.peers "none" }}
quorum.auth.enableSasl=true
quorum.auth.learnerRequireSasl={{ ne $v.sasl.peers "accept" }}
quorum.auth.serverRequireSasl={{ eq $v.sasl.peers "require" }}
{{- end }}
{{- $properties := (.Files.Get "settings.yaml" | fromYaml).property }}
{{- range $key, $value := $v.settings }}
{{- if not (or (has $key $properties) (kindIs "invalid" $value)) }}
  {{- /* YAML reads a bare yes as true, and skipACL knows only yes. */}}
  {{- if and (eq $key "skipACL") (kindIs "bool" $value) }}{{ $value = ternary "yes" "no" $value }}{{ end }}
  {{- /* Go's escapes for a backslash and for characters beyond ASCII are also those of a properties file. */}}
{{ $key }}={{ include "zabkeeper.text" $value | printf "%+q" | trimPrefix "\"" | trimSuffix "\"" }}
{{- end }}
{{- end }}
{{ end }}

{{/*
zoo.cfg is part of the pod. A ConfigMap would change for all pods at once, so one that restarted before its turn in an update
would get settings that have not been tried, and that may need mounts which it lacks. The other two are for _rollout.tpl.
*/}}
{{- define "zabkeeper.podAnnotations" -}}
{{ dict "zabkeeper/zoo.cfg" (include "zabkeeper.zooCfg" .) "zabkeeper/tls.peers" .Values.tls.peers "zabkeeper/sasl.peers" .Values.sasl.peers
    "kubectl.kubernetes.io/default-container" "zabkeeper" | toJson }}
{{- end }}

{{/* The settings that are read only as -D flags. */}}
{{- define "zabkeeper.properties" -}}
{{- $flags := list -}}
{{- range (.Files.Get "settings.yaml" | fromYaml).property -}}
  {{- if not (kindIs "invalid" (index $.Values.settings .)) -}}
    {{- $flags = append $flags (printf "-D%s=%s" . (include "zabkeeper.text" (get $.Values.settings .))) -}}
  {{- end -}}
{{- end -}}
{{ join " " $flags }}
{{- end }}

{{/* The values on which the stored membership and the volumes depend, by their names. */}}
{{- define "zabkeeper.fixed" -}}
{{- $v := .Values -}}
{{ dict "headlessService.name" (include "zabkeeper.sets" . | fromJsonArray | first).headless "clusterDomain" $v.clusterDomain
    "firstOrdinal" $v.firstOrdinal "firstId" $v.firstId "ports.client" $v.ports.client "ports.quorum" $v.ports.quorum "ports.election" $v.ports.election
    "persistence.claimName" $v.persistence.claimName "logVolume.enabled" $v.logVolume.enabled
    "persistence.dataDir" $v.persistence.dataDir "persistence.mountPath" $v.persistence.mountPath
    "logVolume.dataLogDir" $v.logVolume.dataLogDir "logVolume.mountPath" $v.logVolume.mountPath
    "selectorLabels" (include "zabkeeper.voterSelector" .) | toJson }}
{{- end }}
