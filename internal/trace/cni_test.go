package trace_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

// The states of a pod, as they stand in its status.
const (
	isReady      = `phase: Running, conditions: [{type: Ready, status: "True"}]`
	isUnready    = `phase: Running, conditions: [{type: Ready, status: "False"}]`
	isCrashing   = isUnready + `, containerStatuses: [{name: agent, restartCount: 5, state: {waiting: {reason: CrashLoopBackOff}}}]`
	isPulling    = `phase: Pending, containerStatuses: [{name: agent, state: {waiting: {reason: ImagePullBackOff}}}]`
	isCreating   = `phase: Pending, containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]`
	justCrashed  = isReady + `, containerStatuses: [{name: agent, ready: true, restartCount: 5, lastState: {terminated: {exitCode: 1, finishedAt: "2031-03-04T10:00:00Z"}}}]`
	flannelAgent = `image: mirror.test/flannel-io/flannel:v0.26.1, args: [--kube-subnet-mgr], volumeMounts: [{name: cfg, mountPath: /etc/kube-flannel}]`
	calicoAgent  = `image: mirror.test/calico/node:v3.28.0`
	proxyAgent   = `image: mirror.test/kube-proxy:v1.31.0`
)

const (
	noSubnetFile = `plugin type="flannel" failed (add): loadFlannelSubnetEnv failed: open /run/flannel/subnet.env: no such file or directory`
	kubeadmMap   = `- {kind: ConfigMap, metadata: {name: kubeadm-config, namespace: kube-system, uid: u}, data: {ClusterConfiguration: "networking: {podSubnet: 10.1.0.0/16, serviceSubnet: 10.2.0.0/16}"}}` + "\n"
)

// daemonSet is a DaemonSet in kube-system with a pod on each of the two nodes. With no status, alpha has none.
func daemonSet(name, container, onAlpha string) string {
	spec := "hostNetwork: true, containers: [{name: agent, " + container + "}], volumes: [{name: cfg, configMap: {name: overlay}}]"
	text := fmt.Sprintf("- {kind: DaemonSet, metadata: {name: %[1]s, namespace: kube-system, uid: u}, spec: {template: {metadata: {labels: {app: %[1]s}}, spec: {%[2]s}}}}\n", name, spec)
	for _, pod := range [][2]string{{"alpha", onAlpha}, {"beta", isReady}} {
		if pod[1] != "" {
			text += fmt.Sprintf("- {kind: Pod, metadata: {name: %s-%s, namespace: kube-system, uid: u}, spec: {nodeName: %[2]s, %s}, status: {%s}}\n", name, pod[0], spec, pod[1])
		}
	}
	return text
}

func flannelWith(network, onAlpha string) string {
	return daemonSet("net", flannelAgent, onAlpha) +
		`- {kind: ConfigMap, metadata: {name: overlay, namespace: kube-system, uid: u}, data: {net-conf.json: '{"Network": "` + network + `", "Backend": {"Type": "vxlan"}}'}}` + "\n"
}

func flannelOnAlpha(state string) string { return flannelWith("10.1.0.0/16", state) }

func warned(pod, reason, at, message string) string {
	return fmt.Sprintf("- {kind: Event, metadata: {name: %[1]s.%[2]s.%[3]s, namespace: blog, uid: u}, type: Warning, reason: %[2]s, lastTimestamp: '2031-03-04T%[3]s:00Z', involvedObject: {kind: Pod, name: %[1]s}, message: %[4]q}\n",
		pod, reason, at, message)
}

func sandbox(failure string) string {
	return warned("posts-1", "FailedCreatePodSandBox", "10:00",
		`Failed to create pod sandbox: rpc error: code = Unknown desc = failed to setup network for sandbox "`+strings.Repeat("5c", 32)+`": `+failure)
}

func logOf(pod string, lines ...string) string {
	return "$ kubectl -n kube-system logs " + pod + "\nE0304 10:00:00.000001 1 main.go:1] " + strings.Join(lines, "\nE0304 10:00:00.000002 1 main.go:1] ") + "\n"
}

var (
	postsPod = evidence.Ref{Kind: evidence.KindPod, Namespace: "blog", Name: "posts-1"}
	agentPod = evidence.Ref{Kind: evidence.KindPod, Namespace: "kube-system", Name: "net-alpha"}

	postsStuck = []string{`phase: Running, podIP: 10.1.1.1, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: app, ready: true}]`, isCreating}
	withRanges = []string{"{name: alpha, uid: u},", "{name: alpha, uid: u}, spec: {podCIDR: 10.1.1.0/24},", "{name: beta, uid: u},", "{name: beta, uid: u}, spec: {podCIDR: 10.1.2.0/24},"}
)

