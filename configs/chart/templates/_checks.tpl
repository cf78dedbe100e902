{{/* The schema checks each value's form. These check what the values mean together, and say why. */}}

{{- define "zabkeeper.refuse" -}}
{{- if . }}{{ fail (print "\n\n" (join "\n" .)) }}{{ end -}}
{{- end }}

{{- define "zabkeeper.checkValues" -}}
{{- $problems := "" -}}
{{- range list "Size" "Names" "Forms" "Storage" "Security" "Pods" "Settings" "Monitoring" -}}
  {{- $problems = print $problems "\n" (include (print "zabkeeper.check" .) $) -}}
{{- end -}}
{{- include "zabkeeper.refuse" (regexFindAll "\\S.*" $problems -1) -}}
{{- end }}

{{/* Each of the following gives a line for each problem. */}}

{{- define "zabkeeper.checkSize" }}
{{- $n := int .Values.replicaCount }}
{{- $spare := div (sub $n 1) 2 }}
{{- if lt $n 1 }}
  replicaCount is {{ $n }}, but an ensemble needs a voter. To stop it and keep its volumes, run helm uninstall.
{{- else if eq $n 2 }}
  replicaCount is 2, so the loss of either voter would end the quorum. Use 3, or 1 for a trial.
{{- else if and (gt $n 1) .Values.podDisruptionBudget.enabled (gt (int64 .Values.podDisruptionBudget.maxUnavailable) $spare) }}
  podDisruptionBudget.maxUnavailable is {{ .Values.podDisruptionBudget.maxUnavailable }}, so a drain could end the quorum. {{ $n }} voters can spare {{ $spare }}.
{{- end }}
{{- if gt (add .Values.firstId $n) 101 }}
  firstId and replicaCount give the voters ids above 100, which belong to the observers.
{{- end }}
{{- end }}

{{- define "zabkeeper.checkNames" }}
{{- $name := include "zabkeeper.fullname" . }}
{{- if not (regexMatch "^[a-z]([-a-z0-9]{0,41}[a-z0-9])?$" $name) }}
  The objects cannot be named {{ quote $name }}: a name has at most 43 small letters, digits and hyphens, and begins with a letter. Set fullnameOverride.
{{- end }}
{{- $voters := include "zabkeeper.allSets" . | fromJsonArray | first }}
{{- if eq $voters.service $voters.headless }}
  service.name and headlessService.name are both {{ quote $voters.service }}, but they are two Services.
{{- end }}
{{- if ne (values .Values.ports | toStrings | uniq | len) (len .Values.ports) }}
  Two of ports have the same number.
{{- end }}
{{- range list "zabkeeper.observerSelector" "zabkeeper.jobSelector" }}
  {{- $labels := merge (include . $ | fromJson) ((eq . "zabkeeper.jobSelector" | ternary $.Values.jobs $.Values).podLabels | default dict) ($.Values.commonLabels | default dict) }}
  {{- if deepEqual (merge (deepCopy $voters.selector) $labels) $labels }}
    selectorLabels would also select the pods of {{ get $labels "app.kubernetes.io/name" }}. Add a label that only the voters have.
  {{- end }}
{{- end }}
{{- end }}

{{/* These are easy to get wrong, and the schema could only answer with a regular expression. */}}
{{- define "zabkeeper.checkForms" }}
{{- if not (regexMatch "^[a-z0-9][-_.a-z0-9]*((:[0-9]+)?(/[-_.a-z0-9]+)+)?$" .Values.image.repository) }}
  image.repository must be a name such as registry.example.com/zabkeeper. A tag goes into image.tag, and a digest into image.digest.
{{- end }}
{{- range list "persistence" "logVolume" "backup" }}
  {{- if not (regexMatch "^[1-9][0-9]*(\\.[0-9]+)?[MGT]i?$" (get $.Values .).size) }}
    {{ . }}.size must be a number and a unit, such as 500Mi or 10Gi.
  {{- end }}
{{- end }}
{{- if not (regexMatch "^(@[a-z]+|\\S+( +\\S+){4})$" .Values.backup.schedule) }}
  backup.schedule must be the five fields of a crontab, such as "0 3 * * *", or a word such as @daily.
{{- end }}
{{- if not (regexMatch "^([A-Za-z0-9][-_.A-Za-z0-9]*)?$" (.Values.restore.file | default "")) }}
  restore.file must be the name of a file in the backups' claim, without a directory.
{{- end }}
{{- end }}

