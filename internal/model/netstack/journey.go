package netstack

import (
	"net/netip"
	"slices"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netfilter"
)

var protocolNumbers = map[string]int{evidence.TCP: netfilter.TCP, evidence.UDP: netfilter.UDP, evidence.ICMP: netfilter.ICMP, IPIP: netfilter.IPIP, "SCTP": netfilter.SCTP}

// journey is one walk of a packet through a host, along one way.
type journey struct {
	*family
	host *Host
	way  *way
	walk *netfilter.Walk
	// request is what the packet answers, if it is a reply.
	request *Passage

	packet  netfilter.Packet
	hop     hop
	passage Passage
	// strangerIsNear is what was supposed of an unknown sender: that the default route is not the way to it.
	strangerIsNear evidence.Truth
}

func (h *Host) begin(way *way, packet Packet, in string) *journey {
	packet.From, packet.To = packet.From.Unmap().WithZone(""), packet.To.Unmap().WithZone("")
	known := packet.To
	if !known.IsValid() {
		known = packet.From
	}
	j := &journey{family: h.family(known), host: h, way: way, passage: Passage{Arrived: packet, In: in}}
	j.packet = netfilter.Packet{
		Tuple:    netfilter.Tuple{From: packet.From, To: packet.To, FromPort: packet.FromPort, ToPort: packet.ToPort},
		Protocol: protocolNumbers[packet.Protocol], IPv6: j.ipv6, In: in,
	}
	if j.ipv6 && packet.Protocol == evidence.ICMP {
		j.packet.Protocol = netfilter.ICMPv6
	}
	if in == "" {
		j.packet.Mark = packet.Mark
	}
	j.walk = j.firewall.Begin(&j.packet, j, way)
	return j
}

// strangerSide is the interface on which the request came in.
func (j *journey) strangerSide() string {
	if j.request != nil {
		return j.request.In
	}
	return j.passage.In
}

// receive takes a packet from an interface.
func (j *journey) receive() Passage {
	p := &j.packet
	if !j.goesOn("", j.walk.Entering(p.In)) {
		return j.passage
	}
	switched := j.isSwitched()
	if j.IsBridge(p.In) {
		setting, hooked := j.bridgeSetting()
		if hooked {
			p.FromBridge = p.In
		} else if switched {
			return j.bypass(setting)
		}
	}
	addressed := p.To
	if !j.through(netfilter.Prerouting) {
		return j.passage
	}
	if switched && p.To == addressed {
		return j.bridge()
	}
	return j.dispatch(p.To != addressed)
}

// dispatch routes a packet that came in.
func (j *journey) dispatch(readdressed bool) Passage {
	p := &j.packet
	j.hop = j.lookUp(query{from: p.From, to: p.To, in: p.In, mark: p.Mark})
	if p.To.IsLoopback() && !j.ipv6 && j.switchedOff(p.In, "route_localnet") {
		return j.endBy(NoRoute, deviceSetting(p.In, "route_localnet"))
	}
	if setting := j.notForwarding(p.In); setting != "" && j.hop.reach != toHost {
		return j.endBy(NotForwarding, setting)
	}
	if j.hop.reach < toHost {
		return j.endUnrouted()
	}
	if setting := j.failsSourceCheck(); setting != "" {
		return j.endBy(ReversePath, setting)
	}
	if j.hop.reach == toHost {
		return j.deliver()
	}
	if readdressed && p.FromBridge == j.hop.device {
		return j.bridge() // The bridge itself sends on what NAT has turned back to it.
	}
	p.Out = j.hop.device
	if !j.through(netfilter.Forward) {
		return j.passage
	}
	return j.leave()
}

// isSwitched reports whether a frame goes between two neighbours on a bridge, and so is not addressed to the host.
func (j *journey) isSwitched() bool {
	p := &j.packet
	return j.IsBridge(p.In) && j.TypeOf(p.To, "") == "unicast" &&
		slices.ContainsFunc(j.addresses(j.stack.Link(p.In)), func(own netip.Prefix) bool { return own.Contains(p.From) && own.Contains(p.To) })
}

func (j *journey) switchOver() bool {
	j.packet.Out, j.packet.Bridged, j.passage.Bridged = j.packet.In, true, true
	if j.hop.reach != away {
		j.hop = hop{reach: away, device: j.packet.In}
	}
	return j.goesOn("", j.walk.Crossing(j.packet.Out))
}

// bridge takes a frame across a bridge that hands it to the rules.
func (j *journey) bridge() Passage {
	if !j.switchOver() || !j.through(netfilter.Forward) {
		return j.passage
	}
	j.packet.In = ""
	return j.leave()
}

