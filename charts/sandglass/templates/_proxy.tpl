{{/*
The values of packages, egress rules and the proxy. Templates read them only from here, because
`helm upgrade --reuse-values` from a chart that had none leaves them absent or partial. For the same
reason, the defaults of values.yaml are repeated here.
*/}}

{{/* Takes (list DEFAULTS GIVEN), and gives YAML. Unlike mergeOverwrite, it lets 0 and `{}` replace a default. */}}
{{- define "sandglass.withDefaults" -}}
{{- $values := first . }}
{{- range $key, $value := last . }}
  {{- $_ := set $values $key $value }}
{{- end }}
{{- toYaml $values }}
{{- end }}

{{/* The mirrors that have a url, by index, as YAML. */}}
{{- define "sandglass.mirrors" -}}
{{- $mirrors := dict }}
{{- range $index, $given := pick (.Values.packages | default dict) "pypi" "npm" }}
  {{- if $given.url }}
    {{- $defaults := dict "existingSecret" "" "caBundle" "" "allow" list "deny" list "minimumAgeDays" 0 }}
    {{- $_ := set $mirrors $index (include "sandglass.withDefaults" (list $defaults $given) | fromYaml) }}
  {{- end }}
{{- end }}
{{- toYaml $mirrors }}
{{- end }}

{{/* The names of the indexes that have a mirror, as a JSON list. */}}
{{- define "sandglass.indexes" -}}
{{- $indexes := list }}
{{- range list "pypi" "npm" }}
  {{- if dig . "url" "" ($.Values.packages | default dict) }}
    {{- $indexes = append $indexes . }}
  {{- end }}
{{- end }}
{{- toJson $indexes }}
{{- end }}

{{/* The rest of `packages`, as YAML. */}}
{{- define "sandglass.packageLimits" -}}
{{- $defaults := dict "conversationMb" 512 "installSeconds" 120 "cacheMb" 2048 }}
{{- include "sandglass.withDefaults" (list $defaults (omit (.Values.packages | default dict) "pypi" "npm")) }}
{{- end }}

{{/* The rule sets by name, as YAML. */}}
{{- define "sandglass.ruleSets" -}}
{{- toYaml ((.Values.egress).ruleSets | default dict) }}
{{- end }}

{{/* The section `proxy`, as YAML. */}}
{{- define "sandglass.proxy.values" -}}
{{- $resources := dict "requests" (dict "cpu" "50m" "memory" "256Mi") "limits" (dict "memory" "512Mi") }}
{{- $defaults := dict "replicas" 2 "shutdownSeconds" 330 "logLevel" "info" "resources" $resources "annotations" dict "labels" dict }}
{{- $values := include "sandglass.withDefaults" (list $defaults .Values.proxy) | fromYaml }}
{{- $limits := dict "connections" 2048 "connectionsPerRun" 64 "mbPerRun" 4096 "idleSeconds" 300 }}
{{- $_ := set $values "limits" (include "sandglass.withDefaults" (list $limits $values.limits) | fromYaml) }}
{{- toYaml $values }}
{{- end }}

{{/* Not empty when there are rule sets. The proxy may then end TLS, and needs an authority to sign with. */}}
{{- define "sandglass.hasRuleSets" -}}
{{- if (.Values.egress).ruleSets }}true{{ end }}
{{- end }}

{{/* Not empty when the proxy is installed. */}}
{{- define "sandglass.hasProxy" -}}
{{- if or (include "sandglass.indexes" . | fromJsonArray) (include "sandglass.hasRuleSets" .) }}true{{ end }}
{{- end }}

{{/* The file that the proxy reads. */}}
{{- define "sandglass.proxy.settings" -}}
{{- $packages := include "sandglass.mirrors" . | fromYaml }}
{{- $_ := set $packages "cacheMb" (include "sandglass.packageLimits" . | fromYaml).cacheMb }}
{{- $settings := pick (include "sandglass.proxy.values" . | fromYaml) "limits" "shutdownSeconds" }}
{{- $_ := set $settings "packages" $packages }}
{{- $_ := set $settings "ruleSets" (include "sandglass.ruleSets" . | fromYaml) }}
{{- toYaml $settings }}
{{- end }}

{{/* The names of the Secrets that hold the mirrors' and the rules' credentials, as a JSON list. */}}
{{- define "sandglass.proxy.secrets" -}}
{{- $names := list }}
{{- range include "sandglass.mirrors" . | fromYaml }}
  {{- $names = append $names .existingSecret }}
{{- end }}
{{- range $rules := include "sandglass.ruleSets" . | fromYaml }}
  {{- range $rules }}
    {{- $names = append $names (.credential).secret }}
  {{- end }}
{{- end }}
{{- $names | compact | uniq | sortAlpha | toJson }}
{{- end }}
