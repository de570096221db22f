{{- /*
Secrets are made inside the cluster, so that two renders are identical and no token passes through
Helm. Not being part of the release, they outlive upgrades and an uninstall.
*/}}
{{- $secrets := dict }}
{{- if not .Values.gateway.auth.tokens.existingSecret }}
  {{- $_ := set $secrets "sandglass-tokens" "default" }}
{{- end }}
{{- if and (ne .Values.storage.type "none") (not .Values.storage.linkKey.existingSecret) }}
  {{- $_ := set $secrets "sandglass-link-key" "key" }}
{{- end }}
{{- if include "sandglass.hasProxy" . }}
  {{- $_ := set $secrets "sandglass-grant-key" "key" }}
{{- end }}
{{- if or $secrets .Values.hooks.applyCrds }}
{{- $self := list . "sandglass-setup" }}
{{- $events := "pre-install,pre-upgrade" }}
{{- $container := include "sandglass.container" (list . "operator" .Values.hooks) -}}
{{ include "sandglass.hook.job" (append $self $events) }}
      containers:
        {{- if .Values.hooks.applyCrds }}
        - name: crds
          args: [apply-crds]
          {{- $container | nindent 10 }}
        {{- end }}
        {{- range $name, $key := $secrets }}
        - name: {{ $name }}
          args: [ensure-secret, --name, {{ $name }}, --key, {{ $key }}]
          {{- $container | nindent 10 }}
        {{- end }}
        {{- if include "sandglass.hasRuleSets" . }}
        - name: sandglass-proxy-authority
          args: [ensure-authority, --name, sandglass-proxy-authority]
          {{- $container | nindent 10 }}
        {{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sandglass.metadata" $self | nindent 2 }}
  {{- include "sandglass.hook" $events | nindent 2 }}
{{- if $secrets }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "sandglass.metadata" $self | nindent 2 }}
  {{- include "sandglass.hook" $events | nindent 2 }}
rules:
  # Makes the Secrets that are missing. RBAC cannot limit `create` by name.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "sandglass.metadata" $self | nindent 2 }}
  {{- include "sandglass.hook" $events | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sandglass-setup}
subjects: [{{ include "sandglass.subject" $self }}]
{{- end }}
{{- if .Values.hooks.applyCrds }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "sandglass.clusterMetadata" $self | nindent 2 }}
  {{- include "sandglass.hook" $events | nindent 2 }}
rules:
  # Applies our own definitions, and no other.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [erasures.sandglass.dev, executions.sandglass.dev, preparations.sandglass.dev, runners.sandglass.dev]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "sandglass.clusterMetadata" $self | nindent 2 }}
  {{- include "sandglass.hook" $events | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sandglass-setup}
subjects: [{{ include "sandglass.subject" $self }}]
{{- end }}
{{- end }}
