package netfilter

import "slices"

// harmlessTargets go on to the next rule, and change nothing that a modelled match looks at.
var harmlessTargets = []string{
	"LOG", "NFLOG", "ULOG", "TRACE", "AUDIT", "TCPMSS", "TCPOPTSTRIP", "CHECKSUM", "CLASSIFY", "DSCP", "TOS", "ECN",
	"SECMARK", "CONNSECMARK", "IDLETIMER", "LED", "RATEEST", "TEE",
}

// parseTarget is nil for a target that does nothing of note.
func parseTarget(t *table, head option, all options) action {
	name := head.argument()
	if t.chains[name] != nil {
		return jumping(t, name, head.name == "-j")
	}
	if slices.Contains(harmlessTargets, name) || name == "CT" && !all.has("--notrack", "--zone", "--zone-orig", "--zone-reply") {
		return nil
	}
	if a := builtinTarget(name, all); a != nil {
		return a
	}
	return unmodelled("the target " + shortened(name))
}

// builtinTarget is nil for one that is not modelled or cannot be read.
func builtinTarget(name string, all options) action {
	switch name {
	case "ACCEPT":
		return ending(Accepted)
	case "DROP":
		return ending(Dropped)
	case "RETURN":
		return returning
	case "REJECT":
		return ending(rejection(all.argument("--reject-with")))
	case "NOTRACK", "CT":
		if name == "NOTRACK" || all.has("--notrack") {
			return notTracking
		}
	case "MARK", "CONNMARK":
		return markTarget(name == "CONNMARK", all)
	case "SET":
		return changingSet(all.argument("--add-set", "--del-set", "--map-set"))
	case "DNAT":
		return natTarget(dnat, all.argument("--to-destination", "--to"), all)
	case "SNAT":
		return natTarget(snat, all.argument("--to-source", "--to"), all)
	case "MASQUERADE":
		return natTarget(masquerade, ":"+all.argument("--to-ports"), all)
	case "REDIRECT":
		return natTarget(redirect, ":"+all.argument("--to-ports"), all)
	case "NETMAP":
		return netmapTarget(all.argument("--to"))
	}
	return nil
}

// rejection is what a sender makes of a kind of rejection, as either tool names it.
func rejection(with string) Ending {
	switch with {
	case "", "tcp-reset", "icmp-port-unreachable", "icmp6-port-unreachable", "port-unreachable":
		return Refused
	}
	return Unreachable
}

func natTarget(kind natKind, to string, all options) action {
	t, ok := parseTranslation(to)
	if !ok && to != ":" {
		return nil
	}
	t.randomPort = all.has("--random", "--random-fully")
	return translating(kind, t)
}

func netmapTarget(to string) action {
	network, ok := parseAddresses(to)
	if !ok {
		return nil
	}
	t := translation{addresses: network, keepHost: true}
	return func(w *Walk) verdict {
		if w.hook == Prerouting || w.hook == Output {
			return w.bindDestination(t)
		}
		return w.bindSource(t)
	}
}

func markTarget(ofConnection bool, all options) action {
	if all.has("--left-shift-mark", "--right-shift-mark") {
		return nil
	}
	if o, found := all.find("--set-xmark", "--set-mark"); found {
		bits, mask, ok := valueAndMask(o.argument())
		if !ok {
			return nil
		}
		if o.name == "--set-mark" {
			mask |= bits
		}
		return settingMark(ofConnection, ofConnection, func(packet, connection uint32) uint32 {
			if ofConnection {
				return connection&^mask ^ bits
			}
			return packet&^mask ^ bits
		})
	}
	packetMask, connectionMask := maskOption(all, "--nfmask"), maskOption(all, "--ctmask")
	switch {
	case all.has("--save-mark"):
		return settingMark(true, true, func(packet, connection uint32) uint32 { return connection&^connectionMask ^ packet&packetMask })
	case all.has("--restore-mark"):
		return settingMark(false, true, func(packet, connection uint32) uint32 { return packet&^packetMask ^ connection&connectionMask })
	}
	return nil
}

func maskOption(all options, name string) uint32 {
	if mask, ok := numberKind.number(all.argument(name, "--mask")); ok {
		return uint32(mask)
	}
	return ^uint32(0)
}
