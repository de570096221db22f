{{- /* Renders nothing. It refuses values with which sessions could take the whole quota from one-shot runs. */}}
{{- if .Values.sessions.enabled }}
  {{- $total := int64 .Values.sessions.total }}
  {{- $quota := include "sandglass.quantities" .Values.sandbox.quota | fromYaml }}
  {{- if and $quota.pods (ge $total (int64 $quota.pods)) }}
    {{- fail (printf "sessions.total (%d) leaves no Pod of sandbox.quota (%s) for one-shot runs" $total $quota.pods) }}
  {{- end }}
  {{- $needed := mul $total .Values.limits.maxMemoryMb }}
  {{- $memory := get $quota "limits.memory" }}
  {{- range $unit, $mebibytes := dict "Mi" 1 "Gi" 1024 "Ti" 1048576 }}
    {{- if and (hasSuffix $unit $memory) (ge (float64 $needed) (mulf (trimSuffix $unit $memory) $mebibytes)) }}
      {{- fail (printf "sessions.total times limits.maxMemoryMb (%d MiB) leaves no memory of sandbox.quota (%s) for one-shot runs" $needed $memory) }}
    {{- end }}
  {{- end }}
{{- end }}
