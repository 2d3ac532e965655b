{{- define "agentopsd.labels" -}}
app.kubernetes.io/name: agentopsd
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* The metadata of a namespaced object. It ends with the labels, so that more can follow. */}}
{{- define "agentopsd.metadata" -}}
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "agentopsd.labels" . | nindent 4 }}
{{- end }}
