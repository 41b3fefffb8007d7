package netstack

import (
	"fmt"
	"net/netip"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netfilter"
)

// query is what routing goes by. in is the loopback for the host's own packet.
type query struct {
	from, to netip.Addr
	// sourceless tells a packet that has no source yet from one whose sender is unknown.
	sourceless bool
	in         string
	mark       uint32
}

// hop is the result of routing.
type hop struct {
	reach  reach
	route  *evidence.Route
	device string
	// silent says that nobody is told of the want of a route, and why what keeps the result from being known.
	silent bool
	why    string
}

type reach int

const (
	unrouted reach = iota
	unknownRoute
	toHost
	away
)

// lookUp goes through the routing rules and their tables.
func (j *journey) lookUp(q query) hop {
	for _, rule := range j.rules {
		if !j.selects(rule, q) {
			continue
		}
		switch rule.Action {
		case "":
			if h, found := j.lookUpIn(tableName(rule.Table), q.to); found {
				return h
			}
		case "nop":
		case "unreachable", "prohibit", "blackhole":
			return hop{silent: rule.Action == "blackhole"}
		default:
			return hop{reach: unknownRoute, why: fmt.Sprintf("routing rule %d is not modelled", rule.Priority)}
		}
	}
	return hop{}
}

func (j *journey) selects(rule evidence.RoutingRule, q query) bool {
	mask := rule.Mask
	if mask == 0 && rule.Mark != 0 {
		mask = ^uint32(0)
	}
	holds := (rule.In == "" || rule.In == q.in) && (q.mark^rule.Mark)&mask == 0
	unsure := rule.Unread != ""
	within := func(prefix netip.Prefix, address netip.Addr, stranger bool) {
		switch {
		case !prefix.IsValid() || prefix.Bits() == 0:
		case stranger && !j.Inside(prefix.Masked().Addr(), netfilter.LastAddress(prefix)):
			unsure = true
		default:
			holds = holds && prefix.Contains(address)
		}
	}
	within(rule.From, q.from, !q.from.IsValid() && !q.sourceless)
	within(rule.To, q.to, !q.to.IsValid())
	if holds && unsure {
		name := fmt.Sprintf("routing rule %d", rule.Priority)
		return j.way.Suppose(name+" does not apply", name+" applies") == 1
	}
	return holds != rule.Not
}

func (j *journey) lookUpIn(table string, to netip.Addr) (hop, bool) {
	var routes []evidence.Route
	switch {
	case table == localTable:
		routes = j.local
	case j.routes == nil && table == mainTable:
		if routes = j.connectedRoutes(); bestRoute(routes, table, to) == nil {
			return hop{reach: unknownRoute, why: "the host's routes were not seen"}, true
		}
	case j.routes != nil && (table == mainTable || j.stack.AllTables):
		routes = j.routes.Items
	case table != "default":
		name := "routing table " + table
		if j.way.Suppose(name+" has no route for the packet", name+" has a route for the packet") == 1 {
			return hop{reach: unknownRoute, why: name + " was not seen"}, true
		}
	}
	route := bestRoute(routes, table, to)
	if !to.IsValid() && table != localTable {
		route = j.routeToStranger(routes, table)
	}
	if route == nil || route.Type == "throw" {
		return hop{}, false
	}
	return j.follow(route), true
}

// routeToStranger takes an unknown sender to be behind the interface that its request came in on, by the widest route there.
// A table with no route through that interface sends it by default. Only a check of the reverse path doubts this.
func (j *journey) routeToStranger(routes []evidence.Route, table string) *evidence.Route {
	var widest, byDefault *evidence.Route
	for i := range routes {
		r := &routes[i]
		if tableName(r.Table) != table {
			continue
		}
		if r.Device == j.strangerSide() && (widest == nil || r.To.Bits() < widest.To.Bits()) {
			widest = r
		}
		if r.To.Bits() == 0 && (byDefault == nil || r.Metric < byDefault.Metric) {
			byDefault = r
		}
	}
	switch {
	case widest == nil, byDefault != nil && byDefault.Device == widest.Device:
		return byDefault
	case byDefault == nil, j.request != nil:
		return widest
	}
	if j.strangerIsNear == evidence.Unknown {
		near := "the client is in a network that is routed through " + widest.Device
		j.strangerIsNear = evidence.TruthOf(j.way.Suppose(near, "the client is behind the default route") == 0)
	}
	if j.strangerIsNear == evidence.Yes {
		return widest
	}
	return byDefault
}

