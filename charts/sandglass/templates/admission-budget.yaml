{{- /*
Only the API server can keep an object out of etcd. The operator counts what Executions write, and says on
every Runner when `limits.writeMbPerMinute` is overdrawn. This refuses new ones while it does.
*/ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-budget") | nindent 2 }}
spec:
  # The API server needs a moment to find the Runner resource after an install.
  failurePolicy: Ignore
  paramKind: {apiVersion: sandglass.dev/v1alpha1, kind: Runner}
  matchConstraints:
    resourceRules:
      - {apiGroups: [sandglass.dev], apiVersions: ["*"], resources: [executions], operations: [CREATE]}
  matchConditions:
    - name: paused
      expression: params.?status.?conditions.orValue([]).exists(it, it.type == 'AdmissionPaused')
  variables:
    - name: pauses
      expression: params.?status.?conditions.orValue([]).filter(it, it.type == 'AdmissionPaused')
    - name: isSmall
      expression: >-
        !has(object.spec.additionalFiles)
        && size(object.spec.code) + size(object.spec.?stdin.orValue('')) + size(object.spec.?variables.orValue(''))
        + size(object.spec.?packages.orValue([]).join(' ')) <= 8192
  validations:
    - expression: variables.pauses.all(it, it.reason == 'LargeRequests' && variables.isSmall)
      messageExpression: string(variables.pauses[0].message)
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-budget") | nindent 2 }}
spec:
  policyName: sandglass-budget
  paramRef:
    parameterNotFoundAction: Allow
    {{- /* The policy is evaluated once for each Runner that matches, on every call. One is enough. */}}
    {{- with include "sandglass.runners" . | fromYaml | keys | sortAlpha }}
    name: {{ first . | quote }}
    {{- else }}
    selector: {}
    {{- end }}
  validationActions: [Deny]
