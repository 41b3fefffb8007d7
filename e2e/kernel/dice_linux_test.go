package kernel

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

// dice makes up a round: its rules, settings and packets.
type dice struct {
	*rand.Rand
	*lab
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

// vocabulary is what may stand for each <word> in a template.
var vocabulary = map[string][]string{
	"address": {"10.1.0.1", "10.1.0.2", "10.1.0.3", "10.2.0.1", "10.2.0.2", "10.3.0.1", "10.3.0.2", "10.3.0.3", "10.96.0.1", "10.8.0.2"},
	"network": {"10.1.0.0/24", "10.2.0.0/24", "10.3.0.0/24", "10.0.0.0/14", "10.8.0.0/15", "10.96.0.0/12", "127.0.0.0/8", "10.1.0.2/31"},
	"range":   {"10.1.0.2-10.2.0.2", "10.2.0.3-10.3.0.2", "10.3.0.3-10.96.0.1"},
	"server":  {"10.2.0.2", "10.2.0.3", "10.3.0.2", "10.3.0.3", "10.3.0.3", "10.1.0.1", "10.1.0.2", "10.8.0.2", "127.0.0.1"},
	"source":  {"10.1.0.9", "10.2.0.1", "10.7.0.1"},
	"port":    {"53", "80", "443", "8080"},
	"device":  {"left0", "right0", "br0", "lo"},
	"l4":      {"tcp", "udp"},
	"bit":     {"0x1", "0x2", "0x4"},
	"mask":    {"0x3", "0x6", "0x7"},
	"side":    {"src", "dst"},
	"s":       {"s", "d"},
	"!":       {"", "", "!"},
	"!=":      {"", "", "!="},
	"state":   {"new", "established", "established,related", "invalid", "untracked", "new,untracked"},
	"STATE":   {"NEW", "RELATED,ESTABLISHED", "INVALID", "UNTRACKED", "DNAT", "SNAT", "RELATED,ESTABLISHED,DNAT"},
	"verdict": {"accept", "drop", "return", "continue"},
}

var placeholder = regexp.MustCompile(`<[^< >]+>`)

func (d dice) fill(template string) string {
	return placeholder.ReplaceAllStringFunc(template, func(word string) string { return oneOf(d, vocabulary[strings.Trim(word, "<>")]...) })
}

func (d dice) configuration() configuration {
	c := configuration{sysctls: d.sysctls(), legacy: d.iptables(false)}
	// Each bit is a back end: alone, in pairs and all together.
	backEnds := 1 + d.IntN(7)
	if backEnds&1 != 0 {
		c.nft = d.nft()
	}
	if backEnds&2 != 0 || !d.hasLegacy {
		c.iptables = d.iptables(true)
	}
	if backEnds&4 != 0 {
		c.legacy = d.iptables(true)
	}
	return c
}

func (d dice) sysctls() map[string]string {
	flag := func(percent int) string { return map[bool]string{true: "1", false: "0"}[d.chance(percent)] }
	forwarding := flag(90)
	sysctls := map[string]string{"net.ipv4.ip_forward": forwarding, "net.bridge.bridge-nf-call-iptables": ""}
	if d.hasBridgeHooks {
		sysctls["net.bridge.bridge-nf-call-iptables"] = flag(70)
	}
	for _, device := range []string{"all", "left0", "right0", "br0"} {
		conf := "net.ipv4.conf." + device
		sysctls[conf+".rp_filter"] = strconv.Itoa(oneOf(d, 0, 0, 0, 1, 1, 2))
		sysctls[conf+".route_localnet"], sysctls[conf+".accept_local"], sysctls[conf+".src_valid_mark"] = flag(30), flag(10), flag(10)
		if device != "all" {
			sysctls[conf+".forwarding"] = oneOf(d, forwarding, forwarding, forwarding, flag(50))
		}
	}
	return sysctls
}

// probe is a request from a machine. Its port is its own, so that it is a new connection and NAT keeps the port.
func (d dice) probe(fromPort int) (from string, p netstack.Packet) {
	p = netstack.Packet{Protocol: oneOf(d, evidence.TCP, evidence.UDP), FromPort: fromPort, ToPort: oneOf(d, 53, 80, 443, 8080)}
	destinations := []string{"10.1.0.1", "10.1.0.9", "10.2.0.1", "10.3.0.1", "10.1.0.2", "10.2.0.2", "10.2.0.3", "10.3.0.2", "10.3.0.3", "10.8.0.2", "10.9.0.2", "10.96.0.1", "10.96.0.1", "10.66.0.1"}
	if d.chance(30) {
		p.To, p.Mark = addr(oneOf(d, append(destinations, "127.0.0.1")...)), oneOf[uint32](d, 0, 0, 0, 1, 4)
		if d.chance(20) {
			p.From = addr(oneOf(d, "10.1.0.9", "10.3.0.1"))
		}
		return hostName, p
	}
	sender := oneOf(d, peers...)
	for p.From = addr(oneOf(d, sender.addresses...)); !p.To.IsValid() || sender.owns(p.To); {
		p.To = addr(oneOf(d, destinations...))
	}
	return sender.name, p
}