// bypass takes a frame across a bridge that does not.
func (j *journey) bypass(setting string) Passage {
	if !j.switchOver() || !j.goesOn("", j.walk.Leaving(j.packet.Out)) {
		return j.passage
	}
	if r := j.request; r != nil && (r.Arrived.To != r.Packet.To || r.Arrived.ToPort != r.Packet.ToPort) {
		j.passage.Bypassed = true
		return j.endBy(Left, setting)
	}
	return j.end(Left)
}

// send takes a packet from a socket of the host.
func (j *journey) send() Passage {
	j.packet.Own = true
	j.routeOwn()
	return j.output()
}

func (j *journey) output() Passage {
	if j.keepLoopbackAtHome(); j.hop.reach < toHost {
		return j.endUnrouted()
	}
	j.packet.In, j.packet.Out = "", j.hop.device
	if !j.through(netfilter.Output) {
		return j.passage
	}
	j.packet.Out = j.hop.device
	return j.leave()
}

// keepLoopbackAtHome takes away the route of a packet that would leave the host with a loopback source.
func (j *journey) keepLoopbackAtHome() {
	if j.hop.reach == away && j.packet.From.IsLoopback() && !j.ipv6 && j.switchedOff(j.hop.device, "route_localnet") {
		j.passage.Setting = deviceSetting(j.hop.device, "route_localnet")
		j.hop = hop{}
	}
}

func (j *journey) leave() Passage {
	p := &j.packet
	if !j.through(netfilter.Postrouting) || !j.goesOn("", j.walk.Leaving(p.Out)) {
		return j.passage
	}
	if j.hop.reach == away {
		return j.end(Left)
	}
	// The host's packet to itself comes back in on the loopback, and keeps its route.
	p.In, p.Out = loopback, ""
	if !j.goesOn("", j.walk.Entering(loopback)) || !j.through(netfilter.Prerouting) {
		return j.passage
	}
	return j.deliver()
}

func (j *journey) deliver() Passage {
	if !j.through(netfilter.Input) {
		return j.passage
	}
	if j.needsIPVS() {
		return j.endUnknown("the IPVS table was not seen")
	}
	return j.end(Delivered)
}

func (j *journey) needsIPVS() bool {
	if j.packet.Answer || j.stack.Rulesets[netfilter.IPVS] != nil {
		return false
	}
	owner := j.host.Owner(j.packet.To)
	return owner != nil && owner.Name == ipvsDevice
}

func (j *journey) through(hook netfilter.Hook) bool { return j.goesOn(hook, j.walk.Through(hook)) }

// goesOn reports whether the packet was accepted. If not, it finishes the passage.
func (j *journey) goesOn(hook netfilter.Hook, outcome netfilter.Outcome) bool {
	switch outcome.Ending {
	case netfilter.Accepted:
		return true
	case netfilter.Balanced:
		j.hop = j.lookUp(query{to: j.packet.To, sourceless: true, in: loopback})
		j.output()
	case netfilter.Unroutable:
		j.endUnrouted()
	case netfilter.NoServer:
		j.passage.Rejection = evidence.Refused
		j.end(NoServer)
	case netfilter.Dropped:
		j.passage.Hook, j.passage.Rule = hook, outcome.Rule
		j.end(Dropped)
	case netfilter.Refused, netfilter.Unreachable:
		j.passage.Hook, j.passage.Rule, j.passage.Rejection = hook, outcome.Rule, evidence.Refused
		if outcome.Ending == netfilter.Unreachable {
			j.passage.Rejection = evidence.Unreachable
		}
		j.end(Rejected)
	default:
		j.endUnknown(outcome.Why)
	}
	return false
}

func (j *journey) endUnrouted() Passage {
	if j.hop.reach == unknownRoute {
		return j.endUnknown(j.hop.why)
	}
	if !j.hop.silent || j.packet.Own {
		j.passage.Rejection = evidence.Unreachable
	}
	return j.end(NoRoute)
}

func (j *journey) endUnknown(why string) Passage {
	j.passage.Doubts = []string{why}
	return j.end(Unknown)
}

func (j *journey) endBy(fate Fate, setting string) Passage {
	j.passage.Setting = setting
	return j.end(fate)
}

func (j *journey) end(fate Fate) Passage {
	p, passage := &j.packet, &j.passage
	passage.Fate, passage.Route = fate, j.hop.route
	passage.Packet = Packet{Protocol: passage.Arrived.Protocol, From: p.From, To: p.To, FromPort: p.FromPort, ToPort: p.ToPort, Mark: p.Mark}
	if j.hop.reach == away {
		passage.Out, passage.NextHop = j.hop.device, j.hop.nextHop(p.To)
	}
	if fate == Delivered || fate == Left {
		passage.connections = []netfilter.Connection{p.Connection}
	}
	trail := j.walk.Trail()
	j.way.Spend(len(trail) * trailCost)
	for _, rule := range trail {
		passage.Trail = append(passage.Trail, *rule)
	}
	return *passage
}

// trailCost is what copying a rule counts against maxSteps.
const trailCost = 20
