{{- range $name, $spec := include "sandglass.runners" . | fromYaml }}
---
apiVersion: sandglass.dev/v1alpha1
kind: Runner
metadata: {{- include "sandglass.clusterMetadata" (list $ $name) | nindent 2 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
