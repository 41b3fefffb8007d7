package script

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/shell"
)

const (
	showLinks      = "ip -d addr"
	showRoutes     = "ip -4 route show table all"
	showTotals     = "cat /proc/net/dev /proc/net/snmp /proc/net/netstat"
	showNft        = "nft -a list ruleset"
	bridgeSysctls  = "/proc/sys/net/bridge/bridge-nf-call-iptables /proc/sys/net/bridge/bridge-nf-call-ip6tables"
	networkSysctls = "/proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv4/conf/*/forwarding /proc/sys/net/ipv4/conf/*/rp_filter " +
		"/proc/sys/net/ipv4/conf/*/route_localnet /proc/sys/net/ipv6/conf/all/forwarding " +
		"/proc/sys/net/netfilter/nf_conntrack_count /proc/sys/net/netfilter/nf_conntrack_max " + bridgeSysctls
)

// busybox's ip knows no -d.
var linksStep = step(showLinks) + " || " + step("ip addr")

// Inspect reads a part of a node.
func (s Site) Inspect(part evidence.NodePart) string {
	if part == evidence.PluginPart {
		return s.transcript(linksStep, step("grep . "+bridgeSysctls), "on_disk cat "+evidence.SubnetFile,
			"on_disk ls "+evidence.CNIConfigFolder+" "+evidence.CNIPluginFolder+" "+evidence.CNILeaseFolder,
			eachPath("cat", cniConfigs("$root")), eachPath("ls", "$root"+evidence.CNILeaseFolder+"/*"))
	}
	return s.transcript(slices.Concat([]string{
		linksStep, step(showRoutes), step("ip -6 route show table all"), step("ip rule"), step("ip -6 rule"), step("ip neigh"),
		step("bridge fdb show"), step("grep . " + networkSysctls),
	}, firewallSteps(), []string{
		whereLoaded("ip_set", "ip_set_test", "ipset save"), step("cat /proc/net/ip_vs"),
		"loaded tcp_diag tcp_diag_dump && " + stepIf("ss -lntp") + " || " + step("cat /proc/net/tcp /proc/net/tcp6"),
		`for device in $({ run ip -o link show type vxlan; run ip -o link show type ipip; } 2>/dev/null | sed -n 's/^[0-9]*: \([^:@]*\).*/\1/p' | sort -u | head -n 8); do`,
		`  plain "$device" && show "ethtool -k $device" && run ethtool -k "$device"`,
		"done",
		"on_disk cat " + evidence.SubnetFile, "on_disk cat /etc/resolv.conf",
	})...)
}

// cniConfigs matches the files that a runtime reads. The same folder may hold a kubeconfig.
func cniConfigs(root string) string {
	folder := root + evidence.CNIConfigFolder
	return folder + "/*.conf " + folder + "/*.conflist " + folder + "/*.json"
}

func eachPath(program, patterns string) string {
	return "for path in " + patterns + `; do plain "$path" && on_disk ` + program + ` "${path#"$root"}"; done`
}

func whereLoaded(module, symbol, command string) string {
	return "if loaded " + module + " " + symbol + "; then " + step(command) + "; else unloaded " + shell.Quote(command) + "; fi"
}

// firewallSteps dump every ruleset with its counters. Hosts older than iptables 1.8 have the legacy back end under the plain name.
func firewallSteps() []string {
	var steps []string
	for _, family := range []string{"ip", "ip6"} {
		tables := "/proc/net/" + family + "_tables_names"
		legacy, plain := family+"tables-legacy-save", family+"tables-save"
		steps = append(steps,
			"if ! grep -q . "+tables+" 2>/dev/null; then "+step("cat "+tables),
			"elif has "+legacy+" || has "+family+"tables-nft-save; then "+step(legacy+" -c"),
			"else "+step(plain+" -c")+"; fi",
			"if has "+family+"tables-nft-save || ! run "+plain+" -V 2>/dev/null | grep -q nf_tables; then",
			whereLoaded("nf_tables", "nft_do_chain", family+"tables-nft-save -c"),
			"else loaded nf_tables nft_do_chain && "+step(plain+" -c")+"; fi")
	}
	return append(steps, whereLoaded("nf_tables", "nft_do_chain", showNft))
}

// Sample reads a node's counters, and its connections on some ports.
func (s Site) Sample(ports []int) string {
	return s.transcript(append(firewallSteps(),
		"if [ -e /proc/net/nf_conntrack ]; then "+step("cat /proc/net/nf_conntrack"+connectionFilter(ports)),
		"elif loaded nf_conntrack_netlink ctnetlink_dump_table; then "+step("conntrack -L"+connectionFilter(ports))+"; fi",
		step(showTotals))...)
}

func joinPorts(ports []int, prefix, separator string) string {
	texts := make([]string, len(ports))
	for i, port := range ports {
		texts[i] = prefix + strconv.Itoa(port)
	}
	return strings.Join(texts, separator)
}

func connectionFilter(ports []int) string {
	if len(ports) == 0 {
		return " | grep -E icmp"
	}
	return ` | grep -E "port=(` + joinPorts(ports, "", "|") + `) |icmp"`
}

// Listening is in what a capture prints once it sees packets.
const Listening = "listening on "

// Capture prints the headers of the packets on some ports, for some seconds. It prints nothing on a node with no tcpdump.
func (s Site) Capture(ports []int, seconds int) string {
	filter := strings.TrimPrefix(joinPorts(ports, "port ", " or ")+" or icmp or icmp6", " or ")
	// 128 bytes reach the inner headers of a tunnel's packet. -p leaves the interfaces as they are.
	arguments := "-lnp -i any -s 128 -c 2000 " + shell.Quote(filter)
	return s.transcript("if [ -e /proc/net/packet ] && has tcpdump; then",
		"show "+shell.Quote("tcpdump "+arguments), "limit "+strconv.Itoa(seconds)+" $via "+arguments, "fi")
}
