# kubeadm only makes certificates and kubeconfigs here. `init` appends kubernetesVersion.
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: { advertiseAddress: 10.88.0.1 }
nodeRegistration: { name: node, criSocket: "unix:///run/containerd/containerd.sock" }
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: sandglass
certificatesDir: /run/node/pki
encryptionAlgorithm: ECDSA-P256
apiServer: { certSANs: [127.0.0.1] }
networking: { serviceSubnet: 10.96.0.0/16 }
