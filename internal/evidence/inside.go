package evidence

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// Vantage is a pod or a node in which commands are run. The zero value is the machine that lasthop runs on.
type Vantage struct {
	Ref
	// Container is the one to run them in. Node and Address find a pod's network namespace where it has no shell.
	Container string
	Node      string
	Address   netip.Addr
}

// HostName is the vantage's key in Evidence.Hosts, and the From of its attempts.
func (v Vantage) HostName() string {
	if v.Kind == KindNode || v.Name == "" {
		return v.Name
	}
	return v.Subject()
}

// OnNode is the vantage of a node.
func OnNode(name string) Vantage { return Vantage{Ref: Ref{Kind: KindNode, Name: name}, Node: name} }

// NodePart is a batch of things to read on a node.
type NodePart string

// The parts of a node.
const (
	// NetworkPart is its links, routes, neighbours, sysctls, firewalls, sockets and resolver.
	NetworkPart NodePart = "network"
	// PluginPart is its links, its CNI configuration, binaries and leases, flannel's subnet file, and the bridge sysctls.
	PluginPart NodePart = "plugin"
)

// Inspect asks for the state of a node.
type Inspect struct {
	Node string
	Part NodePart
}

// Key implements Question.
func (i Inspect) Key() string { return key("inspect", i.Node, string(i.Part)) }

// Topic implements Question.
func (i Inspect) Topic() string {
	if i.Part == PluginPart {
		return "the network plugin's files on " + i.Node
	}
	return "the rules and routes of " + i.Node
}

// NameSettings asks for the resolv.conf, hosts file and proxy variables of a pod or a node.
type NameSettings struct{ Of Vantage }

// Key implements Question.
func (n NameSettings) Key() string { return key("name-settings", n.Of.HostName()) }

// Topic implements Question.
func (n NameSettings) Topic() string { return "the resolver settings of " + n.Of.Path() }

// Query asks a DNS server, from a pod or a node, for a name's addresses. The answer is a Lookup with its Server set.
type Query struct {
	From Vantage
	// Name is asked for as it is, with no search domain.
	Name   string
	Server netip.Addr
}

// Key implements Question.
func (q Query) Key() string { return key("query", q.From.HostName(), q.Name, q.Server.String()) }

// Topic implements Question.
func (q Query) Topic() string { return fmt.Sprintf("what DNS tells %s of %s", q.From.Path(), q.Name) }

// Ping asks whether echo requests of one size come back. The answer is an Attempt of the way Echo.
type Ping struct {
	From Vantage
	To   netip.Addr
	// Size is that of the whole IP packet, which must not be fragmented.
	Size int
}

// Key implements Question.
func (p Ping) Key() string {
	return key("ping", p.From.HostName(), p.To.String(), strconv.Itoa(p.Size))
}

// Topic implements Question.
func (p Ping) Topic() string { return fmt.Sprintf("a ping from %s to %s", p.From.Path(), p.To) }

// Watch asks for the nodes' counters, then for a request, and then for the counters again. The answer is in Evidence.Watches.
type Watch struct {
	Nodes []string
	// Request is a Probe, a Query or a Ping. Only its first packets matter, so it is given little time.
	Request Question
	// Ports picks the connections and the packets to keep.
	Ports []int
}

// Key implements Question.
func (w Watch) Key() string { return key("watch", strings.Join(w.Nodes, ","), w.Request.Key()) }

// Topic implements Question.
func (w Watch) Topic() string {
	return "the counters of " + strings.Join(w.Nodes, " and ") + " during a request"
}

// Resolver is a resolv.conf.
type Resolver struct {
	Servers []netip.Addr `json:"servers,omitempty"`
	Search  []string     `json:"search,omitempty"`
	// Dots is the option ndots, which is 1 if it is not set.
	Dots   int    `json:"dots"`
	Source Source `json:"source"`
}

// DNSResult is how a DNS look-up ended. The zero value means that the tool did not say.
type DNSResult string

// The results of a look-up.
const (
	NameFound DNSResult = "found"
	// NoSuchName is NXDOMAIN, and NoAddress a name that exists and has no address.
	NoSuchName DNSResult = "no-such-name"
	NoAddress  DNSResult = "no-address"
	// ServerFailure is SERVFAIL, or the server's REFUSED.
	ServerFailure DNSResult = "server-failure"
	// ServerClosed is a refused connection, ServerUnreachable one with no route, and ServerSilent a time-out.
	ServerClosed      DNSResult = "server-closed"
	ServerUnreachable DNSResult = "server-unreachable"
	ServerSilent      DNSResult = "server-silent"
	// WrongSource is a reply from another address than the one that was asked.
	WrongSource DNSResult = "wrong-source"
)