// stuck makes each scenario one about a pod that does not start. Its nodes have pod CIDRs, unless it has edits of its own.
func stuck(scenarios ...scenario) []scenario {
	for i := range scenarios {
		s := &scenarios[i]
		if s.edits == nil {
			s.edits = withRanges
		}
		s.edits, s.object = slices.Concat(postsStuck, s.edits), postsPod
	}
	return scenarios
}

func TestAgentBeneathASandbox(t *testing.T) {
	const unassigned = `Error registering network: failed to acquire lease: node "alpha" pod cidr not assigned`
	const outside = `failed to acquire lease: subnet "10.244.0.0/16" specified in the flannel net config doesn't contain "10.1.1.0/24" PodCIDR of the "alpha" node`
	const noModule = "Failed to check br_netfilter: stat /proc/sys/net/bridge/bridge-nf-call-iptables: no such file or directory"
	const noAPI = `Failed to create SubnetManager: Get "https://10.2.0.1:443/api/v1/namespaces/kube-system/pods/net-alpha": `
	crashing, noRanges := sandbox(noSubnetFile)+flannelOnAlpha(isCrashing), []string{}
	run(t, stuck(
		scenario{name: "no pod CIDR", edits: noRanges, more: crashing + kubeadmMap, terminal: logOf("net-alpha", unassigned),
			want: confirmed(diagnosis.CNIPodCIDRMissing, "--pod-network-cidr", "10.1.0.0/24", "10.1.1.0/24", "--allocate-node-cidrs")},
		scenario{name: "no pod CIDR, and no log", edits: noRanges, more: crashing, want: confirmed(diagnosis.CNIPodCIDRMissing)},
		scenario{name: "no pod CIDR, between two crashes", edits: noRanges, more: sandbox(noSubnetFile) + flannelOnAlpha(justCrashed), want: confirmed(diagnosis.CNIPodCIDRMissing)},
		scenario{name: "one node lacks it", edits: withRanges[2:], more: crashing, want: confirmed(diagnosis.CNIPodCIDRMissing, "node/alpha")},
		scenario{name: "the pod CIDR was given since", more: crashing, terminal: logOf("net-alpha", unassigned), want: is(diagnosis.CNIAgentDown, "delete pod/net-alpha")},
		scenario{name: "Calico needs no pod CIDR", edits: noRanges, more: sandbox("stat /var/lib/calico/nodename: no such file or directory") + daemonSet("net", calicoAgent, isCrashing), want: is(diagnosis.CNIAgentDown, "Calico")},
		scenario{name: "Cilium waits for its operator", edits: noRanges, more: sandbox("unable to connect to Cilium agent") + daemonSet("net", "image: cilium/cilium", isCrashing),
			terminal: logOf("net-alpha", "required IPv4 PodCIDR not available"), want: is(diagnosis.CNIAgentDown, "PodCIDR not available")},
		scenario{name: "the image comes first", edits: noRanges, more: sandbox(noSubnetFile) + flannelOnAlpha(isPulling), want: confirmed(diagnosis.CNIAgentDown, "cannot pull")},

		scenario{name: "another network", more: sandbox(noSubnetFile) + flannelWith("10.244.0.0/16", isCrashing) + kubeadmMap, terminal: logOf("net-alpha", outside),
			want: confirmed(diagnosis.CNIPodCIDRMismatch, "s,10.244.0.0/16,10.1.0.0/16,")},
		scenario{name: "the network was corrected since", more: crashing, terminal: logOf("net-alpha", outside), want: is(diagnosis.CNIAgentDown)},

		scenario{name: "no br_netfilter", more: crashing, terminal: logOf("net-alpha", noModule), want: confirmed(diagnosis.CNIKernelModuleMissing, "modprobe br_netfilter")},
		scenario{name: "br_netfilter was loaded since", more: crashing, want: is(diagnosis.CNIAgentDown),
			terminal: logOf("net-alpha", noModule) + "root@alpha:~# sysctl net.bridge.bridge-nf-call-iptables\nnet.bridge.bridge-nf-call-iptables = 1\n"},
		scenario{name: "another node's log", more: crashing, terminal: logOf("net-beta", noModule), want: is(diagnosis.CNIAgentDown, "logs pod/net-alpha")},
		scenario{name: "no vxlan", more: crashing, terminal: logOf("net-alpha", "Error registering network: operation not supported"), want: is(diagnosis.CNIKernelModuleMissing, "modprobe vxlan")},

		scenario{name: "no such interface", more: crashing, terminal: logOf("net-alpha", "error looking up interface eth1: route ip+net: no such network interface") + addressesOn("alpha", "ens4 10.0.0.1/24"),
			want: confirmed(diagnosis.OverlayWrongInterface, "eth1", "FLANNELD_IFACE=ens4")},
		scenario{name: "the second interface was there", more: crashing, want: is(diagnosis.CNIAgentDown),
			terminal: logOf("net-alpha", "error looking up interface eth1: route ip+net: no such network interface", "Using interface with name ens4 and address 10.0.0.1")},

		scenario{name: "kube-proxy is not there", more: crashing + daemonSet("proxy", proxyAgent, ""), terminal: logOf("net-alpha", noAPI+"dial tcp 10.2.0.1:443: i/o timeout"), want: confirmed(diagnosis.ProxyNotRunning, "10.2.0.1:443")},
		scenario{name: "kube-proxy runs", more: crashing + daemonSet("proxy", proxyAgent, isReady), terminal: logOf("net-alpha", noAPI+"dial tcp 10.2.0.1:443: i/o timeout"), want: is(diagnosis.CNIAgentDown, "https://10.2.0.1:443/version")},
		scenario{name: "the handshake stalls", more: crashing, terminal: logOf("net-alpha", noAPI+"net/http: TLS handshake timeout"), want: is(diagnosis.CNIAgentDown), candidate: diagnosis.OverlayMTU},

		scenario{name: "Weave meets a route", more: sandbox(`unable to allocate IP address: dial tcp 127.0.0.1:6784: connect: connection refused`) + daemonSet("net", "image: weaveworks/weave-kube:2.8.1", isCrashing),
			terminal: logOf("net-alpha", "Network 10.32.0.0/12 overlaps with existing route 10.0.0.0/8 on host"), want: confirmed(diagnosis.CNIPodCIDROverlap, "IPALLOC_RANGE")},

		scenario{name: "no agent on the node", more: sandbox(noSubnetFile) + flannelOnAlpha(""), want: confirmed(diagnosis.CNIAgentDown, "tolerations")},
		scenario{name: "the agent has come up since", more: sandbox(noSubnetFile) + flannelOnAlpha(isReady), terminal: logOf("net-alpha", noModule), want: undetermined()},
		scenario{name: "it restarted, and got through", edits: noRanges, more: sandbox(noSubnetFile) + flannelOnAlpha(justCrashed), terminal: logOf("net-alpha", unassigned, "Wrote subnet file to /run/flannel/subnet.env"), want: undetermined()},
		scenario{name: "the run before is shown last", edits: noRanges, more: sandbox(noSubnetFile) + flannelOnAlpha(justCrashed), want: undetermined(),
			terminal: logOf("net-alpha", "Wrote subnet file to /run/flannel/subnet.env") + strings.Replace(logOf("net-alpha --previous", noModule), "10:00:00", "09:59:00", 1)},
		scenario{name: "its file was deleted", more: sandbox(noSubnetFile) + flannelOnAlpha(isReady), want: confirmed(diagnosis.CNIAgentDown, "is gone"),
			terminal: "root@alpha:~# cat /run/flannel/subnet.env\ncat: /run/flannel/subnet.env: No such file or directory\n"},
		scenario{name: "an old event", more: crashing + warned("other", "BackOff", "11:00", ""), want: undetermined()},
		scenario{name: "an old failed mount", more: crashing + warned("posts-1", "FailedMount", "09:59", "timed out"), want: is(diagnosis.CNIAgentDown)},
		scenario{name: "the pause image", more: flannelOnAlpha(isReady) + warned("posts-1", "FailedCreatePodSandBox", "10:00", `failed to get sandbox image "mirror.test/pause:3.9": not found`), want: confirmed(diagnosis.PodImagePull, "pause:3.9")},
	))
	run(t, []scenario{
		{name: "the agent itself", object: agentPod, more: flannelOnAlpha(isCrashing), terminal: logOf("net-alpha", unassigned), want: confirmed(diagnosis.CNIPodCIDRMissing)},
		{name: "the agent itself, well again", object: agentPod, more: flannelOnAlpha(isReady), terminal: logOf("net-alpha", unassigned)},
		{name: "a request through it", edits: postsStuck, more: crashing, terminal: saw("503"), want: confirmed(diagnosis.CNIPodCIDRMissing)},
		{name: "the pod has started since", more: crashing, terminal: saw("200")},
	})
}

