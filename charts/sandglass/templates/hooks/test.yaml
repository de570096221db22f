apiVersion: v1
kind: Pod
metadata:
  name: sandglass-test
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sandglass.podLabels" (list . "test" .Values.hooks) | nindent 4 }}
  {{- include "sandglass.hook" "test" | nindent 2 }}
    {{- with .Values.hooks.annotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "sandglass.pod" (list . .Values.hooks) | nindent 2 }}
  containers:
    - name: test
      args: [smoke-test, --url, "http://sandglass-gateway:{{ .Values.gateway.service.port }}/mcp"]
      {{- include "sandglass.container" (list . "gateway" .Values.hooks) | nindent 6 }}
      env:
        - {name: SANDGLASS_TOKENS_DIR, value: /etc/sandglass/tokens}
      volumeMounts:
        - {name: tokens, mountPath: /etc/sandglass/tokens, readOnly: true}
  volumes:
    - {name: tokens, secret: {secretName: {{ include "sandglass.tokensSecret" . | quote }}}}