{{- define "zabkeeper.checkStorage" }}
{{- $data := .Values.persistence }}
{{- $log := .Values.logVolume }}
{{- if not $data.enabled }}
  persistence.enabled is false, so the pods would lose acknowledged writes when they are replaced. For a trial, use a small persistence.size.
{{- end }}
{{- if not (hasPrefix (print (clean $data.mountPath) "/") (print (clean $data.dataDir) "/")) }}
  persistence.dataDir is not within persistence.mountPath, so the data would not be on the volume.
{{- end }}
{{- if $log.enabled }}
  {{- if not (hasPrefix (print (clean $log.mountPath) "/") (print (clean $log.dataLogDir) "/")) }}
    logVolume.dataLogDir is not within logVolume.mountPath, so the log would not be on the volume.
  {{- end }}
  {{- if or (eq $log.claimName $data.claimName) (eq (clean $log.mountPath) (clean $data.mountPath)) }}
    logVolume needs another claimName and another mountPath than persistence has.
  {{- end }}
{{- end }}
{{- range $key, $claim := dict "persistence" $data "logVolume" $log }}
  {{- if has $claim.claimName (list "admin" "backup" "conf" "kubernetes" "peer" "peer-tls" "size" "tls" "users") }}
    {{ $key }}.claimName is {{ $claim.claimName }}, which is the name of another volume of the pods.
  {{- end }}
  {{- if regexMatch "^/((backup|bin|conf|secrets|size)(/|$)|usr(/local)?(/bin)?$|$)" (clean $claim.mountPath) }}
    {{ $key }}.mountPath is {{ $claim.mountPath }}, where the pods have other files.
  {{- end }}
{{- end }}
{{- range .Values.extraVolumeMounts }}
  {{- $path := print (clean .mountPath) "/" }}
  {{- range list $data.dataDir (include "zabkeeper.dataLogDir" $) | uniq }}
    {{- if has $path (list (print (clean .) "/") (print (clean .) "/version-2/")) }}
      extraVolumeMounts would hide the data in {{ . }}.
    {{- end }}
  {{- end }}
{{- end }}
{{- if and .Values.restore.file (not .Values.backup.enabled) (not .Values.backup.existingClaim) }}
  restore.file needs the claim that has the backup: set backup.enabled or backup.existingClaim.
{{- end }}
{{- end }}

