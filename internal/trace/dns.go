package trace

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

const defaultDomain = "cluster.local"

// resolution is the look-up of a name in a pod or on a node.
type resolution struct {
	*naming
	origin *origin
	asked  string
	// resolver is nil if it was not seen. server is the one that is asked first.
	resolver *evidence.Resolver
	server   netip.Addr
	domain   string
	// candidates are the full names in the order in which they are tried, and lookups what came of them and of a name that always exists.
	candidates []string
	lookups    []evidence.Lookup
	// winner is the full name that gave the addresses.
	winner string
	// outage holds the look-ups of the cluster's own names that no server answered.
	outage []evidence.Lookup

	// service is the one that the name stands for, or nil.
	service *evidence.Service
}

var dnsResultWords = map[evidence.DNSResult]string{
	evidence.NoSuchName: "no such name", evidence.NoAddress: "no address", evidence.ServerFailure: "server failure",
	evidence.ServerClosed: "connection refused", evidence.ServerUnreachable: "no route to the server", evidence.ServerSilent: "no reply",
	evidence.WrongSource: "a reply from another address",
}

func describeLookup(lookup evidence.Lookup) string {
	if len(lookup.Addresses) > 0 {
		return listOf(lookup.Addresses, netip.Addr.String)
	}
	return cmp.Or(dnsResultWords[lookup.Result], lookup.Failure, "no address")
}

func (r *resolution) cite(lookup evidence.Lookup) observation {
	server := "DNS"
	if asked := cmp.Or(lookup.Server, r.server); asked.IsValid() {
		server = asked.String()
	}
	return cite(lookup.Source, "%s asks %s for %s: %s", r.origin.ref.Name, server, lookup.Name, describeLookup(lookup))
}

func unanswered(lookup evidence.Lookup) bool {
	return slices.Contains([]evidence.DNSResult{evidence.ServerClosed, evidence.ServerUnreachable, evidence.ServerSilent, evidence.WrongSource}, lookup.Result)
}

func failed(lookup evidence.Lookup) bool {
	return unanswered(lookup) || lookup.Result == evidence.ServerFailure
}

func (r *resolution) inCluster(name string) bool { return strings.HasSuffix(name, "."+r.domain) }

// control is a name that every cluster has.
func (r *resolution) control() string { return "kubernetes.default.svc." + r.domain }

// expand applies the search path as glibc does.
func expand(name string, search []string, dots int) []string {
	if full, absolute := strings.CutSuffix(name, "."); absolute {
		return []string{full}
	}
	var names []string
	for _, domain := range search {
		if domain = strings.Trim(domain, "."); domain != "" {
			names = append(names, name+"."+domain)
		}
	}
	if strings.Count(name, ".") >= dots {
		return append([]string{name}, names...)
	}
	return append(names, name)
}

// resolveInside finds the addresses that a pod or a node gets for a name.
func (w *walk) resolveInside(o *origin, host string) *resolution {
	r := &resolution{origin: o, asked: strings.TrimSuffix(host, "."), resolver: w.client.Resolver, domain: defaultDomain}
	if r.resolver == nil && !o.mute {
		w.ask(evidence.NameSettings{Of: o.vantage})
	}
	if _, err := netip.ParseAddr(host); err == nil || len(w.target.Pinned) > 0 {
		r.naming = w.addressesLookedUp(host)
		return r
	}
	r.naming = &naming{step: w.step("dns", r.asked)}
	search, dots := w.searchPath(r)
	r.candidates = expand(host, search, dots)
	w.serviceNamed(r)
	for _, entry := range w.client.HostsFile {
		if entry.Name == r.asked {
			r.addresses, r.source, r.by, r.inHosts = append(r.addresses, entry.Addresses...), entry.Source, "its hosts file", true
		}
	}
	if !r.inHosts {
		w.lookUpCandidates(r)
	}
	switch {
	case len(r.addresses) > 0 && r.winner != "" && r.winner != r.asked:
		r.step.ok("%s → %s, as %s", r.asked, listOf(r.addresses, netip.Addr.String), r.winner)
	case len(r.addresses) > 0:
		r.step.ok("%s → %s (%s)", r.asked, listOf(r.addresses, netip.Addr.String), r.by)
	case r.failure != "":
		r.step.unknown("%s does not resolve (%s)", r.asked, r.failure)
	default:
		r.step.unknown("what %s resolves to in %s was not seen", r.asked, o.ref.Name)
	}
	return r
}

