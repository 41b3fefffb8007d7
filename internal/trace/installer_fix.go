package trace

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

// words gives the interface's address and name for a fix, or what stands for them.
func (n nic) words() (address, name string) {
	if address = "ITS-PRIVATE-IP"; n.address.IsValid() {
		address = n.address.Addr().String()
	}
	return address, cmp.Or(n.name, "ITS-PRIVATE-INTERFACE")
}

// addressFix moves a node to another interface. The kubelet and the plugin each choose by themselves, so it takes both.
func (w *walk) addressFix(p *plugin, node *evidence.Node, right nic) diagnosis.Fix {
	how, name := w.installer(node), nodeName(node)
	address, device := right.words()
	var kubelet string
	switch {
	case how.tool == evidence.K3s && (p.embedded || p.name == ""):
		return advice(how.restart(), "On %s, set both `node-ip: %s` and `flannel-iface: %s` in %s, and restart k3s:", name, address, device, how.configFile())
	case how.tool == evidence.RKE && how.rancher:
		kubelet = fmt.Sprintf("Drain and delete %s in Rancher, and register it again with `--internal-address %s` in the registration command.", name, address)
	case how.tool == evidence.RKE:
		kubelet = fmt.Sprintf("Set `internal_address: %s` for %s in cluster.yml, and run `rke up` (if Rancher registers it, use --internal-address).", address, name)
	case how.configFile() != "":
		kubelet = fmt.Sprintf("On %s, set `node-ip: %s` in %s (if Rancher registers it, use --internal-address), and run `%s`.", name, address, how.configFile(), how.restart())
	case how.tool == evidence.Kubeadm:
		kubelet = fmt.Sprintf("On %s, add --node-ip=%s to KUBELET_EXTRA_ARGS in /etc/default/kubelet (or /etc/sysconfig/kubelet), and run `%s`.", name, address, how.restart())
	default:
		kubelet = fmt.Sprintf("Have %s register %s: --node-ip for the kubelet or k3s, --internal-address if Rancher registers it, internal_address in RKE.", name, address)
	}
	// A report offers its fixes as alternatives, so the two halves must be one.
	fix := w.interfaceFix(p, node, right)
	fix.Text = strings.TrimSpace(kubelet + " An edit of the Node itself does not last. " + fix.Text)
	return fix
}

// interfaceFix has the plugin use the interface of the node's InternalIP.
func (w *walk) interfaceFix(p *plugin, node *evidence.Node, right nic) diagnosis.Fix {
	how, name := w.installer(node), nodeName(node)
	_, device := right.words()
	var set evidence.Ref
	if p.agent != nil {
		set = w.daemonSetOf(p.agent)
	}
	// Canal is the default of both RKEs, and its annotations are flannel's.
	plainFlannel := p.name == string(evidence.Flannel) && p.agent != nil
	switch {
	case p.carrier == evidence.Calico:
		return w.calicoDetection(p, set)
	case p.carrier != evidence.Flannel && p.name != "":
		return advice(w.restartAgent(node), "Restart %s on %s, so that it takes the node's address.", p.name, name)
	case p.embedded:
		return advice(how.restart(), "On %s, set `flannel-iface: %s` in %s, and restart k3s:", name, device, how.configFile())
	case how.tool == evidence.RKE:
		option := "canal_iface"
		if plainFlannel {
			option = "flannel_iface"
		}
		return advice("", "Flannel does not go by the InternalIP. Set `%s: %s` under network.options in the cluster's configuration.", option, device)
	case how.tool == evidence.RKE2 && !plainFlannel:
		return advice("", "Flannel does not go by the InternalIP. Set `flannel.iface: %s` in a HelmChartConfig named rke2-canal in kube-system.", device)
	case set.Name == "":
		return advice("", "Flannel does not go by the InternalIP. Give it --iface=%s (canal_iface or flannel_iface in RKE, --flannel-iface in k3s).", device)
	default:
		return w.flannelInterface(p, node, set, right)
	}
}

func (w *walk) flannelInterface(p *plugin, node *evidence.Node, set evidence.Ref, right nic) diagnosis.Fix {
	_, device := right.words()
	meta := p.agent.meta(set)
	told := cmp.Or(p.agent.flag("iface"), p.agent.flag("iface-regex"), p.agent.flag("iface-can-reach"))
	switch {
	case told == evidence.Indirect:
		return advice(w.restartDaemon(p.agent, node.Name), "Flannel's --iface comes from a variable. See that it is status.hostIP, and restart flannel on %s once that is right:", nodeName(node))
	case p.name == "Canal" && p.agent.program.Env["flanneld_iface"] == evidence.Indirect && right.name != "":
		config := evidence.Ref{Kind: evidence.KindConfigMap, Namespace: set.Namespace, Name: "canal-config"}
		return change(meta, w.set(config, "/data/canal_iface", device)+" && "+w.restartDaemon(p.agent, ""), "Flannel does not go by the InternalIP. Set its canal_iface to %s, which each node must have:", device)
	case told != "" || right.name == "" || p.agent.set == nil || p.agent.program.Name == "":
		return change(meta, w.on(set, "edit"), "Flannel does not go by the InternalIP. Give it --iface=%s in place of any other; repeat the flag if the nodes' names for it differ:", device)
	default:
		container := containerOf(p.agent.set.Template.Value, evidence.Flannel).Name
		return change(meta, w.kubectl(set.Namespace, "set", "env", argument(set), "-c", container, "FLANNELD_IFACE="+device),
			"Flannel does not go by the InternalIP. Set its --iface to %s, which each node must have:", device)
	}
}

func (w *walk) calicoDetection(p *plugin, set evidence.Ref) diagnosis.Fix {
	const text = "Have Calico take each node's InternalIP, by its IP_AUTODETECTION_METHOD"
	switch {
	case set.Namespace == "calico-system": // its operator would undo a change to the DaemonSet
		patch := fmt.Sprintf(`[{"op":"add","path":%q,"value":{"kubernetes":"NodeInternalIP"}}]`, "/spec/calicoNetwork/nodeAddressAutodetectionV4")
		return advice(w.kubectl("", "patch", "installation/default", "--type", "json", "-p", patch), text+":")
	case set.Name != "":
		return change(p.agent.meta(set), w.kubectl(set.Namespace, "set", "env", argument(set), "IP_AUTODETECTION_METHOD=kubernetes-internal-ip"), text+":")
	default:
		return advice("", text+": kubernetes-internal-ip.")
	}
}
