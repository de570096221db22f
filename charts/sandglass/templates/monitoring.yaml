{{- /* An object's metadata with further labels. Takes (list $ NAME LABELS). */}}
{{- define "sandglass.monitoring.metadata" -}}
{{- $metadata := include "sandglass.metadata" (initial .) | fromYaml }}
{{- toYaml (mergeOverwrite $metadata (dict "labels" (last .))) }}
{{- end }}

{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
{{- $selectors := dict "sandglass-metrics" (dict "sandglass.dev/server" "true") }}
{{- if include "sandglass.hasProxy" $ }}
  {{- $_ := set $selectors "sandglass-proxy-metrics" (include "sandglass.selector" (list $ "proxy") | fromYaml) }}
{{- end }}
{{- range $name, $selector := $selectors }}
---
apiVersion: v1
kind: Service
metadata: {{- include "sandglass.monitoring.metadata" (list $ $name (dict "app.kubernetes.io/component" "metrics")) | nindent 2 }}
spec:
  clusterIP: None
  # A server that is not ready is the one to look at.
  publishNotReadyAddresses: true
  selector: {{- toYaml $selector | nindent 4 }}
  ports: [{name: metrics, port: 9090, targetPort: metrics}]
{{- end }}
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
{{- $groups := ($.Files.Get "monitoring/alerts.yaml" | fromYaml).groups }}
{{- if include "sandglass.hasProxy" $ }}
  {{- $groups = concat $groups ($.Files.Get "monitoring/proxy-alerts.yaml" | fromYaml).groups }}
{{- end }}
spec: {{- dict "groups" $groups | toYaml | nindent 2 }}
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
