package evidence

import (
	"net/netip"
	"slices"
	"time"
)

// Node is a machine of the cluster.
type Node struct {
	Meta
	Ready Truth `json:"ready,omitempty"`
	// Trouble is the Ready condition's message when the node is not ready.
	Trouble  string       `json:"trouble,omitempty"`
	Internal []netip.Addr `json:"internal,omitempty"`
	External []netip.Addr `json:"external,omitempty"`
	// Provider is the scheme of the provider ID, such as "kind" or "aws".
	Provider string `json:"provider,omitempty"`
}

// Has reports whether the node registered the address.
func (n *Node) Has(address netip.Addr) bool {
	return slices.Contains(n.Internal, address) || slices.Contains(n.External, address)
}

// Pod is a pod, with its state reduced to what keeps it from serving.
type Pod struct {
	Meta
	Spec      Maybe[PodSpec] `json:"spec,omitzero"`
	Node      string         `json:"node,omitempty"`
	Addresses []netip.Addr   `json:"addresses,omitempty"`
	Ready     Truth          `json:"ready,omitempty"`
	State     PodState       `json:"state,omitempty"`
	// Reason is Kubernetes's own word for the state, such as CrashLoopBackOff, and Message its explanation.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Container is the one that the state is about.
	Container string `json:"container,omitempty"`
	Restarts  int    `json:"restarts,omitempty"`
	LastExit  *Exit  `json:"lastExit,omitempty"`
}

// PodState is how far a pod got. The zero value is unknown.
type PodState string

// The states of a pod.
const (
	PodPending       PodState = "pending"
	PodUnschedulable PodState = "unschedulable"
	PodStarting      PodState = "starting"
	PodImageFailing  PodState = "image-failing"
	PodConfigFailing PodState = "config-failing"
	PodCrashing      PodState = "crashing"
	PodRunning       PodState = "running"
	PodFinished      PodState = "finished"
)

// Exit is how a container last ended.
type Exit struct {
	Code   int       `json:"code"`
	Reason string    `json:"reason,omitempty"`
	At     time.Time `json:"at,omitzero"`
}

// PodSpec is the part of a pod or a template that bears on traffic.
type PodSpec struct {
	Containers     []Container `json:"containers,omitempty"`
	HostNetwork    bool        `json:"hostNetwork,omitempty"`
	ServiceAccount string      `json:"serviceAccount,omitempty"`
}

// Ports returns the ports that the containers declare.
func (s PodSpec) Ports() []ContainerPort {
	var ports []ContainerPort
	for _, container := range s.Containers {
		ports = append(ports, container.Ports...)
	}
	return ports
}

// Container has no arguments or environment, which may hold secrets: Program has the settings that matter.
type Container struct {
	Name  string          `json:"name"`
	Image string          `json:"image,omitempty"`
	Ports []ContainerPort `json:"ports,omitempty"`
	// Readiness describes the readiness probe, such as "GET /healthz on port 8080".
	Readiness string   `json:"readiness,omitempty"`
	Program   *Program `json:"program,omitempty"`
}

// ContainerPort is a declared port. Declaring one neither opens it nor closes others.
type ContainerPort struct {
	Name     string `json:"name,omitempty"`
	Port     int    `json:"port"`
	HostPort int    `json:"hostPort,omitempty"`
	Protocol string `json:"protocol"`
}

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
)

// Settings is a program's configuration, flattened to lower-case dotted keys. Lists are joined by commas.
type Settings map[string]string

// Mount is a volume in a container: a folder, or one file if Key is set.
type Mount struct {
	Path string `json:"path"`
	// ConfigMap is empty for a volume whose content cannot be read.
	ConfigMap string `json:"configMap,omitempty"`
	Key       string `json:"key,omitempty"`
}

// Workload is a Deployment, DaemonSet or StatefulSet.
type Workload struct {
	Meta
	Replicas  Maybe[int] `json:"replicas,omitzero"`
	PodLabels Labels     `json:"podLabels,omitempty"`
	// Template is unknown for a table's row, whose PodLabels are then the selector's only.
	Template Maybe[PodSpec] `json:"template,omitzero"`
	// CreateFailure says why pods cannot be created.
	CreateFailure string `json:"createFailure,omitempty"`
}

// Event is a warning about an object.
type Event struct {
	Meta
	About   Ref       `json:"about"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Last    time.Time `json:"last,omitzero"`
}

// ConfigMap holds only what was understood as a program's settings.
type ConfigMap struct {
	Meta
	// Files has every key; the value is nil unless that file is a program's configuration.
	Files map[string]Settings `json:"files,omitempty"`
	Env   Settings            `json:"env,omitempty"`
}
