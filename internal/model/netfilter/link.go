package netfilter

import "slices"

// The hooks of a device, below IP.
const (
	ingress Hook = "ingress"
	egress  Hook = "egress"
)

// Entering stands for the chains below IP that see a frame come in on a device. They are not walked:
// one that could stop it is an assumption.
func (w *Walk) Entering(device string) Outcome {
	return w.crossLink(device, ingress, Prerouting, Input)
}

// Leaving is Entering for a frame that goes out.
func (w *Walk) Leaving(device string) Outcome {
	return w.crossLink(device, egress, Output, Postrouting)
}

// Crossing is for a frame that goes from one port of a bridge to another.
func (w *Walk) Crossing(bridge string) Outcome { return w.crossLink(bridge, Forward) }

func (w *Walk) crossLink(device string, hooks ...Hook) Outcome {
	for _, c := range w.firewall.linkChains {
		if slices.Contains(hooks, c.hook) && w.watches(c, device) &&
			w.chooser.Suppose(c.String()+" lets the packet pass", c.String()+" stops the packet") == 1 {
			return Outcome{Ending: Undecided, Why: "chains below IP, such as " + c.String() + ", are not modelled"}
		}
	}
	return accepted
}

func (w *Walk) watches(c *chain, device string) bool {
	switch c.table.family {
	case "bridge":
		return w.machine.IsBridge(device)
	case "arp":
		return device != "lo"
	}
	devices := append(w.machine.Ports(device), device)
	return len(c.devices) == 0 || slices.ContainsFunc(c.devices, func(name string) bool {
		wanted, _ := nameKind.parse(name)
		return slices.ContainsFunc(devices, func(d string) bool { return w.fits(&value{name: d}, &wanted) == yes })
	})
}

// linkWords are in every rule that can keep a frame from where it was going.
var linkWords = []string{"drop", "reject", "queue", "fwd", "dnat", "snat", "redirect", "set", "vmap", "xt", "XT", "#"}

// couldStop reports whether a chain, or one that it leads to, might do more than let a frame pass.
func (c *chain) couldStop(seen map[*chain]bool) bool {
	if c == nil || c.drops || c.cut || len(seen) > 1000 {
		return true
	}
	if seen[c] {
		return false
	}
	seen[c] = true
	for i := range c.entries {
		words := nftWords(c.locate(i).Text)
		for at, word := range words {
			leads := at > 0 && (words[at-1] == "jump" || words[at-1] == "goto")
			if leads && c.table.chains[word].couldStop(seen) || slices.Contains(linkWords, word) {
				return true
			}
		}
	}
	return false
}
