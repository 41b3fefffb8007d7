package kernel

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netfilter"
)

// The host under test has two routed neighbours, and two pods on a bridge:
//
//	left ── left0 [host] right0 ── right
//	               br0
//	       port0 ───┴─── port1
//	       pod-a         pod-b
const hostName = "host"

// peer is a machine beside the host.
type peer struct {
	name string
	// cable is the host's end of its link, and side the interface on which the host's rules see it.
	cable, side string
	gateway     string
	// addresses has its own in the host's network first. The others stand for machines behind it.
	addresses []string
}

// Both left and right have 10.8.0.2, so that it can come from the side that the host does not route it to.
var peers = []peer{
	{"left", "left0", "left0", "10.1.0.1", []string{"10.1.0.2", "10.1.0.3", "10.9.0.2", "10.8.0.2"}},
	{"right", "right0", "right0", "10.2.0.1", []string{"10.2.0.2", "10.2.0.3", "10.8.0.2"}},
	{"pod-a", "port0", "br0", "10.3.0.1", []string{"10.3.0.2"}},
	{"pod-b", "port1", "br0", "10.3.0.1", []string{"10.3.0.3"}},
}

func (p peer) owns(address netip.Addr) bool { return slices.Contains(p.addresses, address.String()) }

var (
	addr   = netip.MustParseAddr
	prefix = netip.MustParsePrefix
)

var hostLinks = []evidence.Link{
	{Name: "lo", Addresses: []netip.Prefix{prefix("127.0.0.1/8")}},
	{Name: "br0", Kind: "bridge", Addresses: []netip.Prefix{prefix("10.3.0.1/24")}},
	{Name: "left0", Kind: "veth", Addresses: []netip.Prefix{prefix("10.1.0.1/24"), prefix("10.1.0.9/24")}},
	{Name: "right0", Kind: "veth", Addresses: []netip.Prefix{prefix("10.4.0.1/24"), prefix("10.2.0.1/24")}},
	{Name: "port0", Kind: "veth", Master: "br0"},
	{Name: "port1", Kind: "veth", Master: "br0"},
}

var hostRoutes = []evidence.Route{
	{To: prefix("10.1.0.0/24"), Device: "left0", From: addr("10.1.0.1"), Protocol: "kernel"},
	{To: prefix("10.2.0.0/24"), Device: "right0", From: addr("10.2.0.1"), Protocol: "kernel"},
	{To: prefix("10.4.0.0/24"), Device: "right0", From: addr("10.4.0.1"), Protocol: "kernel"},
	{To: prefix("10.3.0.0/24"), Device: "br0", From: addr("10.3.0.1"), Protocol: "kernel"},
	{To: prefix("0.0.0.0/0"), Device: "left0", Via: addr("10.1.0.2")},
	{To: prefix("10.8.0.0/16"), Device: "right0", Via: addr("10.2.0.2")},
	{To: prefix("10.66.0.0/16"), Type: "blackhole"},
	{To: prefix("10.0.0.0/8"), Table: "100", Device: "right0", Via: addr("10.2.0.3")},
	{To: prefix("10.3.0.0/24"), Table: "100", Type: "throw"},
}

var hostRules = []evidence.RoutingRule{
	{Table: "local"},
	{Priority: 10, Mark: 4, Mask: 4, Table: "100"},
	{Priority: 20, From: prefix("10.1.0.3/32"), To: prefix("10.2.0.3/32"), Action: "prohibit"},
	{Priority: 32766},
	{Priority: 32767, Table: "default"},
}

const routingCommands = `rule add priority 10 fwmark 4/4 table 100
rule add priority 20 from 10.1.0.3 to 10.2.0.3 prohibit
`

// guard drops the kernel's resets and ICMP errors before any other rule sees them, so that counters count probes only.
const guard = `table ip guard {
	chain output {
		type filter hook output priority -500;
		meta l4proto icmp drop
		tcp flags rst drop
	}
}
`

type lab struct {
	t          testing.TB
	host       *namespace
	namespaces map[string]*namespace
	wire       *wire
	// These say what the kernel and the installed programs can do.
	hasLegacy, hasIPSet, hasBridgeHooks bool
}

func macOf(address string) string {
	bytes := addr(address).As4()
	return fmt.Sprintf("02:00:00:00:%02x:%02x", bytes[1], bytes[3])
}

