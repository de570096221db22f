{{- /* Renders nothing. It refuses values with which sessions could take the whole quota from one-shot runs. */}}
{{- if .Values.sessions.enabled }}
  {{- $total := int64 .Values.sessions.total }}
  {{- $quota := include "sandglass.quantities" .Values.sandbox.quota | fromYaml }}
  {{- if and $quota.pods (ge $total (int64 $quota.pods)) }}
    {{- fail (printf "sessions.total (%d) leaves no Pod of sandbox.quota (%s) for one-shot runs" $total $quota.pods) }}
  {{- end }}
  {{- /*
  A quota that has room for sessions of the default 2048 MiB must install with the default limits.maxMemoryMb
  of 4096, so up to there a session counts as 2048 at most. NOTES.txt warns if larger ones would not fit.
  */}}
  {{- $largest := int64 .Values.limits.maxMemoryMb }}
  {{- $each := ternary $largest (min $largest 2048) (gt $largest 4096) }}
  {{- if include "sandglass.fillsQuota" (list . (mul $total $each)) }}
    {{- fail (printf "sessions.total (%d) times %d MiB leaves no memory of sandbox.quota (%s) for one-shot runs: raise it, or lower sessions.total or limits.maxMemoryMb" $total $each (get $quota "limits.memory")) }}
  {{- end }}
{{- end }}
