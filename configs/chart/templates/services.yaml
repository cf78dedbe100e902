{{- range $set := include "zabkeeper.sets" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $set.service | quote }}
  {{- include "zabkeeper.metadata" (list $ $.Values.service.labels $.Values.service.annotations) | nindent 2 }}
spec:
  type: {{ $.Values.service.type }}
  {{- if ne $.Values.service.type "ClusterIP" }}
  # Otherwise clients would appear to come from a node, which no NetworkPolicy keeps out, and would share its maxClientCnxns.
  externalTrafficPolicy: Local
  {{- end }}
  {{- with $.Values.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  selector: {{ toJson $set.selector }}
  # The target ports are numbers, so that they also reach the pods of a StatefulSet that is being taken over.
  ports:
    {{- range include "zabkeeper.clientPorts" $ | fromJsonArray }}
    - {name: {{ .name }}, port: {{ .port }}, targetPort: {{ .port }}}
    {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $set.headless | quote }}
  {{- include "zabkeeper.metadata" (list $ (dict "app.kubernetes.io/component" "headless") $.Values.headlessService.annotations) | nindent 2 }}
spec:
  clusterIP: None
  # No pod is ready before there is a quorum, so the pods must be able to find each other while they are not ready.
  publishNotReadyAddresses: true
  selector: {{ toJson $set.selector }}
  ports:
    {{- range include "zabkeeper.clientPorts" $ | fromJsonArray }}
    - {name: {{ .name }}, port: {{ .port }}, targetPort: {{ .port }}}
    {{- end }}
    {{- range list "quorum" "election" "metrics" }}
    - {name: {{ . }}, port: {{ get $.Values.ports . | int }}, targetPort: {{ get $.Values.ports . | int }}}
    {{- end }}
{{- end }}
