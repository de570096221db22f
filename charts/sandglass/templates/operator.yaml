{{- $self := list . "operator" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "sandglass.metadata" (list . "sandglass-operator") | nindent 2 }}
spec:
  {{- include "sandglass.server.spec" $self | nindent 2 }}
      # Runs outlive the operator, so it has only to finish its writes and give up the lease.
      terminationGracePeriodSeconds: 30
      containers:
        - name: operator
          args: [run]
          {{- include "sandglass.container" (append $self .Values.operator) | nindent 10 }}
          {{- include "sandglass.server.probes" . | nindent 10 }}
          ports:
            - {name: metrics, containerPort: 9090}
            - {name: probe, containerPort: 9091}
            - {name: control, containerPort: 9092}
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- include "sandglass.server.env" $self | nindent 12 }}
          volumeMounts: {{- include "sandglass.server.mounts" $self | nindent 12 }}
      volumes: {{- include "sandglass.server.volumes" $self | nindent 8 }}