func TestFilesBeneathASandbox(t *testing.T) {
	const noBridge = `plugin type="flannel" failed (add): failed to delegate add: failed to find plugin "bridge" in path [/opt/cni/bin]`
	const calicoFails = `plugin type="calico" failed (add): error getting ClusterInformation: connection is unauthorized: Unauthorized`
	const oldBridge = `plugin type="flannel" failed (add): failed to set bridge addr: "cni0" already has an IP address different from 10.1.1.1/24`
	const full = `plugin type="flannel" failed (add): failed to allocate for range 0: no IP addresses available in range set: 10.1.1.1-10.1.1.254`
	flannel := flannelOnAlpha(isReady)
	listing := func(folder, names string) string { return "root@alpha:~# ls " + folder + "\n" + names + "\n" }
	run(t, stuck(
		scenario{name: "a binary is missing", more: sandbox(noBridge) + flannel, want: confirmed(diagnosis.CNIPluginMissing, "bridge")},
		scenario{name: "it was installed since", more: sandbox(noBridge) + flannel, terminal: listing("/opt/cni/bin", "bridge flannel"), want: undetermined()},
		scenario{name: "the runtime looks elsewhere", more: sandbox(strings.ReplaceAll(noBridge, "/opt/cni/bin", "/usr/lib/cni")) + flannel, terminal: listing("/opt/cni/bin", "bridge"), want: confirmed(diagnosis.CNIPluginMissing, "bin_dir")},
		scenario{name: "the agent has yet to install it", more: sandbox(strings.ReplaceAll(noBridge, "bridge", "flannel")) + flannelOnAlpha(isPulling), want: confirmed(diagnosis.CNIAgentDown)},

		scenario{name: "Calico was replaced", more: sandbox(calicoFails) + flannel, terminal: listing("/etc/cni/net.d", "10-calico.conflist 10-flannel.conflist calico-kubeconfig"),
			want: confirmed(diagnosis.CNILeftoverConfig, "mv /etc/cni/net.d/10-calico.conflist")},
		scenario{name: "its file was removed since", more: sandbox(calicoFails) + flannel, terminal: listing("/etc/cni/net.d", "10-flannel.conflist"), want: undetermined()},
		scenario{name: "Calico is the plugin", more: sandbox(calicoFails) + daemonSet("net", calicoAgent, isReady), want: is(diagnosis.CNIAgentDown, "credentials")},
		scenario{name: "Calico only adds policy to Azure's plugin", more: sandbox(`plugin type="azure-vnet" failed (add): timed out`) + daemonSet("net", calicoAgent, isReady), want: undetermined()},
		scenario{name: "an old bridge", more: sandbox(oldBridge) + flannel, want: confirmed(diagnosis.CNILeftoverConfig, "ip link delete cni0")},
		scenario{name: "the bridge was made anew", more: sandbox(oldBridge) + flannel, terminal: addressesOn("alpha", "cni0 10.1.1.1/24"), want: undetermined()},
		scenario{name: "the bridge is shown without its address", more: sandbox(oldBridge) + flannel, want: confirmed(diagnosis.CNILeftoverConfig),
			terminal: "root@alpha:~# ip link\n3: cni0: <BROADCAST,UP,LOWER_UP> mtu 1450 state UP\n"},
		scenario{name: "a subnet file written by hand", more: sandbox(strings.ReplaceAll(oldBridge, "10.1.1.1", "10.244.0.1")) + flannel,
			terminal: "root@alpha:~# cat /run/flannel/subnet.env\nFLANNEL_SUBNET=10.244.0.1/24\n", want: confirmed(diagnosis.CNILeftoverConfig, "FLANNEL_SUBNET")},

		scenario{name: "no free address", more: sandbox(full) + flannel, want: confirmed(diagnosis.CNIAddressesExhausted)},
		scenario{name: "leases of no pod", more: sandbox(full) + flannel, terminal: listing("/var/lib/cni/networks/cbr0", "10.1.1.2 10.1.1.3 10.1.1.4 lock"), want: confirmed(diagnosis.CNIAddressesExhausted, "3 of its 3 leases")},
		scenario{name: "an address was freed since", edits: []string{"phase: Pending,", "phase: Pending, podIP: 10.1.1.9,"}, more: sandbox(full) + flannel, want: undetermined()},
		scenario{name: "a failure that is not understood", more: sandbox("something new") + flannel, want: undetermined("journalctl")},
	))
}

