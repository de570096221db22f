{{- /*
Roles for an administrator to bind. They are not aggregated into `view` or `edit`: an Execution holds
its code and output, and being allowed to make one is being allowed to run code.
*/ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-viewer") | nindent 2 }}
rules:
  # Reads the code and output of every run where the role is bound.
  - {apiGroups: [sandglass.dev], resources: [executions], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-user") | nindent 2 }}
rules:
  # Also starts, cancels and deletes runs.
  - {apiGroups: [sandglass.dev], resources: [executions], verbs: [get, list, watch, create, patch, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-runner-viewer") | nindent 2 }}
rules:
  # Sees which languages there are. Runners have no namespace, so this takes a ClusterRoleBinding.
  - {apiGroups: [sandglass.dev], resources: [runners], verbs: [get, list, watch]}
