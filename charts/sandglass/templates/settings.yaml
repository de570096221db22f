{{- /* What the schema cannot say, as it involves more than one value. */}}
{{- if eq .Values.sandbox.namespace .Release.Namespace }}
  {{- fail "sandbox.namespace must not be the release's namespace: all traffic in it is denied" }}
{{- end }}
{{- if and (not .Values.sandbox.seccompProfile) .Values.sandbox.createNamespace (eq .Values.sandbox.podSecurityLevel "restricted") }}
  {{- fail "sandbox.seccompProfile: false needs sandbox.podSecurityLevel: baseline, as restricted demands a profile" }}
{{- end }}
{{- if gt (int .Values.limits.minMemoryMb) (int .Values.limits.maxMemoryMb) }}
  {{- fail "limits.minMemoryMb is larger than limits.maxMemoryMb" }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "sandglass.metadata" (list . "sandglass-settings") | nindent 2 }}
data:
  settings.yaml: | {{- include "sandglass.settings" . | nindent 4 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "sandglass.metadata" (list . "sandglass-snippets") | nindent 2 }}
data: {{- merge (dict) .Values.snippets ((.Files.Glob "snippets/*").AsConfig | fromYaml) | toYaml | nindent 2 }}