func TestNodeWithoutNetwork(t *testing.T) {
	notReady := func(message string) []string {
		condition := `{type: Ready, status: "False", message: "` + message + `"}]}}` + "\n"
		return []string{`{type: Ready, status: "True"}]}}` + "\n- {kind: Node", condition + "- {kind: Node", "{type: Ready, status: 'True'}]}}\n", condition}
	}
	noNetwork := slices.Concat(withRanges, notReady("container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:Network plugin returns error: cni plugin not initialized"))
	unplaced := func(why string) []string {
		return []string{"nodeName: alpha, containers: [{name: app", "containers: [{name: app", isCreating, `phase: Pending, conditions: [{type: PodScheduled, status: "False", message: "` + why + `"}]`}
	}
	tainted, proxy := unplaced("0/2 nodes are available: 2 node(s) had untolerated taint(s)."), daemonSet("proxy", proxyAgent, isReady)
	run(t, stuck(
		scenario{name: "no plugin", edits: noNetwork, more: proxy, want: confirmed(diagnosis.CNINotInstalled)},
		scenario{name: "no plugin, so no node", edits: slices.Concat(noNetwork, tainted), more: proxy, want: confirmed(diagnosis.CNINotInstalled)},
		scenario{name: "no node for another reason", edits: slices.Concat(noNetwork, unplaced("unbound immediate PersistentVolumeClaims")), more: proxy, want: is(diagnosis.PodUnschedulable)},
		scenario{name: "a taint on nodes that are well", edits: tainted, more: proxy, want: is(diagnosis.PodUnschedulable)},
		scenario{name: "a plugin that cannot be pulled", edits: noNetwork, more: flannelOnAlpha(isPulling), want: confirmed(diagnosis.CNIAgentDown, "cannot pull")},
		scenario{name: "its configuration was deleted", edits: noNetwork, more: flannelOnAlpha(isReady), want: is(diagnosis.CNINotInstalled, "delete pod/net-alpha")},
		scenario{name: "the kubelet is gone", edits: notReady("Kubelet stopped posting node status."), more: proxy, want: is(diagnosis.NodeNotReady)},
		scenario{name: "the runtime is down too", edits: notReady("[container runtime is down, cni plugin not initialized]"), more: proxy, want: is(diagnosis.NodeNotReady)},
	))
	run(t, []scenario{{name: "the agent is not the victim of its own node", object: agentPod, edits: noNetwork, more: flannelOnAlpha(isPulling), want: confirmed(diagnosis.CNIAgentDown)}})
}

