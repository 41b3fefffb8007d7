package diagnosis

import (
	"slices"
	"strings"
)

// Code names a fault that someone can fix, as "hop.fault".
type Code string

// Hop returns the part of the path that the code belongs to.
func (c Code) Hop() string {
	hop, _, _ := strings.Cut(string(c), ".")
	return hop
}

// Entry describes one code.
type Entry struct {
	Code  Code   `json:"code"`
	Fault string `json:"fault"`
}

// Catalogue returns every code, in the order in which a request meets them.
func Catalogue() []Entry { return slices.Clone(catalogue) }

// Lookup finds the entry of a code.
func Lookup(code Code) (Entry, bool) {
	for _, entry := range catalogue {
		if entry.Code == code {
			return entry, true
		}
	}
	return Entry{}, false
}

var catalogue = []Entry{
	{ClientNameUnresolved, "The host name does not resolve on the client."},
	{ClientWrongAddress, "DNS or the hosts file sends the name to an address that is not this cluster's entry."},
	{ClientProxyIntercepts, "Proxy variables send the request to a proxy that cannot reach the target."},
	{ClientPortTaken, "Another local program or port forwarder (Rancher Desktop, Lima, Colima, Docker, a web server) holds the port and answers."},
	{ClientPortShadowed, "A NAT rule (k3s ServiceLB, a hostPort) takes the packet before the intended listener sees it."},
	{ClientPortNotPublished, "A local cluster (kind, k3d, minikube) has no port mapping or tunnel to the client."},
	{ClientWrongScheme, "Plain HTTP goes to a TLS port, or the reverse."},
	{LBNoAddress, "A LoadBalancer Service has no controller or no free address."},
	{LBPortConflict, "Two LoadBalancer Services or hostPorts want the same host port."},
	{LBNotAnnounced, "The address is assigned, but nothing announces it (MetalLB)."},
	{NodeAddressMismatch, "Nodes registered InternalIPs on different networks, or the same NAT address."},
	{NodeNotReady, "A node on the path is down."},
	{NodePortNotServed, "The port is not a NodePort, or not at this address (loopback, nodePortAddresses)."},
	{NodeFilteredUpstream, "Packets never reach the node: a security group or a firewall in between."},
	{NodePortFiltered, "A rule of the node's own firewall drops this port."},
	{NodeForwardDropped, "The node's FORWARD policy or firewall zone drops forwarded traffic."},
	{NodeIPForwardOff, "IP forwarding is off."},
	{NodeBridgeNetfilterOff, "Bridged traffic bypasses netfilter (br_netfilter)."},
	{NodeRPFilter, "Reverse-path filtering drops the packet."},
	{NodeConntrackFull, "The connection-tracking table is full."},
	{NodeIPTablesBackendMixed, "Legacy and nft iptables rules work against each other."},
	{ProxyNotRunning, "kube-proxy does not run on a node, and nothing replaces it."},
	{ProxyStaleRules, "The node's Service rules differ from what the API says."},
	{ProxyNoLocalEndpoint, "A Local traffic policy meets a node with no endpoint."},
	{CNINotInstalled, "No network plugin is configured."},
	{CNIPluginMissing, "The CNI configuration names a binary that is not there."},
	{CNIPodCIDRMissing, "Nodes have no pod CIDR (kubeadm init without --pod-network-cidr)."},
	{CNIPodCIDRMismatch, "The plugin's network does not contain the nodes' pod CIDRs."},
	{CNIPodCIDROverlap, "The pod or Service network overlaps the hosts' network."},
	{CNIKernelModuleMissing, "The plugin needs a kernel module that is not loaded."},
	{CNIAgentDown, "The plugin's agent does not run on the node, for a reason that is unknown or has no code."},
	{CNILeftoverConfig, "An earlier plugin's configuration or bridge address is still in use."},
	{CNIAddressesExhausted, "A node has no free pod address."},
	{OverlayWrongInterface, "Flannel or Calico picked an interface on which its peers cannot reach it."},
	{OverlayBlocked, "VXLAN, IP-in-IP, WireGuard or BGP traffic between nodes is filtered."},
	{OverlayMTU, "Small packets cross and large ones do not."},
	{OverlayChecksumOffload, "Checksum offload corrupts encapsulated packets."},
	{OverlayStalePeer, "A route, neighbour or forwarding entry for a peer is missing or out of date."},
	{PolicyDenied, "A NetworkPolicy denies the connection, or the DNS look-up before it."},
	{DNSServerDown, "The cluster's DNS Service has no working server."},
	{DNSLoop, "CoreDNS forwards to itself."},
	{DNSUpstreamFailing, "Cluster names resolve, outside names do not."},
	{DNSWrongServer, "The pod asks another server (clusterDNS, dnsPolicy, hostNetwork)."},
	{DNSWrongName, "The name lacks its namespace, or a search domain captures it."},
	{IngressNoController, "No ingress controller runs."},
	{IngressClassMismatch, "No running controller serves the route's class."},
	{IngressNotWatched, "The controller's provider is off, or it does not watch this namespace, label or API group."},
	{IngressForbidden, "RBAC keeps the controller from reading what it needs."},
	{IngressNoRoute, "No rule matches the host and path."},
	{IngressRouteShadowed, "Another rule wins."},
	{IngressRuleInvalid, "This controller version rejects the rule."},
	{IngressEntrypointMismatch, "The route is bound to another entry point, or to one that does not exist."},
	{IngressTLSMismatch, "The route is TLS-only and the request is plain, or the reverse."},
	{IngressMiddlewareMissing, "A middleware reference does not resolve."},
	{IngressBackendMissing, "The route names a Service or port that does not exist."},
	{IngressBackendScheme, "The controller speaks HTTP to an HTTPS backend or the reverse, or does not trust its certificate."},
	{IngressRedirectLoop, "Controller and backend redirect to each other without end."},
	{IngressPathNotRewritten, "The backend gets a path that it does not serve."},
	{GatewayClassUnaccepted, "No controller accepts the GatewayClass."},
	{GatewayListenerInvalid, "A listener conflicts with another, or matches no entry point."},
	{GatewayRouteNotAttached, "The route's parent, section, namespace or host name does not fit the listener."},
	{GatewayRefNotPermitted, "A reference across namespaces has no ReferenceGrant."},
	{TLSSecretMissing, "The TLS Secret is absent from the route's namespace, or malformed."},
	{TLSNameMismatch, "The certificate does not cover the host."},
	{TLSExpired, "The certificate is outside its validity."},
	{TLSUntrusted, "The client does not trust the issuer."},
	{CertIssuerUnusable, "A cert-manager issuer is absent, of another kind or not ready."},
	{CertChallengeFailing, "An ACME challenge cannot complete, for no reason found on its own path."},
	{ServiceMissing, "The Service does not exist."},
	{ServiceSelectorMismatch, "The selector matches no pod, or the wrong ones."},
	{ServicePortMismatch, "The port, target port or protocol is not the one that the pod serves."},
	{ServiceNoReplicas, "The workload behind the Service is scaled to zero."},
	{PodNotListening, "Nothing listens on the declared port."},
	{PodLoopbackOnly, "The server binds 127.0.0.1 only."},
	{PodNotReady, "The readiness probe fails."},
	{PodCrashing, "The container keeps exiting."},
	{PodUnschedulable, "No node can take the pod."},
	{PodImagePull, "The image cannot be pulled."},
	{PodNotCreated, "The workload wants pods but cannot create them (a quota, an admission rule, a missing ServiceAccount)."},
	{PodConfigMissing, "The container cannot start without a ConfigMap, Secret or volume that it cannot get."},
	{PodNotResponding, "The pod accepts the connection and never answers."},
	{PodReplicaFailing, "One replica answers with an error that the others do not give."},
	{WebhookUnreachable, "The API server has no way to a running webhook, for no deeper reason found."},
	{WebhookStale, "A webhook configuration outlived its Service."},
	{WebhookCAMismatch, "The caBundle does not verify the webhook's certificate."},
	{WebhookProxyIntercepts, "The API server's proxy variables capture webhook calls."},
	{HelmHookStuck, "A hook never ends for a reason of its own, such as a sidecar."},
	{ArgoCDNotSynced, "The Application cannot sync: a stale path, a missing CRD, a resource with two owners."},
	{ArgoCDIngressNoStatus, "The Application stays Progressing because its Ingress gets no address."},
}
