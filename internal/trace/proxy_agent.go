package trace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

// proxyFault finds that kube-proxy does not run on a node, and that nothing replaces it. restart is the command
// that has it write its rules again, or "".
func (w *walk) proxyFault(node *evidence.Node) (f finding, found bool, restart string) {
	if node == nil {
		return finding{}, false, ""
	}
	p, how := w.plugin(), w.installer(node)
	proxy := p.search.find(evidence.KubeProxy)
	switch {
	case p.replacesProxy:
		return finding{}, false, w.restartAgent(node)
	case proxy == nil && how.tool == evidence.K3s:
		return finding{}, false, how.restart()
	case proxy == nil && how.tool == evidence.RKE:
		return finding{}, false, "sudo docker restart kube-proxy"
	case proxy == nil:
		f, found = w.proxyGone(p, how, node)
		return f, found, ""
	}
	a := w.agentOn(proxy, node)
	// Deleting the mirror of a static pod restarts nothing.
	if a.pod == nil || a.pod.Owner.Kind != evidence.KindNode {
		restart = w.restartDaemon(proxy, node.Name)
	}
	switch {
	case a.state == agentAbsent && (p.mayReplaceProxy || w.proxyListens(node)):
		return finding{}, false, ""
	case a.state == agentAbsent:
		f = w.daemonStopped(string(evidence.KubeProxy), a)
		f.strength = seenIf(p.name != "" && proxy.set != nil)
	case a.state == agentDown:
		f = w.daemonStopped(string(evidence.KubeProxy), a)
		if f.strength != candidate {
			f.strength = seenIf(a.pod.State != evidence.PodRunning && a.pod.State != evidence.PodStarting && a.pod.Node == node.Name && !p.mayReplaceProxy)
		}
	case a.pod != nil:
		f, found = w.proxyCutOff(a)
		return f, found, restart
	default:
		return finding{}, false, restart
	}
	f.code = diagnosis.ProxyNotRunning
	f.summary = fmt.Sprintf("%s, so nothing keeps that node's Service rules up to date.", f.brief)
	return f, true, restart
}

// proxyListens reports whether kube-proxy was seen among the node's own processes, as where systemd runs it.
func (w *walk) proxyListens(node *evidence.Node) bool {
	host := w.facts.Hosts[node.Name]
	return host != nil && slices.ContainsFunc(host.Listeners, func(l evidence.Listener) bool { return l.Program == string(evidence.KubeProxy) })
}

// proxyGone finds that the DaemonSet was deleted. Only kubeadm is known to need one: others run kube-proxy outside any pod.
func (w *walk) proxyGone(p *plugin, how installer, node *evidence.Node) (finding, bool) {
	if how.tool != evidence.Kubeadm || !p.search.complete || p.mayReplaceProxy || w.proxyListens(node) {
		return finding{}, false
	}
	// A static pod has no DaemonSet.
	if _, absent := w.daemonOn(&daemon{name: evidence.KubeProxy, namespace: kubeSystem}, node.Name); !absent || node.Name == "" {
		return finding{}, false
	}
	return finding{
		code: diagnosis.ProxyNotRunning, strength: seenIf(p.name != ""), subjects: nodeSubjects(node),
		brief:    "kube-proxy does not run on " + node.Name,
		summary:  fmt.Sprintf("The cluster has no kube-proxy, and nothing is seen to replace it, so nothing keeps the Service rules of %s up to date.", node.Name),
		evidence: []observation{cite(cmp.Or(firstSource(p.search.sets), node.Source), "no DaemonSet runs kube-proxy, and no pod on %s does", node.Name)},
		fix:      []diagnosis.Fix{advice("sudo kubeadm init phase addon kube-proxy", "Install it again. On a control-plane node, with the --config or the flags that the cluster was made with:")},
		checks:   []diagnosis.Check{onNode(node.Name, "pgrep -a kube-proxy", "shows whether it runs outside any pod")},
	}, true
}

// proxyCutOff finds a kube-proxy that runs, and so counts as ready, but hears nothing from the API server.
func (w *walk) proxyCutOff(a *agent) (finding, bool) {
	w.listenTo(a)
	line, found := a.said(evidence.APIUnreachable, evidence.APIStalls)
	if !found || !w.recent(line) {
		return finding{}, false
	}
	node, config := nodeName(a.node), evidence.Ref{Kind: evidence.KindConfigMap, Namespace: a.pod.Namespace, Name: string(evidence.KubeProxy)}
	return finding{
		code: diagnosis.ProxyNotRunning, strength: suggested, subjects: append(nodeSubjects(a.node), a.pod.Subject()),
		brief:    fmt.Sprintf("kube-proxy on %s cannot reach the API server", node),
		summary:  fmt.Sprintf("On %s, kube-proxy cannot reach the API server, so it learns of no Service or endpoint.", node),
		evidence: []observation{citeLine(line)},
		fix: []diagnosis.Fix{advice(w.on(config, "edit")+" && "+w.restartDaemon(a.daemon, a.node.Name),
			"If the server in its kubeconfig.conf is not the API server's address, correct it and restart kube-proxy. If it is, open the way there:")},
		checks: []diagnosis.Check{w.check(a.logs(false), "shows whether it still fails")},
	}, true
}
