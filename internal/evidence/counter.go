package evidence

import (
	"net/netip"
	"slices"

	"github.com/lasthop/lasthop/internal/model/netfilter"
)

// Counters is one sample of what a host counts.
type Counters struct {
	// Totals is keyed as "Udp.InCsumErrors" for /proc/net/snmp and netstat, and as "eth0.received" and "eth0.sent" for packets.
	Totals map[string]uint64 `json:"totals,omitempty"`
	// Connections is the tracked connections on the ports that were asked about.
	Connections *Listed[Flow] `json:"connections,omitempty"`
	// Packets is what a capture saw.
	Packets *Listed[Flow] `json:"packets,omitempty"`
}

// Flow is a tracked connection, or the header of a captured packet.
type Flow struct {
	// Protocol is TCP, UDP or ICMP.
	Protocol string         `json:"protocol"`
	From     netip.AddrPort `json:"from"`
	To       netip.AddrPort `json:"to"`
	// ReplyFrom and ReplyTo are a connection's addresses after NAT. Replied says that the host has seen a reply.
	ReplyFrom netip.AddrPort `json:"replyFrom,omitzero"`
	ReplyTo   netip.AddrPort `json:"replyTo,omitzero"`
	Replied   bool           `json:"replied,omitempty"`
	// Opening says that a TCP connection's handshake has not ended.
	Opening bool `json:"opening,omitempty"`
}

// Growth is what happened on a host between two samples. A part that was not sampled twice is nil, or not in its map.
type Growth struct {
	// Rules is keyed by tool, and then by netfilter.Rule.Key. It leaves out the counters that stood still.
	Rules  map[netfilter.Tool]map[string]uint64 `json:"rules,omitempty"`
	Totals map[string]uint64                    `json:"totals,omitempty"`
	// Connections are those that the first sample lacked.
	Connections *Listed[Flow] `json:"connections,omitempty"`
	Packets     *Listed[Flow] `json:"packets,omitempty"`
}

// grow takes a later sample. Growth that it brings along, as a bundle's does, is kept.
func (s *Stack) grow(later *Stack) {
	growth := &s.Growth
	for tool, after := range later.Rulesets {
		if before := s.Rulesets[tool]; before != nil && after != nil && before != after {
			growth.Rules = mergeMaps(growth.Rules, map[netfilter.Tool]map[string]uint64{tool: after.Dump.GrownSince(before.Dump)})
		}
	}
	for name, after := range later.Counters.Totals {
		if before, sampled := s.Counters.Totals[name]; sampled && after >= before {
			growth.Totals = mergeMaps(growth.Totals, map[string]uint64{name: after - before})
		}
	}
	if before, after := s.Counters.Connections, later.Counters.Connections; before != nil && after != nil {
		old := map[[2]netip.AddrPort]bool{}
		for _, flow := range before.Items {
			old[[2]netip.AddrPort{flow.From, flow.To}] = true
		}
		fresh := slices.DeleteFunc(slices.Clone(after.Items), func(flow Flow) bool { return old[[2]netip.AddrPort{flow.From, flow.To}] })
		growth.Connections = &Listed[Flow]{Items: fresh, Source: after.Source}
	}
	replace(&growth.Packets, later.Counters.Packets)
	growth.Rules, growth.Totals = mergeMaps(growth.Rules, later.Growth.Rules), mergeMaps(growth.Totals, later.Growth.Totals)
	replace(&growth.Connections, later.Growth.Connections)
	replace(&growth.Packets, later.Growth.Packets)

	s.Counters.Totals = mergeMaps(s.Counters.Totals, later.Counters.Totals)
	replace(&s.Counters.Connections, later.Counters.Connections)
}

// Watched is the answer to a Watch.
type Watched struct {
	// Served says that the request got through this time, so that the growth is not that of a failure.
	Served bool `json:"served,omitempty"`
	// Nodes lacks those that could not be sampled.
	Nodes map[string]Growth `json:"nodes,omitempty"`
}
