{{/*
The specs of the sandbox namespace's NetworkPolicies. The operator compares them with what the API
server stores, so they spell out what it would default and leave out what is empty.
*/}}

{{- define "sandglass.denyAll" -}}
podSelector: {}
policyTypes: [Ingress, Egress]
{{- end }}

{{/*
What a run with network may reach. Only the operator writes this policy: as its rules change with
the values, Helm and a not yet replaced operator would fight over it during an upgrade.
Without network.enabled it stays, and opens nothing.
*/}}
{{- define "sandglass.egress" -}}
podSelector:
  matchLabels: {sandglass.dev/network: "true"}
policyTypes: [Egress]
{{- if .Values.network.enabled }}
egress:
  # The control connection, which shows that a failed probe of port 9091 is not just a dead network.
  - to:
      - namespaceSelector:
          matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}
        podSelector:
          matchLabels: {{- include "sandglass.selector" (list . "operator") | nindent 12 }}
    ports: [{protocol: TCP, port: 9092}]
  {{- with .Values.network.dns }}
  - to: {{ toJson . }}
    ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
  {{- end }}
  {{- if .Values.network.public }}
  # IPv6 is left out because a cluster's own IPv6 addresses are often public ones.
  - to:
      - ipBlock:
          cidr: 0.0.0.0/0
          except:
            - 0.0.0.0/8 # this network
            - 10.0.0.0/8 # private
            - 100.64.0.0/10 # carrier-grade NAT, also used for Pods
            - 127.0.0.0/8 # loopback
            - 168.63.129.16/32 # Azure's host services
            - 169.254.0.0/16 # link-local, with the clouds' metadata services
            - 172.16.0.0/12 # private
            - 192.0.0.0/24 # protocol assignments
            - 192.168.0.0/16 # private
            - 198.18.0.0/15 # benchmarking, also used for Services
            - 224.0.0.0/4 # multicast
            - 240.0.0.0/4 # reserved, also used for Pods
            {{- range .Values.network.except }}
            - {{ quote . }}
            {{- end }}
  {{- end }}
  {{- range .Values.network.allow }}
  - to: [{ipBlock: {cidr: {{ quote .cidr }}}}]
    {{- with .ports }}
    ports:
      {{- range . }}
      - {{ merge (dict) . (dict "protocol" "TCP") | toJson }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