// searchPath is the resolver's own, or else what the kubelet gives a pod by default.
func (w *walk) searchPath(r *resolution) (search []string, dots int) {
	const kubeletDots = 5
	if r.resolver == nil {
		if _, domain, found := strings.Cut(r.asked, ".svc."); found {
			r.domain = domain
		}
		if r.origin.ref.Kind == evidence.KindNode {
			return nil, 1
		}
		return []string{r.origin.ref.Namespace + ".svc." + r.domain, "svc." + r.domain, r.domain}, kubeletDots
	}
	if len(r.resolver.Servers) > 0 {
		r.server = r.resolver.Servers[0]
	}
	if services, found := find(r.resolver.Search, func(domain string) bool { return strings.HasPrefix(domain, "svc.") }); found {
		r.domain = strings.Trim(strings.TrimPrefix(services, "svc."), ".")
	}
	return r.resolver.Search, r.resolver.Dots
}

// serviceIn reads SERVICE.NAMESPACE.svc.DOMAIN, which may have a pod's host name before it.
func (r *resolution) serviceIn(name string) (ref evidence.Ref, ofPod bool) {
	rest, found := strings.CutSuffix(name, ".svc."+r.domain)
	labels := strings.Split(rest, ".")
	if !found || len(labels) < 2 || len(labels) > 3 {
		return evidence.Ref{}, false
	}
	return evidence.Ref{Kind: evidence.KindService, Namespace: labels[len(labels)-1], Name: labels[len(labels)-2]}, len(labels) == 3
}

// serviceNamed finds the Service that a name stands for by the API, whatever DNS says.
func (w *walk) serviceNamed(r *resolution) {
	own := r.origin.ref.Namespace
	for _, name := range slices.Concat(r.candidates, expand(r.asked, []string{own + ".svc." + r.domain, "svc." + r.domain, r.domain}, len(r.asked))) {
		ref, ofPod := r.serviceIn(name)
		if ref.Name == "" || ref.Namespace == "" || ref.Namespace == "svc" {
			continue
		}
		service, _ := lookUp(w.inquiry, &w.facts.Services, ref)
		if service != nil && (!ofPod || service.Headless) {
			r.service = service
			return
		}
	}
}

// lookupAt is the latest look-up of a name at one server. A tool that names no server asked the resolver's own.
func (w *walk) lookupAt(r *resolution, name string, server netip.Addr) (evidence.Lookup, bool) {
	for _, lookup := range slices.Backward(w.client.Lookups) {
		if lookup.Name == name && (cmp.Or(lookup.Server, r.server) == server || !server.IsValid()) {
			return lookup, true
		}
	}
	return evidence.Lookup{}, false
}

// query returns a look-up, and asks for it if there is none. pending says that the answer is still to come.
func (w *walk) query(r *resolution, name string, server netip.Addr) (lookup evidence.Lookup, found, pending bool) {
	if lookup, found = w.lookupAt(r, name, server); found || !server.IsValid() || r.origin.mute {
		return lookup, found, false
	}
	question := evidence.Query{From: r.origin.vantage, Name: name, Server: server}
	w.ask(question)
	return lookup, false, w.facts.Cluster.Server != "" && !w.asked(question)
}

