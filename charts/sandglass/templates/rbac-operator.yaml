{{- $subject := include "sandglass.subject" (list . "sandglass-operator") -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sandglass.metadata" (list . "sandglass-operator") | nindent 2 }}
  {{- with .Values.operator.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-operator") | nindent 2 }}
rules:
  # Executions may be in any namespace, and are deleted when they expire.
  - {apiGroups: [sandglass.dev], resources: [executions], verbs: [get, list, watch, delete]}
  # An Erasure is deleted once it has been carried out.
  - {apiGroups: [sandglass.dev], resources: [erasures], verbs: [get, list, watch, delete]}
  # A Preparation is deleted as soon as it is seen.
  - {apiGroups: [sandglass.dev], resources: [preparations], verbs: [list, watch, delete]}
  # Runners say which pools to keep.
  - {apiGroups: [sandglass.dev], resources: [runners], verbs: [get, list, watch]}
  # Results and the pools' health are reported in the status. During an upgrade from 0.1, its leader patches both.
  - {apiGroups: [sandglass.dev], resources: [executions/status, runners/status], verbs: [patch]}
  - {apiGroups: [sandglass.dev], resources: [executions/status], verbs: [update]}
  # What needs a person is an event, in the namespace of the object that it is about.
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-operator") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sandglass-operator}
subjects: [{{ $subject }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "sandglass.sandboxMetadata" (list . "sandglass-operator") | nindent 2 }}
rules:
  # Sandboxes are started, claimed by a label, and removed.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  # Code and output travel over exec. A WebSocket needs both verbs.
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  # Sandboxes name their owner by its UID.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [sandglass-sandboxes], verbs: [get]}
  # Only events say why some Pods do not start.
  - {apiGroups: [""], resources: [events], verbs: [list]}
  # A run's environment is read once and deleted. Listing finds those whose run never came.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, delete]}
  # A policy that was deleted or edited is put back.
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "sandglass.sandboxMetadata" (list . "sandglass-operator") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sandglass-operator}
subjects: [{{ $subject }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "sandglass.metadata" (list . "sandglass-operator") | nindent 2 }}
rules:
  # Canaries.
  - {apiGroups: [sandglass.dev], resources: [executions], verbs: [create]}
  # Leader election. RBAC cannot limit `create` by name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [sandglass-operator]
    verbs: [get, list, watch, update, patch]
  {{- if include "sandglass.hasProxy" . }}
  # Sandboxes are told the addresses of the proxy's ready Pods. The slices' names are generated.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "sandglass.metadata" (list . "sandglass-operator") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sandglass-operator}
subjects: [{{ $subject }}]
