package netstack

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/model/netfilter"
)

// TypeOf implements netfilter.Machine.
func (j *journey) TypeOf(address netip.Addr, device string) string {
	switch {
	case address.IsMulticast():
		return "multicast"
	case address == netip.AddrFrom4([4]byte{255, 255, 255, 255}):
		return "broadcast"
	}
	j.way.Spend(len(j.local))
	if route := bestRoute(j.local, localTable, address); route != nil && route.Type != "" && (device == "" || device == route.Device) {
		return route.Type
	}
	return "unicast"
}

// WayBack implements netfilter.Machine.
func (j *journey) WayBack(p *netfilter.Packet, mark uint32) (device string, known bool) {
	back := j.lookUp(query{from: p.To, to: p.From, in: loopback, mark: mark})
	if back.reach != away {
		return "", back.reach == unrouted
	}
	return back.device, back.device == p.In || !back.route.Multipath
}

// Reroute implements netfilter.Machine. The hook goes on showing the first route's interface.
func (j *journey) Reroute(p *netfilter.Packet) bool {
	j.hop = j.lookUp(query{from: p.From, to: p.To, in: loopback, mark: p.Mark})
	j.keepLoopbackAtHome()
	return j.hop.reach >= toHost
}

// MasqueradeAddress implements netfilter.Machine.
func (j *journey) MasqueradeAddress(p *netfilter.Packet) netip.Addr {
	if j.ipv6 {
		return j.ownAddress(p.Out, p.To)
	}
	return j.ownAddress(p.Out, j.hop.nextHop(p.To))
}

// RedirectAddress implements netfilter.Machine.
func (j *journey) RedirectAddress(p *netfilter.Packet) netip.Addr {
	switch {
	case p.In == "" && j.ipv6:
		return netip.IPv6Loopback()
	case p.In == "":
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case len(j.addresses(j.stack.Link(p.In))) == 0:
		return netip.Addr{}
	}
	return j.ownAddress(p.In, netip.Addr{})
}

// neverSenders is the networks that no client's address is in.
var neverSenders = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("169.254.0.0/16"),
	netip.MustParsePrefix("224.0.0.0/3"), netip.MustParsePrefix("::/64"), netip.MustParsePrefix("fe80::/10"), netip.MustParsePrefix("ff00::/8"),
}

// Inside implements netfilter.Machine.
func (j *journey) Inside(first, last netip.Addr) bool {
	covers := func(network netip.Prefix) bool { return network.Contains(first) && network.Contains(last) }
	if slices.ContainsFunc(neverSenders, covers) || slices.ContainsFunc(j.host.Inside, covers) || first == last && j.TypeOf(first, "") != "unicast" {
		return true
	}
	if j.routes == nil || !j.way.Spend(len(j.routes.Items)) {
		return false
	}
	route := bestRoute(j.routes.Items, mainTable, first)
	return route != nil && route.To.Bits() > 0 && covers(route.To) && route.Device != j.strangerSide() && j.leadsToPods(route.Device)
}

// podDevices begin the names that CNI plugins and Docker give their devices.
var podDevices = []string{"cni", "flannel", "cali", "vxlan.calico", "tunl", "kube-bridge", "cbr", "docker", "br-", "veth", "lxc", "cilium", "weave"}

func (j *journey) leadsToPods(device string) bool {
	return slices.ContainsFunc(podDevices, func(prefix string) bool { return strings.HasPrefix(device, prefix) })
}

// Ports implements netfilter.Machine.
func (j *journey) Ports(master string) []string {
	var ports []string
	for _, link := range j.stack.Links.Items {
		if link.Master == master {
			ports = append(ports, link.Name)
		}
	}
	return ports
}

// IsBridge implements netfilter.Machine. Without `ip -d`, a bridge is known by ports that are named as containers' are.
func (j *journey) IsBridge(device string) bool {
	link := j.stack.Link(device)
	return link != nil && (link.Kind == "bridge" || link.Kind == "" && slices.ContainsFunc(j.Ports(device), j.leadsToPods))
}