func TestSandboxInPartialText(t *testing.T) {
	const onlyThePod = "- {kind: Pod, metadata: {name: posts-1, namespace: blog, uid: u}, status: {" + isCreating + "}, spec: {nodeName: alpha}}\n"
	table := func(agent string) string {
		return "$ kubectl get pods -A\nNAMESPACE      NAME                    READY   STATUS              RESTARTS   AGE\n" +
			"blog           posts-1                 0/1     ContainerCreating   0          2d\n" +
			"kube-system    kube-flannel-ds-x7k2p   " + agent + "    9          2d\n"
	}
	unassigned := logOf("kube-flannel-ds-x7k2p", `Error registering network: failed to acquire lease: node "solo" pod cidr not assigned`)
	run(t, []scenario{
		{name: "only the event", object: postsPod, files: "kind: List\nitems:\n" + onlyThePod + sandbox(noSubnetFile),
			want: is(diagnosis.CNIAgentDown, "subnet.env", "--pod-network-cidr", "spec.podCIDR"), candidate: diagnosis.CNIPodCIDRMissing},
		{name: "a table and a log", object: postsPod, files: table("0/1     CrashLoopBackOff") + unassigned, want: is(diagnosis.CNIPodCIDRMissing, "solo")},
		{name: "a table alone", object: postsPod, files: table("0/1     CrashLoopBackOff"), want: is(diagnosis.CNIAgentDown, "logs pod/kube-flannel-ds-x7k2p"), candidate: diagnosis.CNIPodCIDRMissing},
		{name: "a table in which the agent runs", object: postsPod, files: table("1/1     Running         "), want: undetermined()},
	})
	report := scenario{object: postsPod, files: "kind: List\nitems:\n" + onlyThePod + sandbox(noSubnetFile)}.report(t)
	if first, second := report.Causes[0], report.Causes[1]; first.Confidence != diagnosis.Likely || second.Code != diagnosis.CNIPodCIDRMissing {
		t.Errorf("with only the event: %s is %s, and the first candidate is %s", first.Code, first.Confidence, second.Code)
	}
}

// addressesOn is a transcript of a node's addresses, each given as "NAME PREFIX".
func addressesOn(node string, interfaces ...string) string {
	text := "root@" + node + ":~# ip addr\n"
	for i, one := range interfaces {
		name, address, _ := strings.Cut(one, " ")
		text += fmt.Sprintf("%d: %s: <BROADCAST,UP,LOWER_UP> mtu 1500 state UP\n    inet %s scope global %[2]s\n", i+2, name, address)
	}
	return text
}
