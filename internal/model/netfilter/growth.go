package netfilter

import "strings"

// GrownSince returns, by Rule.Key, how many packets each counter has gained. It is never nil.
// A rule that the earlier dump lacks, or shows without a counter, is left out.
func (d *Dump) GrownSince(earlier *Dump) map[string]uint64 {
	grown := map[string]uint64{}
	before := map[[2]string]*table{}
	for _, t := range earlier.contents().tables {
		before[[2]string{t.family, t.name}] = t
	}
	for _, t := range d.contents().tables {
		old := before[[2]string{t.family, t.name}]
		if old == nil {
			continue
		}
		for name, c := range t.chains {
			if old.chains[name] != nil && c.hasCounted() {
				addGrowth(grown, old.chains[name].counters(), c.counters())
			}
		}
	}
	return grown
}

func addGrowth(grown, before, after map[string]uint64) {
	for key, now := range after {
		switch then, counted := before[key]; {
		case !counted || now == then || now == 0:
		case now > then:
			grown[key] = now - then
		default: // The rule was written again, which resets its counter.
			grown[key] = now
		}
	}
}

// hasCounted is a quick way to pass over the many chains that no packet has entered.
func (c *chain) hasCounted() bool {
	for _, e := range c.entries {
		if !strings.HasPrefix(e.text, "[0:") && (c.table.tool != Nft || strings.Contains(e.text, "counter packets ")) {
			return true
		}
	}
	return c.policy.Packets > 0
}

// counters adds up rules that have the same text.
func (c *chain) counters() map[string]uint64 {
	counts := map[string]uint64{}
	for i := range c.entries {
		if r := c.locate(i); r.Counted {
			counts[r.Key()] += r.Packets
		}
	}
	if c.policy.Counted {
		counts[c.policy.Key()] = c.policy.Packets
	}
	return counts
}
