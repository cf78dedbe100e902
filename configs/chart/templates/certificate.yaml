{{- with .Values.tls.certManager }}
{{- if .issuerRef.name }}
{{- $suffix := printf "%s.svc.%s" $.Release.Namespace $.Values.clusterDomain }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ include "zabkeeper.fullname" $ | quote }}
  {{- include "zabkeeper.metadata" (list $ dict dict) | nindent 2 }}
spec:
  secretName: {{ include "zabkeeper.tlsSecret" $ | quote }}
  issuerRef: {{ toJson .issuerRef }}
  commonName: {{ include "zabkeeper.fullname" $ | quote }}
  duration: {{ .duration | quote }}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  # A member shows the same certificate when it dials another.
  usages: [digital signature, server auth, client auth]
  # The wildcards, and the names of observers that may not exist, let the ensemble grow without a new certificate.
  dnsNames:
    {{- range include "zabkeeper.allSets" $ | fromJsonArray }}
    {{- range list .service (printf "*.%s" .headless) }}
    - {{ . | quote }}
    - {{ printf "%s.%s" . $.Release.Namespace | quote }}
    - {{ printf "%s.%s.svc" . $.Release.Namespace | quote }}
    - {{ printf "%s.%s" . $suffix | quote }}
    {{- end }}
    {{- /* A reverse lookup of a pod's address also gives a name under the clients' Service. */}}
    - {{ printf "*.%s.%s" .service $suffix | quote }}
    - {{ printf "%s.%s" .headless $suffix | quote }}
    {{- end }}
    {{- range .dnsNames }}
    - {{ . | quote }}
    {{- end }}
{{- end }}
{{- end }}
