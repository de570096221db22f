{{/* Not empty when memory limits of that sum leave nothing of the sandbox quota. Takes (list $ MEBIBYTES). */}}
{{- define "sandglass.fillsQuota" -}}
{{- $needed := float64 (last .) }}
{{- $memory := get (include "sandglass.quantities" (first .).Values.sandbox.quota | fromYaml) "limits.memory" }}
{{- range $unit, $mebibytes := dict "Mi" 1 "Gi" 1024 "Ti" 1048576 }}
  {{- if and (hasSuffix $unit $memory) (ge $needed (mulf (trimSuffix $unit $memory) $mebibytes)) }}true{{ end }}
{{- end }}
{{- end }}
