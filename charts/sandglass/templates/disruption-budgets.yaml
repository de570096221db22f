{{- /* Pods that a volume ties to one node have nowhere to go, so a budget would only block its drain. */}}
{{- $components := list }}
{{- if not (include "sandglass.oneNode" .) }}
  {{- $components = list "gateway" "operator" }}
{{- end }}
{{- if include "sandglass.hasProxy" . }}
  {{- $components = append $components "proxy" }}
{{- end }}
{{- range $components }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "sandglass.metadata" (list $ (print "sandglass-" .)) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "sandglass.selector" (list $ .) | nindent 6 }}
{{- end }}
