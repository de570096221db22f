{{- $subject := include "sandglass.subject" (list . "sandglass-gateway") }}
{{- $accounts := .Values.gateway.auth.serviceAccounts.enabled -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sandglass.metadata" (list . "sandglass-gateway") | nindent 2 }}
  {{- with .Values.gateway.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-gateway") | nindent 2 }}
rules:
  # Runners are the languages on offer.
  - {apiGroups: [sandglass.dev], resources: [runners], verbs: [get, list, watch]}
  # Asks for an erasure, and holds back the calls that one covers.
  - {apiGroups: [sandglass.dev], resources: [erasures], verbs: [create, list, watch]}
  # Tells the operator of an upload.
  - {apiGroups: [sandglass.dev], resources: [preparations], verbs: [create]}
  {{- if $accounts }}
  # Finds whose token it was given.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  # Asks whether that account could create Executions by itself.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-gateway") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sandglass-gateway}
subjects: [{{ $subject }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-gateway-runs") | nindent 2 }}
rules:
  # Starts runs, waits for their results, and cancels them.
  - {apiGroups: [sandglass.dev], resources: [executions], verbs: [create, get, list, watch, patch]}
{{- if $accounts }}
---
# A ServiceAccount's runs go to its own namespace, which may be any.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-gateway-runs") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sandglass-gateway-runs}
subjects: [{{ $subject }}]
{{- else }}
{{- range append (values .Values.gateway.callerNamespaces) .Release.Namespace | uniq | sortAlpha }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "sandglass.clusterMetadata" (list $ "sandglass-gateway-runs") | nindent 2 }}
  namespace: {{ quote . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sandglass-gateway-runs}
subjects: [{{ $subject }}]
{{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "sandglass.sandboxMetadata" (list . "sandglass-gateway") | nindent 2 }}
rules:
  # Hands a run's environment to the operator. It cannot read one back.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "sandglass.sandboxMetadata" (list . "sandglass-gateway") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sandglass-gateway}
subjects: [{{ $subject }}]
