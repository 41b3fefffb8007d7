package evidence

// Program is a piece of cluster software that was recognised in a container.
type Program struct {
	Name ProgramName `json:"name"`
	// Version is the image's tag without its "v", or empty if that is no version.
	Version string `json:"version,omitempty"`
	// Flags is unknown when a shell script starts the program, and nil when it gets no flags at all.
	Flags Maybe[Settings] `json:"flags,omitzero"`
	Env   Settings        `json:"env,omitempty"`
	// EnvFrom names the ConfigMaps that add to Env. HiddenEnv says that a Secret or a field may too.
	EnvFrom   []string `json:"envFrom,omitempty"`
	HiddenEnv bool     `json:"hiddenEnv,omitempty"`
	Mounts    []Mount  `json:"mounts,omitempty"`
}

// ProgramName names a piece of cluster software.
type ProgramName string

// The programs that are recognised.
const (
	Traefik      ProgramName = "Traefik"
	IngressNginx ProgramName = "ingress-nginx"
	// OtherRouter is an ingress controller or gateway with no model of its own.
	OtherRouter ProgramName = "the ingress controller"
	// MeshProxy is a sidecar that takes a pod's traffic before the application does.
	MeshProxy ProgramName = "mesh proxy"

	// The Env of APIServer holds its proxy variables, under their names in lower case.
	APIServer ProgramName = "kube-apiserver"
	CoreDNS   ProgramName = "CoreDNS"

	KubeProxy         ProgramName = "kube-proxy"
	ControllerManager ProgramName = "kube-controller-manager"
)

// The agents of network plugins. The keys of their Flags and Env are in lower case, and a value
// that is filled in when the pod starts is Indirect.
const (
	Flannel    ProgramName = "flannel"
	Calico     ProgramName = "Calico"
	Cilium     ProgramName = "Cilium"
	KubeRouter ProgramName = "kube-router"
	Weave      ProgramName = "Weave Net"
	Antrea     ProgramName = "Antrea"
	Kindnet    ProgramName = "kindnet"
	OVN        ProgramName = "OVN"
	AmazonVPC  ProgramName = "the Amazon VPC plugin"
	AzureCNI   ProgramName = "Azure CNI"
	GKENetwork ProgramName = "GKE's network plugin"
	// PolicyAgent enforces NetworkPolicy beside a plugin.
	PolicyAgent ProgramName = "the network policy agent"
)

// Routes reports whether the program is an ingress controller.
func (n ProgramName) Routes() bool { return n == Traefik || n == IngressNginx || n == OtherRouter }

// Indirect stands for a value that comes from a field, a ConfigMap or a Secret.
const Indirect = "$(…)"

// Settings is a program's configuration, flattened to lower-case dotted keys. Lists are joined by commas.
type Settings map[string]string

// Mount is a volume in a container: a folder, or one file if Key is set.
type Mount struct {
	Path string `json:"path"`
	// ConfigMap is empty for a volume whose content cannot be read.
	ConfigMap string `json:"configMap,omitempty"`
	Key       string `json:"key,omitempty"`
}

// ConfigMap holds only what was understood as a program's settings.
type ConfigMap struct {
	Meta
	// Files has every key; the value is nil unless that file is a program's configuration.
	Files map[string]Settings `json:"files,omitempty"`
	Env   Settings            `json:"env,omitempty"`
	// Options are the keys that are each one setting of a network plugin.
	Options Settings `json:"options,omitempty"`
}

// The files of ConfigMaps that describe the cluster's networks.
const (
	// FlannelFile has "network", "ipv6network", and "backend.type", ".port", ".vni", ".listenport" and ".directrouting".
	FlannelFile = "net-conf.json"
	// KubeadmFile has "networking.podsubnet", ".servicesubnet" and ".dnsdomain".
	KubeadmFile = "ClusterConfiguration"
	// ProxyFile has "mode", "clustercidr" and "nodeportaddresses". It is kept under this name whatever its key.
	ProxyFile = "config.conf"
)
