package netfilter

import (
	"slices"
	"strings"
)

// ipset is a set of `ipset save`.
type ipset struct {
	// parts is what its type lists, such as "ip" and "port" for hash:ip,port.
	parts        []string
	bitmap, ipv6 bool
	// unmodelled says that it has an option which changes what fits, such as netmask.
	unmodelled bool
	lines      []string
	// members and exceptions, which are marked nomatch, are parsed when first needed.
	members, exceptions *elements
}

func indexIPSets(text string) *contents {
	c := &contents{ipsets: map[string]*ipset{}}
	for _, line := range numberedLines(text) {
		verb, rest, _ := strings.Cut(line, " ")
		name, rest, _ := strings.Cut(rest, " ")
		switch s := c.ipsets[name]; {
		case verb == "create":
			words := strings.Split(rest, " ")
			storage, parts, _ := strings.Cut(words[0], ":")
			c.ipsets[name] = &ipset{
				parts: strings.Split(parts, ","), bitmap: storage == "bitmap", ipv6: slices.Contains(words, "inet6"),
				unmodelled: slices.Contains(words, "netmask") || slices.Contains(words, "bitmask"),
			}
		case verb == "add" && s != nil:
			s.lines = append(s.lines, rest)
		}
	}
	return c
}

func ipsetTest(o option, _ options) test {
	switch {
	case o.name == "--update-counters" || o.name == "--update-subcounters":
		return always(so(true))
	case o.name != "--match-set" || len(o.arguments) != 2:
		return nil
	}
	name, sides := o.arguments[0], strings.Split(o.arguments[1], ",")
	return func(w *Walk) answer { return w.inIPSet(name, sides, true).negatedIf(o.negated) }
}

// inIPSet takes each part of the key from a side of the packet, "src" or "dst".
func (w *Walk) inIPSet(name string, sides []string, mayBeList bool) answer {
	s := w.firewall.dumps[IPSet].contents().ipsets[name]
	if s != nil && s.parts[0] == "set" && mayBeList {
		return w.inAnyIPSet(s.lines, sides)
	}
	if s != nil && (len(sides) < len(s.parts) || s.ipv6 != w.packet.IPv6 && s.parts[0] != "port") {
		return so(false)
	}
	var fields []*field
	if s != nil && !s.unmodelled {
		fields = s.fields(sides)
	}
	if fields == nil {
		return answer{is: maybe, question: &question{subject: "the packet", state: "in the unread ipset " + name + " by " + strings.Join(sides, ",")}}
	}
	key := w.readKey(fields)
	if key == nil {
		return so(false)
	}
	s.parse(fields)
	member := w.isMember(s.members, fields, key, name)
	if member.is == no || len(w.search(s.exceptions, key)) == 0 {
		return member
	}
	return w.mostSpecific(s, key, name)
}

func (w *Walk) inAnyIPSet(lines, sides []string) answer {
	if !w.chooser.Spend(len(lines)) {
		return perhaps("the packet", "in a list of ipsets")
	}
	result := so(false)
	for _, line := range lines {
		name, _, _ := strings.Cut(line, " ")
		if a := w.inIPSet(name, sides, false); a.is == yes {
			return a
		} else if a.is != no {
			result = perhaps("the packet", "in the ipset "+name)
		}
	}
	return result
}

// mostSpecific decides between a member and an exception that a key fits. Both lists have their smallest networks first.
func (w *Walk) mostSpecific(s *ipset, key []value, name string) answer {
	members, exceptions := w.search(s.members, key), w.search(s.exceptions, key)
	if len(members) == 0 || len(exceptions) == 0 || members[0].fit != yes || exceptions[0].fit != yes {
		return perhaps("the packet", "in the ipset "+name)
	}
	return so(narrowerFirst(*members[0].element, *exceptions[0].element) < 0)
}

// narrowerFirst orders elements so that a network comes before those that contain it.
func narrowerFirst(a, b element) int {
	if a.key == nil || b.key == nil {
		return len(a.key) - len(b.key)
	}
	if order := b.key[0].first.Compare(a.key[0].first); order != 0 {
		return order
	}
	return a.key[0].last.Compare(b.key[0].last)
}

// fields is nil for a type that is not modelled.
func (s *ipset) fields(sides []string) []*field {
	var fields []*field
	for i, part := range s.parts {
		address, port, device := destinationField, toPortField, outField
		if sides[i] == "src" {
			address, port, device = sourceField, fromPortField, inField
		}
		switch {
		case part == "ip" || part == "net":
			fields = append(fields, address)
		case part == "port" && s.bitmap:
			fields = append(fields, port.onlyIf(func(p *Packet) bool { return p.Protocol == TCP || p.Protocol == UDP }))
		case part == "port":
			fields = append(fields, protocolField, port)
		case part == "iface":
			fields = append(fields, device)
		default:
			return nil
		}
	}
	return fields
}

func (s *ipset) parse(fields []*field) {
	if s.members != nil {
		return
	}
	s.members, s.exceptions = &elements{}, &elements{}
	for _, line := range s.lines {
		text, flags, _ := strings.Cut(line, " ")
		flags, _, _ = strings.Cut(flags, "comment ")
		into := s.members
		if strings.Contains(flags, "nomatch") {
			into = s.exceptions
		}
		e := element{text: text}
		if !strings.Contains(flags, "wildcard") && !strings.Contains(text, "physdev:") {
			e.key = parseKey(fields, s.split(text))
		}
		into.all = append(into.all, e)
	}
	if len(s.exceptions.all) > 0 {
		slices.SortStableFunc(s.members.all, narrowerFirst)
		slices.SortStableFunc(s.exceptions.all, narrowerFirst)
	}
}

// split parts "10.0.0.1,tcp:80" into a word for each field.
func (s *ipset) split(text string) []string {
	var words []string
	for i, word := range strings.Split(text, ",") {
		if i < len(s.parts) && s.parts[i] == "port" && !s.bitmap {
			protocol, port, _ := strings.Cut(word, ":")
			if strings.HasPrefix(protocol, "icmp") {
				port = "0" // An ICMP packet's "port" is opaque, whatever stands here.
			}
			words = append(words, protocol, port)
		} else {
			words = append(words, word)
		}
	}
	return words
}

// parseKey is nil unless there is a readable word for each field.
func parseKey(fields []*field, words []string) []pattern {
	if len(words) != len(fields) {
		return nil
	}
	key := make([]pattern, len(fields))
	for i, f := range fields {
		var ok bool
		if key[i], ok = f.kind.parse(words[i]); !ok {
			return nil
		}
	}
	return key
}
