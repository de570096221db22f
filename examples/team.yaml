# Lets the ServiceAccount `agent` run code in the namespace that this is applied to, by kubectl or,
# with gateway.auth.serviceAccounts.enabled, through the gateway:
#   kubectl create token agent --audience sandglass
apiVersion: v1
kind: ServiceAccount
metadata:
  name: agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: agent-runs-code
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sandglass-user}
subjects:
  - {kind: ServiceAccount, name: agent}