func newLab(t testing.TB) *lab {
	takeThread(t)
	l := &lab{t: t, host: newNamespace(t), namespaces: map[string]*namespace{}}
	l.namespaces[hostName] = l.host
	script := "link set lo up\nlink add br0 address " + macOf("10.3.0.1") + " up type bridge mcast_snooping 0\n"
	for _, p := range peers {
		l.namespaces[p.name] = newNamespace(t)
		script += fmt.Sprintf("link add %s up type veth peer name eth0 address %s netns %s\n", p.cable, macOf(p.addresses[0]), l.namespaces[p.name].path())
		if p.side == p.cable {
			script += fmt.Sprintf("link set %s address %s\n", p.cable, macOf(p.gateway))
		} else {
			script += fmt.Sprintf("link set %s master br0\nlink set %[1]s type bridge_slave hairpin on\n", p.cable)
		}
	}
	// A new link announces itself by IPv6 for some seconds, and the counters of an inet table would take that for probes.
	for _, n := range l.namespaces {
		if n.has("/proc/sys/net/ipv6/conf/default/disable_ipv6") {
			n.set("net.ipv6.conf.default.disable_ipv6", "1")
		}
	}
	l.host.run(script, "ip -batch -")
	for _, p := range peers {
		l.namespaces[p.name].run(p.commands(), "ip -batch -")
		l.namespaces[p.name].run(guard, "nft -f -")
	}
	l.host.run(hostCommands(), "ip -batch -")
	l.host.run("", "ip link show") // Asking has the kernel take up the links' carriers now, not within a second.

	l.hasLegacy = installed("iptables-legacy-restore") && l.host.has("/proc/thread-self/net/ip_tables_names")
	l.hasBridgeHooks = l.host.has("/proc/sys/net/bridge/bridge-nf-call-iptables")
	_, err := l.host.try(ipsets, "ipset restore")
	l.hasIPSet = err == nil
	l.wire = newWire(l)
	return l
}

// commands gives a peer its addresses, and fixed neighbours: ARP would depend on the settings under test.
func (p peer) commands() string {
	script := "link set lo up\nlink set eth0 up\n"
	for _, address := range p.addresses {
		script += "address add " + address + "/24 dev eth0 noprefixroute\n"
	}
	script += fmt.Sprintf("route add default via %s dev eth0 onlink\nneighbour add %[1]s dev eth0 lladdr %s\n", p.gateway, macOf(p.gateway))
	for _, other := range peers {
		if other.side == p.side && other.name != p.name {
			script += fmt.Sprintf("route add %s dev eth0\nneighbour add %[1]s dev eth0 lladdr %s\n", other.addresses[0], macOf(other.addresses[0]))
		}
	}
	return script
}

func hostCommands() string {
	var script strings.Builder
	for _, link := range hostLinks[1:] {
		for _, address := range link.Addresses {
			fmt.Fprintf(&script, "address add %s dev %s\n", address, link.Name)
		}
	}
	for _, route := range hostRoutes {
		if route.Protocol == "kernel" {
			continue
		}
		fmt.Fprintf(&script, "route add %s %s", route.Type, route.To)
		if route.Via.IsValid() {
			fmt.Fprintf(&script, " via %s", route.Via)
		}
		if route.Table != "" {
			fmt.Fprintf(&script, " table %s", route.Table)
		}
		script.WriteString("\n")
	}
	for _, p := range peers {
		for _, address := range p.addresses {
			fmt.Fprintf(&script, "neighbour add %s dev %s lladdr %s\n", address, p.side, macOf(p.addresses[0]))
		}
	}
	return script.String() + routingCommands
}

// configuration is everything of the host that changes from round to round.
type configuration struct {
	nft, iptables, legacy string
	sysctls               map[string]string
}

func (l *lab) configure(c configuration) {
	l.host.run("flush ruleset\n"+guard+c.nft, "nft -f -")
	if c.iptables != "" {
		l.host.run(c.iptables, "iptables-nft-restore")
	}
	if l.hasLegacy {
		l.host.run(c.legacy, "iptables-legacy-restore")
	}
	// ip_forward resets each device's forwarding, so it goes first.
	l.host.set("net.ipv4.ip_forward", c.sysctls["net.ipv4.ip_forward"])
	for name, value := range c.sysctls {
		if name != "net.ipv4.ip_forward" && value != "" {
			l.host.set(name, value)
		}
	}
}

// rulesets reads the rules back from the real tools.
func (l *lab) rulesets() map[netfilter.Tool]*evidence.Ruleset {
	commands := map[netfilter.Tool]string{netfilter.Nft: "nft -a list ruleset", netfilter.IPTablesNft: "iptables-nft-save -c"}
	if l.hasLegacy {
		commands[netfilter.IPTablesLegacy] = "iptables-legacy-save -c"
	}
	if l.hasIPSet {
		commands[netfilter.IPSet] = "ipset save"
	}
	rulesets := map[netfilter.Tool]*evidence.Ruleset{}
	for tool, command := range commands {
		rulesets[tool] = &evidence.Ruleset{Dump: netfilter.Parse(tool, l.host.run("", command))}
	}
	return rulesets
}

func stackOf(rulesets map[netfilter.Tool]*evidence.Ruleset, sysctls map[string]string) *evidence.Stack {
	stack := &evidence.Stack{
		Links: &evidence.Listed[evidence.Link]{Items: hostLinks}, Routes: &evidence.Listed[evidence.Route]{Items: hostRoutes}, AllTables: true,
		RoutingRules: &evidence.Listed[evidence.RoutingRule]{Items: hostRules}, Rulesets: rulesets, Sysctls: map[string]evidence.Variable{},
	}
	for name, value := range sysctls {
		stack.Sysctls[name] = evidence.Variable{Value: value}
	}
	return stack
}