func (j *journey) follow(route *evidence.Route) hop {
	switch route.Type {
	case "local", "broadcast", "anycast":
		return hop{reach: toHost, route: route, device: loopback}
	case "blackhole", "unreachable", "prohibit":
		return hop{route: route, silent: route.Type == "blackhole"}
	case "", "unicast":
		if route.Device != "" {
			return hop{reach: away, route: route, device: route.Device}
		}
	}
	return hop{reach: unknownRoute, route: route, why: "the route to " + route.To.String() + " is not modelled"}
}

// nextHop is the gateway, or else the destination itself.
func (h hop) nextHop(to netip.Addr) netip.Addr {
	if h.route != nil && h.route.Via.IsValid() {
		return h.route.Via
	}
	return to
}

// routeOwn routes the host's own packet, and gives it a source if it has none.
func (j *journey) routeOwn() {
	p := &j.packet
	j.hop = j.lookUp(query{from: p.From, to: p.To, sourceless: !p.From.IsValid(), in: loopback, mark: p.Mark})
	if p.From.IsValid() || j.hop.reach < toHost {
		return
	}
	switch route := j.hop.route; {
	case route.From.IsValid():
		p.From = route.From
	case j.hop.reach == toHost:
		p.From = p.To
	case j.ipv6:
		p.From = j.ownAddress(route.Device, p.To)
	default:
		p.From = j.ownAddress(route.Device, route.Via)
	}
	j.passage.Arrived.From = p.From
	if p.From.IsValid() {
		j.routeOwn() // As connect does: a rule may go by the source.
	}
}

// failsSourceCheck names the sysctl by which the kernel drops an IPv4 packet for its source, if there is one.
func (j *journey) failsSourceCheck() string {
	p := &j.packet
	if j.ipv6 {
		return ""
	}
	if p.From.IsLoopback() || j.TypeOf(p.From, "") == "local" {
		name := "accept_local"
		if p.From.IsLoopback() {
			name = "route_localnet"
		}
		if j.switchedOff(p.In, name) {
			return deviceSetting(p.In, name)
		}
		return ""
	}
	setting, other := deviceSetting(p.In, "rp_filter"), deviceSetting("all", "rp_filter")
	if j.setting(other) > j.setting(setting) {
		setting, other = other, setting
	}
	if mode := j.setting(setting); mode == "" || mode == "0" {
		return ""
	}
	q := query{from: p.To, to: p.From, in: j.hop.device}
	if j.setting(deviceSetting("all", "src_valid_mark")) == "1" || j.setting(deviceSetting(p.In, "src_valid_mark")) == "1" {
		q.mark = p.Mark
	}
	if j.passesReversePath(j.lookUp(q), setting, other) {
		return ""
	}
	return setting
}

// passesReversePath judges the way back by the greater of two settings.
func (j *journey) passesReversePath(back hop, greater, other string) bool {
	in := j.packet.In
	switch {
	case back.reach == unrouted:
		return false
	case back.device == in:
		return true
	case back.reach == unknownRoute || back.route.Multipath:
		return j.way.Suppose("a route back leads through "+in, "no route back leads through "+in) == 0
	case len(j.addresses(j.stack.Link(in))) == 0: // Loose mode is strict on a device with no address.
		return false
	case j.setting(greater) == "1" && j.setting(other) == "":
		return j.way.Suppose(other+" is not 2", other+" is 2") == 1
	}
	return j.setting(greater) != "1"
}
