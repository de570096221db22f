{{- /* Rules that RBAC cannot express, as they are about an object's content or hold for administrators too. */}}
{{- $gateway := printf "system:serviceaccount:%s:sandglass-gateway" .Release.Namespace }}
{{- $operator := printf "system:serviceaccount:%s:sandglass-operator" .Release.Namespace }}
{{- /* Not a namespaceSelector: AKS rewrites those of admission webhooks, and Helm 4 then refuses to upgrade. */}}
{{- $amongSandboxes := printf "request.namespace == '%s'" .Values.sandbox.namespace -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-caller") | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      # The spec is immutable, so creation is the only way in.
      - {apiGroups: [sandglass.dev], apiVersions: ["*"], resources: [executions], operations: [CREATE]}
  # Every call meets this policy and the next. A condition that fails costs the API server less than a validation.
  matchConditions:
    - {name: not-the-gateway, expression: "request.userInfo.username != '{{ $gateway }}'"}
  validations:
    - expression: "!has(object.spec.caller)"
      message: only the Sandglass gateway may set spec.caller
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-status") | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [sandglass.dev]
        apiVersions: ["*"]
        resources: [executions/status, runners/status]
        operations: [UPDATE]
  matchConditions:
    - {name: not-the-operator, expression: "request.userInfo.username != '{{ $operator }}'"}
  validations:
    - expression: "false"
      message: only the Sandglass operator may write the status
      reason: Forbidden
---
# The right to create Pods would otherwise be worth a shell on the node's kernel, or a token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-sandboxes") | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    - {name: among-sandboxes, expression: {{ quote $amongSandboxes }}}
  validations:
    {{- if not .Values.sandbox.unsafeNoRuntimeClass }}
    - expression: object.spec.?runtimeClassName.orValue('') == '{{ .Values.sandbox.runtimeClassName }}'
      message: a sandbox must have the RuntimeClass {{ .Values.sandbox.runtimeClassName }}
      reason: Forbidden
    {{- end }}
    - expression: object.spec.?volumes.orValue([]).all(volume, has(volume.emptyDir))
      message: a sandbox may mount only emptyDir volumes, and so no token
      reason: Forbidden
---
# A Secret of another type could be filled with a ServiceAccount's token, or serve to pull images.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-environments") | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE]}
  matchConditions:
    - {name: among-sandboxes, expression: {{ quote $amongSandboxes }}}
    - {name: by-the-gateway, expression: "request.userInfo.username == '{{ $gateway }}'"}
  validations:
    - expression: object.type == 'Opaque' && object.metadata.name.startsWith('env-')
      message: the Sandglass gateway may create only a run's environment
      reason: Forbidden
{{- range list "sandglass-caller" "sandglass-status" "sandglass-sandboxes" "sandglass-environments" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "sandglass.clusterMetadata" (list $ .) | nindent 2 }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}
