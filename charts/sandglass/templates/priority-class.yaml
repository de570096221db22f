{{- if not .Values.sandbox.priorityClassName -}}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {{- include "sandglass.clusterMetadata" (list . "sandglass-sandbox") | nindent 2 }}
description: Sandglass sandboxes, which a node that is short of memory evicts before other Pods.
# Below a Pod without a class, and not below -10, where the cluster autoscaler adds no node for a Pod.
value: -1
preemptionPolicy: Never
{{- end }}