{{- define "zabkeeper.checkSecurity" }}
{{- $tls := .Values.tls }}
{{- $sasl := .Values.sasl }}
{{- $issuer := $tls.certManager.issuerRef.name }}
{{- $on := or (ne $tls.clients "none") (and (ne $tls.peers "none") (not $tls.peerSecret)) }}
{{- if hasKey .Values.admin "password" }}
  admin.password would be stored with the release in plain text. Put it into a Secret, and name that in admin.existingSecret.
{{- end }}
{{- if or (hasKey $sasl "users") (hasKey $sasl "password") }}
  sasl takes no passwords, which would be stored with the release in plain text. Put them into Secrets, and name those in sasl.usersSecret and sasl.peerSecret.
{{- end }}
{{- if and $on (not $tls.existingSecret) (not $issuer) }}
  TLS needs a certificate: set tls.existingSecret or tls.certManager.issuerRef.name.
{{- else if and $tls.existingSecret $issuer }}
  tls.existingSecret and tls.certManager.issuerRef.name are both set, and cert-manager would overwrite that Secret. Choose one.
{{- else if and (not $on) (or $tls.existingSecret $issuer) }}
  tls has a certificate, but nothing would use it: set tls.clients or tls.peers.
{{- end }}
{{- if and $tls.peerSecret (eq $tls.peers "none") }}
  tls.peerSecret is set, but nothing would use it: set tls.peers.
{{- end }}
{{- range $who, $key := dict "clients" "usersSecret" "peers" "peerSecret" }}
  {{- if and (ne (get $sasl $who) "none") (not (get $sasl $key)) }}
    sasl.{{ $who }} needs passwords: set sasl.{{ $key }}.
  {{- else if and (eq (get $sasl $who) "none") (get $sasl $key) }}
    sasl.{{ $key }} is set, but no one would be asked for a password: set sasl.{{ $who }}.
  {{- end }}
{{- end }}
{{- $identified := or (eq $sasl.clients "require") (and (eq $tls.clients "require") (eq $tls.clientAuth "need")) }}
{{- if and (ne .Values.service.type "ClusterIP") (not $identified) (not (and (eq .Values.service.type "LoadBalancer") .Values.service.loadBalancerSourceRanges)) (not (and .Values.networkPolicy.enabled .Values.networkPolicy.clientsFrom)) }}
  service.type {{ .Values.service.type }} would let strangers outside the cluster read and write. Set tls.clients or sasl.clients to require, or limit who may connect with networkPolicy.clientsFrom or, for a LoadBalancer, service.loadBalancerSourceRanges.
{{- end }}
{{- end }}

{{- define "zabkeeper.checkPods" }}
{{- if lt (int .Values.terminationGracePeriodSeconds) 10 }}
  terminationGracePeriodSeconds is {{ .Values.terminationGracePeriodSeconds }}, but a server needs up to 10 s to hand over and answer its clients.
{{- end }}
{{- if ne (dig "rollingUpdate" "maxUnavailable" 1 .Values.updateStrategy | toString) "1" }}
  updateStrategy.rollingUpdate.maxUnavailable must be 1, because only then does an update wait for each member to catch up.
{{- end }}
{{- if eq (dig "runAsUser" 1 (.Values.podSecurityContext | default dict) | int) 0 }}
  podSecurityContext.runAsUser is 0, but the pods never run as root. Any other user works.
{{- end }}
{{- range .Values.extraEnv }}
  {{- if regexMatch "^(ZABKEEPER_|ZOO_)|JVMFLAGS$|JAVA_(TOOL_)?OPTIONS$|^POD_NAME$" .name }}
    extraEnv has {{ .name }}, which would get around the chart's settings or be ignored. Use settings.
  {{- else if and .value (regexMatch "(?i)password|passwd|secret|token" .name) }}
    extraEnv has {{ .name }} in plain text. Take it from a Secret with valueFrom.
  {{- end }}
{{- end }}
{{- end }}

