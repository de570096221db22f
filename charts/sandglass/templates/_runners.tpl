{{/* The specs of the enabled Runners by name, as YAML: the shipped ones, with `runners` over them. */}}
{{- define "sandglass.runners" -}}
{{- $specs := dict }}
{{- range $path, $_ := .Files.Glob "runners/*.yaml" }}
  {{- $runner := $.Files.Get $path | fromYaml }}
  {{- $image := include "sandglass.image" (list $ $runner.metadata.name) }}
  {{- $_ := set $runner.spec "image" $image }}
  {{- $_ := set $runner.spec "imagePullPolicy" $.Values.image.pullPolicy }}
  {{- $_ := set $specs $runner.metadata.name $runner.spec }}
{{- end }}

{{- /* By hand, because mergeOverwrite does not let `[]` or `false` replace anything. */}}
{{- range $name, $changes := .Values.runners }}
  {{- $spec := get $specs $name | default dict }}
  {{- range $field, $value := $changes }}
    {{- if and (kindIs "map" $value) (hasKey $spec $field) }}
      {{- range $key, $item := $value }}
        {{- $_ := set (get $spec $field) $key $item }}
      {{- end }}
    {{- else }}
      {{- $_ := set $spec $field $value }}
    {{- end }}
  {{- end }}
  {{- $_ := set $specs $name $spec }}
{{- end }}

{{- range $name, $spec := $specs }}
  {{- if dig "enabled" true $spec }}
    {{- $_ := required (printf "runners.%s is not a shipped language, so it needs an image" $name) $spec.image }}
    {{- $_ := unset $spec "enabled" }}
  {{- else }}
    {{- $_ := unset $specs $name }}
  {{- end }}
{{- end }}
{{- toYaml $specs }}
{{- end }}
