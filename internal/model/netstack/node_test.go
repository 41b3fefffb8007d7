package netstack_test

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netfilter"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

var (
	addr   = netip.MustParseAddr
	prefix = netip.MustParsePrefix
)

// node is a stack under construction.
type node struct{ *evidence.Stack }

// newNode has two uplinks, and the devices of flannel, Calico and Docker.
func newNode() node {
	n := node{&evidence.Stack{
		Links: &evidence.Listed[evidence.Link]{}, Routes: &evidence.Listed[evidence.Route]{}, Routes6: &evidence.Listed[evidence.Route]{},
		Rulesets: map[netfilter.Tool]*evidence.Ruleset{}, Sysctls: map[string]evidence.Variable{},
	}}
	n.link("lo", "", "127.0.0.1/8", "::1/128").link("eth0", "", "192.0.2.10/24", "2001:db8::10/64").link("eth1", "", "10.0.0.10/24")
	n.link("cni0", "bridge", "10.42.0.1/24", "fd42::1/64").link("flannel.1", "vxlan", "10.42.0.0/32").link("docker0", "bridge", "172.17.0.1/16")
	n.link("tunl0", "ipip", "10.44.0.1/32").link("calia1", "veth")
	n.route("0.0.0.0/0", "eth0", "192.0.2.1").route("::/0", "eth0", "2001:db8::1").route("10.42.1.0/24", "flannel.1", "10.42.1.0")
	return n.route("10.44.0.2/32", "calia1", "").route("10.44.1.0/26", "tunl0", "192.0.2.11")
}

func (n node) link(name, kind string, addresses ...string) node {
	link := evidence.Link{Name: name, Kind: kind}
	for _, text := range addresses {
		own := prefix(text)
		if link.Addresses = append(link.Addresses, own); !own.IsSingleIP() && name != "lo" {
			n.route(own.Masked().String(), name, "")
		}
	}
	n.Links.Items = append(n.Links.Items, link)
	return n
}

func (n node) route(to, device, via string) node {
	route := evidence.Route{To: prefix(to), Device: device}
	route.Via, _ = netip.ParseAddr(via)
	routes := n.Routes
	if route.To.Addr().Is6() {
		routes = n.Routes6
	}
	routes.Items = append(routes.Items, route)
	return n
}

func (n node) with(tool netfilter.Tool, text string) node {
	n.Rulesets[tool] = &evidence.Ruleset{Dump: netfilter.Parse(tool, text)}
	return n
}

// filter gives the node a filter table of iptables-nft.
func (n node) filter(rules ...string) node {
	return n.with(netfilter.IPTablesNft, "*filter\n"+strings.Join(rules, "\n"))
}

// input gives the node a chain of nft at the input hook.
func (n node) input(rules ...string) node {
	return n.with(netfilter.Nft, nftTable("inet t", "filter hook input priority filter", rules...))
}

func nftTable(name, hook string, rules ...string) string {
	return fmt.Sprintf("table %s {\n\tchain c {\n\t\ttype %s; policy accept;\n\t\t%s\n\t}\n}\n", name, hook, strings.Join(rules, "\n\t\t"))
}

var toolsByExtension = map[string]netfilter.Tool{".iptables": netfilter.IPTablesNft, ".nft": netfilter.Nft, ".ipset": netfilter.IPSet, ".ipvs": netfilter.IPVS}

func fixture(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func (n node) load(t testing.TB, names ...string) node {
	for _, name := range names {
		n.with(toolsByExtension[filepath.Ext(name)], fixture(t, name))
	}
	return n
}

// set takes "NAME=VALUE".
func (n node) set(settings ...string) node {
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		n.Sysctls[name] = evidence.Variable{Value: value}
	}
	return n
}

// parseRequest reads "PROTOCOL FROM TO:PORT [INTERFACE]", where FROM is "?" for none.
func parseRequest(request string) (packet netstack.Packet, in string) {
	words := append(strings.Fields(request), "")
	to := netip.MustParseAddrPort(words[2])
	packet = netstack.Packet{Protocol: words[0], To: to.Addr(), ToPort: int(to.Port())}
	packet.From, _ = netip.ParseAddr(words[1])
	return packet, words[3]
}

func (n node) walk(request string) []netstack.Passage {
	packet, in := parseRequest(request)
	if in == "" {
		return netstack.Of(n.Stack).Send(packet)
	}
	return netstack.Of(n.Stack).Receive(packet, in)
}

// expect compares a request's passages, each followed by those of its reply, with their summaries.
func (n node) expect(t *testing.T, request string, want ...string) {
	t.Helper()
	var got []string
	for _, p := range n.walk(request) {
		got = append(got, summary(p))
		if p.Fate == netstack.Left || p.Fate == netstack.Delivered {
			for _, reply := range netstack.Of(n.Stack).Reply(p, p.Out) {
				got[len(got)-1] += " | " + summary(reply)
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s:\nwant %s\ngot  %s", request, strings.Join(want, "\n     "), strings.Join(got, "\n     "))
	}
}

// summary has the addresses only if NAT changed them.
func summary(p netstack.Passage) string {
	words := []string{string(p.Fate)}
	add := func(present bool, word string) {
		if present {
			words = append(words, word)
		}
	}
	add(p.Fate == netstack.Left, p.Out)
	add(p.Packet.From != p.Arrived.From || p.Packet.FromPort != p.Arrived.FromPort, "from "+end(p.Packet.From, p.Packet.FromPort))
	add(p.Packet.To != p.Arrived.To || p.Packet.ToPort != p.Arrived.ToPort, "to "+end(p.Packet.To, p.Packet.ToPort))
	add(p.Bridged, "bridged")
	add(p.Bypassed, "bypassed")
	add(p.Rejection != "", string(p.Rejection))
	add(p.Setting != "", p.Setting)
	if p.Rule != nil {
		add(true, "by "+p.Rule.Place())
	}
	add(p.Doubts != nil, "if "+strings.Join(p.Doubts, " and "))
	return strings.Join(words, " ")
}

func end(address netip.Addr, port int) string {
	switch {
	case !address.IsValid():
		return "?"
	case port == 0:
		return address.String()
	}
	return netip.AddrPortFrom(address, uint16(port)).String()
}
