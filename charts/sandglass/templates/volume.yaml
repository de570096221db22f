{{- $volume := .Values.storage.volume }}
{{- if and (eq .Values.storage.type "volume") (not $volume.existingClaim) -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "sandglass.metadata" (list . "sandglass-store") | nindent 2 }}
  annotations:
    # Workspaces outlive the release, and a new one of the same name takes them up again.
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ $volume.accessMode }}]
  {{- with $volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $volume.size }}}
{{- end }}
