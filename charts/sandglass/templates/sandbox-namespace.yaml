{{- if .Values.sandbox.createNamespace -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote .Values.sandbox.namespace }}
  labels:
    {{- include "sandglass.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: {{ .Values.sandbox.podSecurityLevel }}
{{- end }}
{{- with .Values.sandbox.quota }}
---
apiVersion: v1
kind: ResourceQuota
metadata: {{- include "sandglass.sandboxMetadata" (list $ "sandglass") | nindent 2 }}
spec:
  hard: {{- include "sandglass.quantities" . | nindent 4 }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sandglass.sandboxMetadata" (list . "sandglass-deny-all") | nindent 2 }}
  annotations:
    # An uninstall would otherwise open the network to programs that are still running.
    helm.sh/resource-policy: keep
spec: {{- include "sandglass.denyAll" . | nindent 2 }}
