{{- /* What the schema cannot say about packages and egress rules. This file renders nothing. */}}
{{- if and (include "sandglass.hasProxy" .) (not .Values.sandbox.innerNamespaces) }}
  {{- fail "packages and egress.ruleSets need sandbox.innerNamespaces: only a network namespace of its own keeps a program from the Pod's grant and its way to the proxy" }}
{{- end }}

{{- /* The message leaves the url out, as it holds a password. */}}
{{- range $index, $mirror := include "sandglass.mirrors" . | fromYaml }}
  {{- if regexMatch "^https?://[^/]*@" $mirror.url }}
    {{- fail (printf "packages.%s.url has a user or password in it: put them in a Secret, and name that in packages.%s.existingSecret" $index $index) }}
  {{- end }}
{{- end }}

{{- $allowances := dict "default" .Values.allowances.default }}
{{- range $kind, $entries := pick .Values.allowances "namespaces" "callers" }}
  {{- range $name, $allowance := $entries }}
    {{- $_ := set $allowances (printf "%s.%s" $kind $name) $allowance }}
  {{- end }}
{{- end }}
{{- $ruleSets := include "sandglass.ruleSets" . | fromYaml }}
{{- range $path, $allowance := $allowances }}
  {{- range concat (($allowance).egress | default list) ((($allowance).perUser).egress | default list) }}
    {{- if not (hasKey $ruleSets .) }}
      {{- fail (printf "allowances.%s.egress names the rule set %q, which is not in egress.ruleSets" $path .) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- $mirrored := include "sandglass.indexes" . | fromJsonArray }}
{{- range $name, $spec := include "sandglass.runners" . | fromYaml }}
  {{- if and $spec.install (not $mirrored) }}
    {{- fail (printf "runners.%s.install needs a mirror: set packages.pypi.url or packages.npm.url" $name) }}
  {{- end }}
  {{- range $spec.install }}
    {{- $indexes := ($spec.installer).indexes }}
    {{- if not $indexes }}
      {{- fail (printf "runners.%s.install needs runners.%s.installer, as this language has no way to install packages" $name $name) }}
    {{- end }}
    {{- $index := regexFind "^(pypi|npm):" . | trimSuffix ":" | default (first $indexes) }}
    {{- if not (has $index $mirrored) }}
      {{- fail (printf "runners.%s.install has %q, which needs a mirror: set packages.%s.url" $name . $index) }}
    {{- end }}
  {{- end }}
{{- end }}
