package netfilter

import (
	"maps"
	"net/netip"
	"slices"
)

// survey collects the destinations that NAT can give a packet.
type survey struct {
	targets    map[netip.AddrPort]bool
	incomplete bool
}

func (s *survey) add(address netip.Addr, port int) {
	s.targets[netip.AddrPortFrom(address, uint16(port))] = true
}

// note takes the end of a way aside. One that leaves its chain would go on among rules that the survey may never reach.
func (s *survey) note(v verdict) {
	s.incomplete = s.incomplete || v.flow == leaveChain || v.flow == decided && v.outcome.Ending == Undecided
}

// Targets lists, in order, every destination that the NAT chains of a hook or IPVS can give a new packet, whatever
// the filters then do. It takes all ways in one pass. complete is false if one of them could not be followed.
func (w *Walk) Targets(hook Hook) (targets []netip.AddrPort, complete bool) {
	w.hook, w.survey = hook, &survey{targets: map[netip.AddrPort]bool{}}
	w.packet.track()
	chains := w.firewall.natChains[hook]
	bound := false
	for i, s := range chains {
		if bound && s.priority != chains[i-1].priority {
			break
		}
		w.aside(func() verdict {
			v := w.runChain(s.chain)
			bound = bound || w.packet.Connection.destinationBound
			if v.flow == leaveChain {
				return verdict{}
			}
			return v
		})
	}
	if service := w.virtualService(); service != nil && !bound {
		for _, server := range service.servers {
			w.survey.add(server.Addr(), int(server.Port()))
		}
		w.survey.incomplete = w.survey.incomplete || service.unmodelled
	}
	return slices.SortedFunc(maps.Keys(w.survey.targets), netip.AddrPort.Compare), !w.survey.incomplete
}

// aside takes a way for the survey's sake, and then puts everything back.
func (w *Walk) aside(way func() verdict) {
	packet, current, trail := *w.packet, w.current, len(w.trail)
	w.survey.note(way())
	*w.packet, w.current, w.trail = packet, current, w.trail[:trail]
}