// lookUpCandidates goes through the search path. A tool that did so itself has the last word.
func (w *walk) lookUpCandidates(r *resolution) {
	names := r.candidates
	if own, found := w.lookupAt(r, r.asked, r.server); found && (own.Searched || !own.Server.IsValid()) {
		names = []string{r.asked}
	}
	whole := len(names) == 1
	if w.asksClusterDNS(r) && !slices.Contains(names, r.control()) {
		names = append(slices.Clone(names), r.control())
	}
	waiting, complete, settled := false, true, false
	for _, name := range names {
		// The upstream servers are slow, and need not hear of a name that the cluster itself answers for.
		if _, seen := w.lookupAt(r, name, r.server); settled && !seen && !r.inCluster(name) {
			complete = false
			continue
		}
		lookup, found, pending := w.query(r, name, r.server)
		meant := slices.Contains(r.candidates, name) && r.winner == ""
		waiting, complete = waiting || pending && (meant || r.inCluster(name)), complete && (found || !meant)
		if r.inCluster(name) && (pending || meant && len(lookup.Addresses) > 0 || unanswered(lookup)) {
			settled = true
		}
		if !found {
			continue
		}
		r.lookups = append(r.lookups, lookup)
		if failed(lookup) && (r.inCluster(name) || whole && r.service != nil || lookup.Result != evidence.ServerSilent && unanswered(lookup)) {
			r.outage = append(r.outage, lookup)
		}
		if meant && len(lookup.Addresses) > 0 {
			r.addresses, r.source, r.by, r.winner = lookup.Addresses, lookup.Source, "DNS", cmp.Or(lookup.Found, name)
		}
	}
	// The name that was meant reads best as evidence.
	if at := slices.IndexFunc(r.outage, func(l evidence.Lookup) bool { return l.Name == r.serviceName() }); at > 0 {
		r.outage[0], r.outage[at] = r.outage[at], r.outage[0]
	}
	deciding, decided := find(r.lookups, func(l evidence.Lookup) bool { return l.Name == r.asked })
	switch {
	case waiting:
		r.addresses, r.winner, r.outage = nil, "", nil
	case len(r.outage) > 0:
		r.addresses, r.winner, r.failure, r.source = nil, "", describeLookup(r.outage[0]), r.outage[0].Source
	case r.winner != "":
	case complete && decided:
		r.failure, r.source = describeLookup(deciding), deciding.Source
	default:
		tried := w.addressesTried(r.asked)
		r.addresses, r.source, r.by, r.failure = tried.addresses, tried.source, tried.by, tried.failure
		if len(r.addresses) == 0 {
			w.needs = append(w.needs, evidence.Query{From: r.origin.vantage, Name: cmp.Or(r.serviceName(), r.asked), Server: r.server}, evidence.NameSettings{Of: r.origin.vantage})
		}
	}
}

func (r *resolution) serviceName() string {
	if r.service == nil {
		return ""
	}
	return fmt.Sprintf("%s.%s.svc.%s", r.service.Name, r.service.Namespace, r.domain)
}

// asksClusterDNS goes by the search path, which the kubelet sets along with the server.
func (w *walk) asksClusterDNS(r *resolution) bool {
	if r.resolver == nil {
		return r.origin.ref.Kind == evidence.KindPod
	}
	return slices.Contains(r.resolver.Search, "svc."+r.domain)
}

// judgeLookup finds why a name does not resolve, or resolves to something else than was meant.
func (w *walk) judgeLookup(r *resolution) {
	switch {
	case r.step == nil || r.inHosts:
	case r.failure == "" && len(r.addresses) > 0:
		w.capturedBySearch(r)
	case r.failure == "":
		// Nothing was looked up, so only the API can speak.
		if !w.wrongServer(r) && w.asksClusterDNS(r) && (w.facts.Cluster.Server == "" || w.refused(evidence.NameSettings{Of: r.origin.vantage})) {
			w.dnsServers(r)
			w.unknownName(r)
		}
	case w.wrongServer(r):
	case len(r.outage) > 0:
		w.dnsServers(r)
	case len(r.lookups) == 0 || r.lookups[0].Result == "" || len(r.lookups) == 1 && unanswered(r.lookups[0]):
		w.dnsServers(r)
		w.unknownName(r)
	default:
		w.unknownName(r)
	}
}

// clusterFirst reports whether the kubelet points a pod at the cluster's DNS.
func clusterFirst(spec evidence.PodSpec) bool {
	policy := cmp.Or(spec.DNSPolicy, "ClusterFirst")
	return policy == "ClusterFirstWithHostNet" || policy == "ClusterFirst" && !spec.HostNetwork
}