{{- define "zabkeeper.checkSettings" }}
{{- $known := .Files.Get "settings.yaml" | fromYaml }}
{{- range $key, $value := .Values.settings }}
  {{- $because := "is no setting that has an effect. docs/reference/configuration.md lists those" }}
  {{- range concat $known.file $known.property }}
    {{- if eq (lower .) (lower $key) }}
      {{- $because = printf "is spelt %s" . }}
    {{- end }}
    {{- if regexMatch (printf "^%s$" (regexQuoteMeta . | replace "\\*" "[\\w.]*")) $key }}
      {{- $because = "" }}
    {{- end }}
  {{- end }}
  {{- $text := include "zabkeeper.text" $value }}
  {{- if kindIs "invalid" $value }}
  {{- else if or (kindIs "map" $value) (kindIs "slice" $value) }}
    {{- $because = "must be a word or a number. Write a name with dots as one key, and in --set as settings.jute\\\\.maxbuffer" }}
  {{- else if regexMatch "[\\x00-\\x1f\\x7f]|[^\\x00-\\x{ffff}]" $text }}
    {{- $because = "has a line break or another character that a setting cannot have" }}
  {{- else if and (has $key $known.property) (not (regexMatch "^\\w+$" $text)) }}
    {{- $because = "must be a number, true or false" }}
  {{- end }}
  {{- range reverse $known.refused }}
    {{- if regexMatch .match $key }}{{ $because = .because }}{{ end }}
  {{- end }}
  {{- with $because }}
    settings: {{ quote $key }} {{ . }}.
  {{- end }}
{{- end }}
{{- range list "tickTime" "initLimit" "syncLimit" }}
  {{- if not (regexMatch "^[1-9]\\d*$" (include "zabkeeper.text" (get $.Values.settings .))) }}
    settings: {{ quote . }} must be a whole number above 0.
  {{- end }}
{{- end }}
{{- if and .Values.backup.enabled (eq (get .Values.settings "admin.snapshot.enabled" | toString) "false") }}
  backup.enabled needs the setting admin.snapshot.enabled.
{{- end }}
{{- end }}

{{- define "zabkeeper.checkMonitoring" }}
{{- if and .Values.prometheusRule.enabled (not .Values.serviceMonitor.enabled) }}
  prometheusRule.enabled needs serviceMonitor.enabled, because the alerts look for the job that it names.
{{- end }}
{{- range .Values.prometheusRule.without }}
  {{- if not (contains (printf "- alert: %s\n" .) ($.Files.Get "monitoring/alerts.yml")) }}
    prometheusRule.without has {{ quote . }}, which is no alert. docs/operate/alerts.md lists them.
  {{- end }}
{{- end }}
{{- end }}

{{/* This compares the values with what runs. It finds nothing where the chart is rendered without a cluster. */}}
{{- define "zabkeeper.checkChange" -}}
{{- include "zabkeeper.refuse" (regexFindAll "\\S.*" (print (include "zabkeeper.changeProblems" .) (include "zabkeeper.rolloutProblems" .)) -1) -}}
{{- end }}

{{- define "zabkeeper.changeProblems" }}
{{- $v := .Values }}
{{- $name := include "zabkeeper.fullname" . }}
{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
{{- $before := (lookup "v1" "ConfigMap" .Release.Namespace (print $name "-size")).data }}
{{- if and $before (or $running (not $v.restore.file)) }}
  {{- $fixed := include "zabkeeper.fixed" . | fromJson }}
  {{- range $key, $old := get $before "fixed.json" | fromJson }}
    {{- if ne (toString $old) (get $fixed $key | toString) }}
      {{ $key }} cannot change from {{ $old }}, because the members' volumes and their stored membership depend on it. If the ensemble has never formed, uninstall it and install again.
    {{- end }}
  {{- end }}
{{- end }}
{{- $restoring := false }}
{{- range dig "spec" "template" "spec" "initContainers" list $running }}
  {{- $restoring = or $restoring (eq .name "restore") }}
{{- end }}
{{- if and $v.restore.file (not $restoring) }}
  {{- range (lookup "v1" "PersistentVolumeClaim" .Release.Namespace "").items }}
    {{- if regexMatch (printf "^(%s|%s)-%s(-observer)?-\\d+$" $v.persistence.claimName $v.logVolume.claimName $name) .metadata.name }}
      restore.file needs empty volumes, but the claim {{ .metadata.name }} exists. See "Restore" in docs/start/kubernetes.md.
    {{- end }}
  {{- end }}
{{- end }}
{{- with $v.admin.existingSecret }}
  {{- if and (eq . (print $name "-admin")) (eq $.Release.Name (lookup "v1" "Secret" $.Release.Namespace . | dig "metadata" "annotations" "meta.helm.sh/release-name" "")) }}
    admin.existingSecret names the Secret that the chart has made, which Helm would now delete. Copy it to another name.
  {{- end }}
{{- end }}
{{- end }}
