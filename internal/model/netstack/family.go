package netstack

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netfilter"
)

const (
	mainTable  = ""
	localTable = "local"
	loopback   = "lo"
)

// family is a host's rules and routes for IPv4, or for IPv6.
type family struct {
	stack    *evidence.Stack
	ipv6     bool
	firewall *netfilter.Firewall
	// routes is nil if they were not seen.
	routes *evidence.Listed[evidence.Route]
	rules  []evidence.RoutingRule
	// local is the local table, as it was seen or as the addresses imply it.
	local []evidence.Route
}

func (h *Host) family(address netip.Addr) *family {
	ipv6 := address.Unmap().Is6()
	if h.families[ipv6] == nil {
		h.families[ipv6] = newFamily(h.stack, ipv6)
	}
	return h.families[ipv6]
}

func newFamily(stack *evidence.Stack, ipv6 bool) *family {
	dumps := map[netfilter.Tool]*netfilter.Dump{}
	for tool, ruleset := range stack.Rulesets {
		if ruleset != nil {
			dumps[tool] = ruleset.Dump
		}
	}
	f := &family{stack: stack, ipv6: ipv6, firewall: netfilter.Combine(dumps, ipv6), routes: stack.Routes}
	rules := stack.RoutingRules
	if ipv6 {
		f.routes, rules = stack.Routes6, stack.RoutingRules6
	}
	f.rules = []evidence.RoutingRule{{Table: localTable}, {Priority: 32766}, {Priority: 32767, Table: "default"}}
	if rules != nil && len(rules.Items) > 0 {
		f.rules = slices.SortedStableFunc(slices.Values(rules.Items), func(a, b evidence.RoutingRule) int { return cmp.Compare(a.Priority, b.Priority) })
	}
	if f.routes != nil {
		for _, route := range f.routes.Items {
			if tableName(route.Table) == localTable {
				f.local = append(f.local, route)
			}
		}
	}
	if f.local == nil {
		f.local = f.impliedLocalRoutes()
	}
	return f
}

func tableName(name string) string {
	switch name {
	case "main", "254":
		return mainTable
	case "255":
		return localTable
	case "253":
		return "default"
	}
	return name
}

func (f *family) addresses(link *evidence.Link) []netip.Prefix {
	if link == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(link.Addresses), func(own netip.Prefix) bool { return !own.IsValid() || own.Addr().Is6() != f.ipv6 })
}

func (f *family) impliedLocalRoutes() []evidence.Route {
	var routes []evidence.Route
	single := func(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }
	for _, link := range f.stack.Links.Items {
		addresses := f.addresses(&link)
		for i, own := range addresses {
			route := evidence.Route{Table: localTable, Type: "local", To: single(own.Addr()), Device: link.Name, From: own.Addr(), Source: link.Source}
			if !f.ipv6 && !own.IsSingleIP() {
				// A later address in the same network is secondary, and the first speaks for it.
				route.From = addresses[slices.IndexFunc(addresses[:i+1], func(other netip.Prefix) bool { return other.Masked() == own.Masked() })].Addr()
				if link.Name == loopback {
					route.To = own.Masked()
				}
			}
			routes = append(routes, route)
			if !f.ipv6 && own.Bits() < 31 {
				route.Type, route.To = "broadcast", single(netfilter.LastAddress(own))
				routes = append(routes, route)
			}
		}
	}
	return routes
}

// connectedRoutes are those that the addresses imply, for a host whose routes were not seen.
func (f *family) connectedRoutes() []evidence.Route {
	var routes []evidence.Route
	for _, link := range f.stack.Links.Items {
		for _, own := range f.addresses(&link) {
			routes = append(routes, evidence.Route{To: own.Masked(), Device: link.Name, From: own.Addr(), Protocol: "kernel", Source: link.Source})
		}
	}
	return routes
}

// bestRoute is the one with the longest prefix, and then the least metric.
func bestRoute(routes []evidence.Route, table string, to netip.Addr) *evidence.Route {
	var best *evidence.Route
	for i := range routes {
		r := &routes[i]
		if r.To.Contains(to) && tableName(r.Table) == table &&
			(best == nil || r.To.Bits() > best.To.Bits() || r.To.Bits() == best.To.Bits() && r.Metric < best.Metric) {
			best = r
		}
	}
	return best
}

// ownAddress is the one that the kernel picks for talking to a neighbour on a device: one in the neighbour's network,
// or else the device's first, or else the host's first.
func (f *family) ownAddress(device string, neighbour netip.Addr) netip.Addr {
	global := func(link *evidence.Link) []netip.Prefix {
		return slices.DeleteFunc(f.addresses(link), func(own netip.Prefix) bool {
			return own.Addr().IsLoopback() || f.ipv6 && own.Addr().IsLinkLocalUnicast()
		})
	}
	if addresses := global(f.stack.Link(device)); len(addresses) > 0 {
		return addresses[max(0, slices.IndexFunc(addresses, func(own netip.Prefix) bool { return own.Contains(neighbour) }))].Addr()
	}
	for _, link := range f.stack.Links.Items {
		if addresses := global(&link); len(addresses) > 0 {
			return addresses[0].Addr()
		}
	}
	return netip.Addr{}
}

// deviceSetting is the name of an IPv4 sysctl of one device, or of "all".
func deviceSetting(device, name string) string {
	return "net.ipv4.conf." + strings.ReplaceAll(device, ".", "/") + "." + name
}

// setting is empty for a sysctl that was not seen, or does not exist.
func (f *family) setting(name string) string { return f.stack.Sysctls[name].Value }

// switchedOff reports whether a setting that either "all" or the device can turn on was seen to be off for both.
func (f *family) switchedOff(device, name string) bool {
	return f.setting(deviceSetting("all", name)) == "0" && f.setting(deviceSetting(device, name)) == "0"
}

// notForwarding names the sysctl that keeps the host from forwarding what comes in on a device, if there is one.
func (f *family) notForwarding(device string) string {
	global := "net.ipv4.ip_forward"
	own := deviceSetting(device, "forwarding")
	if f.ipv6 {
		global = "net.ipv6.conf.all.forwarding"
		own = strings.Replace(deviceSetting(device, "force_forwarding"), "ipv4", "ipv6", 1)
	} else if f.setting(global) == "" {
		global = deviceSetting("all", "forwarding")
	}
	switch {
	case f.setting(own) != "" && f.setting(own) != "0":
	case f.setting(global) == "0":
		return global
	case f.setting(own) == "0" && !f.ipv6:
		return own
	}
	return ""
}

// bridgeSetting is the sysctl that has bridges hand their frames to the rules, and whether it does.
func (f *family) bridgeSetting() (name string, on bool) {
	name = "net.bridge.bridge-nf-call-iptables"
	if f.ipv6 {
		name = "net.bridge.bridge-nf-call-ip6tables"
	}
	value, seen := f.stack.Sysctls[name]
	return name, !seen || value.Value != "" && value.Value != "0"
}
