{{/* The specs of the enabled Runners by name, as YAML: the shipped ones, with `runners` over them. */}}
{{- define "sandglass.runners" -}}
{{- $specs := dict }}
{{- range $path, $_ := .Files.Glob "runners/*.yaml" }}
  {{- $runner := $.Files.Get $path | fromYaml }}
  {{- $image := include "sandglass.image" (list $ $runner.metadata.name) }}
  {{- $_ := set $runner.spec "image" $image }}
  {{- $_ := set $runner.spec "imagePullPolicy" $.Values.image.pullPolicy }}
  {{- if dig "annotations" "sandglass.dev/optional" "" $runner.metadata }}
    {{- $_ := set $runner.spec "enabled" false }}
  {{- end }}
  {{- $_ := set $specs $runner.metadata.name $runner.spec }}
{{- end }}

{{- /* Names that an installation may have used for languages of its own before they were shipped. */}}
{{- $newer := list "c" "cpp" "r" "java" "rust" }}

{{- /* One that was applied with kubectl stays, as Helm would refuse to take it over. */}}
{{- range $name := $newer }}
  {{- if $.Capabilities.APIVersions.Has "sandglass.dev/v1alpha1" }}
    {{- $existing := lookup "sandglass.dev/v1alpha1" "Runner" "" $name }}
    {{- if and $existing (not (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $existing)) }}
      {{- $_ := unset $specs $name }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* By hand, because mergeOverwrite does not let `[]` or `false` replace anything. */}}
{{- range $name, $changes := .Values.runners }}
  {{- $spec := get $specs $name | default dict }}
  {{- /* An administrator's own language takes nothing from a shipped one that has the same name. */}}
  {{- if and $changes.image (or $changes.run $changes.launcher) (has $name $newer) }}
    {{- $spec = dict }}
  {{- end }}
  {{- /* The shipped summary says what is installed, which other packages or another description make untrue. */}}
  {{- if or (hasKey $changes "packages") (hasKey $changes "description") }}
    {{- $_ := unset $spec "summary" }}
  {{- end }}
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
