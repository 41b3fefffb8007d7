package transcript

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netfilter"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

// readProcNet reads cat of the kernel's tables. name is the last file's.
func readProcNet(s *session, r *run, name string) {
	switch {
	case name == "dev" || name == "snmp" || name == "netstat":
		s.totals(r)
	case len(r.words) != 2:
	case name == "nf_conntrack":
		s.connections(r)
	case name == "ip_vs":
		s.virtualServers(r)
	case name == "ip_tables_names":
		readLegacyTables(s, r, netfilter.IPTablesLegacy)
	case name == "ip6_tables_names":
		readLegacyTables(s, r, netfilter.IP6TablesLegacy)
	}
}

// The columns of /proc/net/dev.
const (
	deviceColumns   = 16
	receivedPackets = 1
	sentPackets     = 9
)

// totals reads /proc/net/dev, and snmp and netstat, where a line of names comes before each line of values.
func (s *session) totals(r *run) {
	totals := map[string]uint64{}
	set := func(name, text string) {
		if value, err := strconv.ParseUint(text, 10, 64); err == nil {
			totals[name] = value
		}
	}
	names := map[string][]string{}
	for _, line := range r.lines() {
		group, rest, _ := strings.Cut(strings.TrimSpace(line.text), ":")
		switch words := strings.Fields(rest); {
		case len(words) == 0:
		case words[0][0] >= 'A':
			names[group] = words
		case len(words) == len(names[group]):
			for i, name := range names[group] {
				set(group+"."+name, words[i])
			}
		case len(words) == deviceColumns && names[group] == nil:
			set(group+".received", words[receivedPackets])
			set(group+".sent", words[sentPackets])
		}
	}
	if len(totals) > 0 {
		s.learnStack(r, evidence.Stack{Counters: evidence.Counters{Totals: totals}})
	}
}

var (
	conntrackChange = regexp.MustCompile(`^(?:-[DFIU]|--flush|--delete)$`)
	// portFilter is the grep with which our own commands keep the connections that were asked about.
	portFilter = regexp.MustCompile(`^grep -E (?:port=\([\d|]+\) \|)?icmp$`)
)

func readConntrack(s *session, r *run) {
	if arguments := strings.Join(r.words[1:], " "); !s.changesIf(r, conntrackChange) && slices.Contains([]string{"-L", "--dump", "-L -o extended"}, arguments) {
		s.connections(r)
	}
}

func (s *session) connections(r *run) {
	if !r.listsAll() && (!portFilter.MatchString(strings.Join(r.filter, " ")) || r.exitCode() > 1) { // grep fails with 1 if nothing matches
		return
	}
	var flows []evidence.Flow
	for _, line := range r.lines() {
		if !strings.Contains(line.text, " src=") && !strings.HasSuffix(line.text, "flow entries have been shown.") {
			return
		}
		if flow, ok := parseConnection(strings.Fields(line.text)); ok {
			flows = append(flows, flow)
		}
	}
	s.learnStack(r, evidence.Stack{Counters: evidence.Counters{Connections: listed(s, r, flows)}})
}

var flowProtocols = map[string]string{"tcp": "TCP", "udp": "UDP", "icmp": "ICMP", "icmpv6": "ICMP"}

func parseConnection(words []string) (evidence.Flow, bool) {
	flow := evidence.Flow{Replied: !slices.Contains(words, "[UNREPLIED]"), Opening: slices.Contains(words, "SYN_SENT") || slices.Contains(words, "SYN_RECV")}
	values := map[string][]string{}
	for _, word := range words {
		if key, value, found := strings.Cut(word, "="); found {
			values[key] = append(values[key], value)
		} else if flow.Protocol == "" {
			flow.Protocol = flowProtocols[word]
		}
	}
	// An echo's identifier stands for the sender's port, which tells one ping from the next.
	if ids := values["id"]; flow.Protocol == "ICMP" && len(ids) >= 2 {
		values["sport"], values["dport"] = []string{ids[0], "0"}, []string{"0", ids[1]}
	}
	ok := flow.Protocol != ""
	end := func(addressKey, portKey string, direction int) netip.AddrPort {
		if len(values[addressKey]) < 2 || len(values[portKey]) < 2 {
			ok = false
			return netip.AddrPort{}
		}
		address, valid := recognise.Address(values[addressKey][direction])
		port, err := strconv.ParseUint(values[portKey][direction], 10, 16)
		ok = ok && valid && err == nil
		return netip.AddrPortFrom(address, uint16(port))
	}
	flow.From, flow.To, flow.ReplyFrom, flow.ReplyTo = end("src", "sport", 0), end("dst", "dport", 0), end("src", "sport", 1), end("dst", "dport", 1)
	return flow, ok
}

var (
	// With -v the addresses start a line of their own.
	packetLine   = regexp.MustCompile(`(?:^\s+|\bIP6? |length \d+[:)] )(\S+) > (\S+): (.*)`)
	captureCount = regexp.MustCompile(`^(?:\^C)?(\d+) packets? (captured|dropped by kernel)`)
)

// readCapture reads tcpdump -n. A capture that ended at its count, or lost packets, does not show all that passed.
func readCapture(s *session, r *run) {
	if !r.allResults || slices.Contains(r.words, "-w") || slices.Contains(r.words, "-r") {
		return
	}
	var flows []evidence.Flow
	listened := false
	for _, line := range r.lines() {
		listened = listened || strings.Contains(line.text, "listening on ")
		if match := captureCount.FindStringSubmatch(line.text); match != nil {
			if match[2] == "captured" && match[1] == after(r.words, "-c") || match[2] != "captured" && match[1] != "0" {
				return
			}
		} else if match := packetLine.FindStringSubmatch(line.text); match != nil {
			flow, ok := parsePacket(match[1], match[2], match[3])
			if !ok {
				return
			}
			if flow.Protocol != "" {
				flows = append(flows, flow)
			}
		}
	}
	if listened || len(flows) > 0 {
		s.learnStack(r, evidence.Stack{Counters: evidence.Counters{Packets: listed(s, r, flows)}})
	}
}

// parsePacket fails on names in place of numbers. Protocol is empty for a packet of another kind, such as a fragment.
func parsePacket(from, to, rest string) (flow evidence.Flow, ok bool) {
	if source, bare := recognise.Address(from); bare {
		destination, ok := recognise.Address(to)
		if strings.HasPrefix(rest, "ICMP") {
			flow = evidence.Flow{Protocol: "ICMP", From: netip.AddrPortFrom(source, 0), To: netip.AddrPortFrom(destination, 0)}
		}
		return flow, ok
	}
	flow = evidence.Flow{Protocol: "UDP", From: dottedPort(from), To: dottedPort(to), Opening: strings.HasPrefix(rest, "Flags [S")}
	if hasAnyPrefix(rest, "Flags [", "tcp ") {
		flow.Protocol = "TCP"
	}
	return flow, flow.From.IsValid() && flow.To.IsValid()
}

// dottedPort reads ADDRESS.PORT.
func dottedPort(text string) netip.AddrPort {
	at := strings.LastIndexByte(text, '.')
	address, ok := recognise.Address(text[:max(at, 0)])
	port, err := strconv.ParseUint(text[at+1:], 10, 16)
	if !ok || err != nil {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(address, uint16(port))
}
