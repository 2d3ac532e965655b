{{- if .Values.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Release.Namespace }}
  labels:
    # The stricter levels allow neither hostPID nor hostPath.
    pod-security.kubernetes.io/enforce: privileged
{{- end }}
