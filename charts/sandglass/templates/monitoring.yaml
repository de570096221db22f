{{- /* An object's metadata with further labels. Takes (list $ NAME LABELS). */}}
{{- define "sandglass.monitoring.metadata" -}}
{{- $metadata := include "sandglass.metadata" (initial .) | fromYaml }}
{{- toYaml (mergeOverwrite $metadata (dict "labels" (last .))) }}
{{- end }}

{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: v1
kind: Service
metadata: {{- include "sandglass.monitoring.metadata" (list $ "sandglass-metrics" (dict "app.kubernetes.io/component" "metrics")) | nindent 2 }}
spec:
  clusterIP: None
  # A server that is not ready is the one to look at.
  publishNotReadyAddresses: true
  selector: {sandglass.dev/server: "true"}
  ports: [{name: metrics, port: 9090, targetPort: metrics}]
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "sandglass.monitoring.metadata" (list $ "sandglass" .labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "sandglass.selector" (list $ "metrics") | nindent 6 }}
  endpoints: [{port: metrics, interval: {{ .interval }}}]
{{- end }}
{{- end }}

{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "sandglass.monitoring.metadata" (list $ "sandglass" .labels) | nindent 2 }}
spec: {{- $.Files.Get "monitoring/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "sandglass.monitoring.metadata" (list $ "sandglass-dashboard" .labels) | nindent 2 }}
data:
  sandglass.json: | {{- $.Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
