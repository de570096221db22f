apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509: { clientCAFile: /run/node/pki/ca.crt }
  anonymous: { enabled: false }
authorization: { mode: AlwaysAllow }
clusterDNS: [10.88.0.10]
clusterDomain: cluster.local
resolvConf: ""
maxPods: 250
# On the ptrace platform, each of a sandbox's processes takes up to 14 of the node's threads.
podPidsLimit: 8192
# A burst of Pods should wait for the processor, not for a rate limit.
kubeAPIQPS: 200
kubeAPIBurst: 400

# The node is a guest on someone's machine: it takes swap, cgroups and a full disk as it finds them.
cgroupDriver: cgroupfs
failSwapOn: false
failCgroupV1: false
featureGates: { KubeletInUserNamespace: true }
oomScoreAdj: 0
imageGCHighThresholdPercent: 100
evictionHard: { nodefs.available: 0%, imagefs.available: 0% }
