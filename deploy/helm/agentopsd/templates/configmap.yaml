apiVersion: v1
kind: ConfigMap
{{ include "agentopsd.metadata" . }}
data:
  config.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
