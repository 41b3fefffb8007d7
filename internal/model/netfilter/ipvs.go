package netfilter

import (
	"encoding/hex"
	"net/netip"
	"strconv"
	"strings"
)

// serviceKey is a protocol and an address, or else a mark.
type serviceKey struct {
	protocol int
	address  netip.AddrPort
	mark     uint32
}

// service is a virtual server of IPVS.
type service struct {
	// servers leaves out those of weight 0, which get no new connections.
	servers []netip.AddrPort
	// unmodelled says that a server is reached in another way than by NAT, or could not be read.
	unmodelled bool
}

var ipvsProtocols = map[string]int{"TCP": TCP, "UDP": UDP, "SCTP": SCTP, "FWM": 0, "-t": TCP, "-u": UDP, "--sctp-service": SCTP, "-f": 0}

func indexIPVS(text string) *contents {
	c := &contents{services: map[serviceKey]*service{}}
	inHex := false
	var current *service
	for _, line := range numberedLines(text) {
		words := strings.Fields(line)
		_, isService := ipvsProtocols[words[0]]
		switch {
		case len(words) < 3:
		case isService:
			// The kernel's own listing is all in hexadecimal, and has neither dots nor "::".
			inHex = !strings.Contains(words[1], ".") && (len(words[1]) == len("0A600001:01BB") || len(words[1]) == 8 || strings.LastIndexByte(words[1], ']') == 40)
			current = c.service(words[0], words[1], inHex)
		case words[0] == "->" && current != nil && len(words) >= 4:
			current.add(words[1], inHex, words[2] == "Masq" || words[2] == "Local", words[3])
		case words[0] == "-A":
			c.service(words[1], words[2], false)
		case words[0] == "-a":
			all := parseOptions(words)
			c.service(words[1], words[2], false).add(all.argument("-r"), false, all.has("-m"), all.argument("-w"))
		}
	}
	return c
}

func (c *contents) service(protocol, address string, inHex bool) *service {
	key := serviceKey{protocol: ipvsProtocols[protocol]}
	if key.protocol == 0 {
		mark, _ := strconv.ParseUint(address, int(pick(inHex, 16, 10)), 32)
		key.mark = uint32(mark)
	} else {
		key.address = parseIPVSAddress(address, inHex)
	}
	if c.services[key] == nil {
		c.services[key] = &service{}
	}
	return c.services[key]
}

func (s *service) add(address string, inHex, byNAT bool, weight string) {
	switch server := parseIPVSAddress(address, inHex); {
	case weight == "0":
	case !server.IsValid() || !byNAT:
		s.unmodelled = true
	default:
		s.servers = append(s.servers, server)
	}
}

// parseIPVSAddress returns the zero value for what it cannot read.
func parseIPVSAddress(text string, inHex bool) netip.AddrPort {
	colon := strings.LastIndexByte(text, ':')
	if !inHex || colon < 0 {
		parsed, _ := netip.ParseAddrPort(text)
		return parsed
	}
	bytes, err := hex.DecodeString(strings.NewReplacer("[", "", "]", "", ":", "").Replace(text[:colon]))
	address, ok := netip.AddrFromSlice(bytes)
	port, portErr := strconv.ParseUint(text[colon+1:], 16, 16)
	if err != nil || portErr != nil || !ok {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(address, uint16(port))
}

func (w *Walk) virtualService() *service {
	p, services := w.packet, w.firewall.dumps[IPVS].contents().services
	if !p.hasPorts() || !p.To.IsValid() {
		return nil
	}
	if s := services[serviceKey{mark: p.Mark}]; s != nil && p.Mark != 0 {
		return s
	}
	if s := services[serviceKey{protocol: p.Protocol, address: netip.AddrPortFrom(p.To, uint16(p.ToPort))}]; s != nil {
		return s
	}
	return services[serviceKey{protocol: p.Protocol, address: netip.AddrPortFrom(p.To, 0)}]
}

// balance is IPVS at a hook: it gives a request a real server, and an answer the service's address.
func (w *Walk) balance() Outcome {
	p, c := w.packet, &w.packet.Connection
	if c.virtual.IsValid() {
		if p.Answer {
			p.From, p.FromPort = c.virtual.Addr(), int(c.virtual.Port())
		}
		return accepted
	}
	s := w.virtualService()
	switch {
	case s == nil || p.Answer || w.hook == Forward:
		return accepted
	case s.unmodelled:
		return Outcome{Ending: Undecided, Why: "the IPVS service forwards in another way than by NAT"}
	case len(s.servers) == 0:
		return Outcome{Ending: NoServer}
	}
	server := s.servers[w.chooser.Draw(len(s.servers))]
	c.virtual = netip.AddrPortFrom(p.To, uint16(p.ToPort))
	p.To = server.Addr()
	if server.Port() != 0 {
		p.ToPort = int(server.Port())
	}
	c.final = p.Tuple
	if w.hook == Input && w.machine.TypeOf(p.To, "") == "local" {
		return accepted
	}
	return Outcome{Ending: Balanced}
}
