{{/* What an upgrade may do depends on the voters' pods as they are, since the last upgrade may not have reached them all. */}}

{{/* It changes if and only if the voters' pods have to be replaced. */}}
{{- define "zabkeeper.podChecksum" -}}
{{- $voters := index (include (print .Template.BasePath "/statefulsets.yaml") . | splitList "\n---\n") 1 | fromYaml -}}
{{ toJson $voters.spec.template | sha256sum }}
{{- end }}

{{/* The values that go into the StatefulSets' claims. */}}
{{- define "zabkeeper.claims" -}}
{{- $claims := dict -}}
{{- range $volume, $values := pick .Values "persistence" "logVolume" -}}
  {{- range $key := $values.enabled | ternary (list "size" "storageClass" "accessModes" "labels" "annotations") list -}}
    {{- $_ := set $claims (print $volume "." $key) (get $values $key | default "" | toJson) -}}
  {{- end -}}
{{- end -}}
{{ toJson $claims }}
{{- end }}

{{- define "zabkeeper.rolloutProblems" }}
{{- $v := .Values }}
{{- $name := include "zabkeeper.fullname" . }}
{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
{{- $before := (lookup "v1" "ConfigMap" .Release.Namespace (print $name "-size")).data | default dict }}
{{- $isOwn := and $before (dig "spec" "template" "metadata" "annotations" "zabkeeper/zoo.cfg" "" $running) }}
{{- $new := int $v.replicaCount }}
{{- $old := dig "spec" "replicas" $new $running | int }}
{{- if $isOwn }}
  {{- $old = get $before "size.json" | fromJson | dig "replicas" 1 | int }}
{{- end }}

{{- /* $inUse has the annotations with which a server runs or would start. */}}
{{- $inUse := list }}
{{- $ready := list }}
{{- if $running }}
  {{- $inUse = list (dig "spec" "template" "metadata" "annotations" dict $running) }}
{{- end }}
{{- range (lookup "v1" "Pod" .Release.Namespace "").items }}
  {{- if and (regexMatch (printf "^%s-\\d+$" $name) .metadata.name) (eq .status.phase "Running") (not .metadata.deletionTimestamp) }}
    {{- $index := sub (splitList "-" .metadata.name | last | atoi) (int $v.firstOrdinal) }}
    {{- $inUse = append $inUse (.metadata.annotations | default dict) }}
    {{- if not $running }}
      {{- $old = max $old (add1 $index) | int }}
    {{- end }}
    {{- range .status.conditions }}
      {{- if and (eq .type "Ready") (eq .status "True") }}{{ $ready = append $ready (int $index) }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* A server without reconfig takes its membership from the size. Old and new pods could then each find a quorum. */}}
{{- $isStatic := ne (toString $v.settings.reconfigEnabled) "true" }}
{{- range $inUse }}
  {{- $isStatic = or $isStatic (not (contains "\nreconfigEnabled=true\n" (get . "zabkeeper/zoo.cfg"))) }}
{{- end }}
{{- if and $isStatic (ne $old $new) (not $v.restore.file) }}
  replicaCount cannot change from {{ $old }} until every pod is this chart's and has the setting reconfigEnabled on. Do that in an upgrade of its own, and wait for its rollout.
{{- end }}

{{- $steps := dict "none" 0 "accept" 1 "use" 2 "require" 3 }}
{{- range $key, $wanted := dict "tls.peers" $v.tls.peers "sasl.peers" $v.sasl.peers }}
  {{- $tooFar := "" }}
  {{- range $inUse }}
    {{- $step := get . (print "zabkeeper/" $key) | default $wanted }}
    {{- if not (has (sub (get $steps $wanted) (get $steps $step) | int) (list -1 0 1)) }}{{ $tooFar = $step }}{{ end }}
  {{- end }}
  {{- if and $tooFar (gt (max $old $new) 1) }}
    {{ $key }} cannot go from {{ $tooFar }} to {{ $wanted }} at once, because updated pods could not talk to the others. Take one step of none, accept, use and require in each upgrade, and wait for its rollout.
  {{- end }}
{{- end }}

{{- if $isOwn }}
  {{- $claims := include "zabkeeper.claims" . | fromJson }}
  {{- range $key, $was := get $before "claims.json" | fromJson }}
    {{- if ne $was (get $claims $key | default $was) }}
      {{ $key }} cannot change from {{ $was }}, because Kubernetes does not let a StatefulSet's claims change. See "Larger volumes" in docs/start/kubernetes.md.
    {{- end }}
  {{- end }}

  {{- /* Kubernetes replaces the last pod at once, and looks at each other pod only when its turn comes. */}}
  {{- $down := list }}
  {{- range until $new }}
    {{- if not (has . $ready) }}{{ $down = append $down (print $name "-" (add $v.firstOrdinal .)) }}{{ end }}
  {{- end }}
  {{- $rolls := and (ne (get $before "pods.sha256") (include "zabkeeper.podChecksum" .)) (eq $v.updateStrategy.type "RollingUpdate")
      (lt (dig "rollingUpdate" "partition" 0 $v.updateStrategy | int) $new) }}
  {{- if and $rolls $down (le $new $old) (has (sub $new 1 | int) $ready) (eq (len $down) (div (sub $new 1) 2 | int)) }}
    This upgrade would restart {{ $name }}-{{ add $v.firstOrdinal $new -1 }} and so end the quorum, because these voters are not ready: {{ join ", " $down }}. Wait for them. If the upgrade is what they need, set updateStrategy.type to OnDelete and delete their pods, and set it back to RollingUpdate once they are ready.
  {{- end }}
{{- end }}
{{- end }}
