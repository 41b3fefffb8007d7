apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 10.129.254.11}
nodeRegistration: {name: n1, criSocket: "unix:///run/containerd/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
imageRepository: images.test # nothing is pulled: rig packs and loads every image
kubernetesVersion: v1.34.3
networking: {podSubnet: "@POD_CIDR@"}
dns: {imageTag: v1.8.4}
etcd: {external: {endpoints: ["http://127.0.0.1:2379"]}}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: "@PROXY_MODE@"
conntrack: {maxPerCore: 0} # the table's size is the whole machine's
