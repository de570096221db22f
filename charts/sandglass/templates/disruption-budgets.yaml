{{- /* Pods that a volume ties to one node have nowhere to go, so a budget would only block its drain. */}}
{{- if not (include "sandglass.oneNode" .) }}
{{- range list "gateway" "operator" }}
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
{{- end }}
