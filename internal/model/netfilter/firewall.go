package netfilter

import (
	"cmp"
	"slices"
)

// The priorities of the kernel's own work at the hooks.
const (
	priorityTracker        = -200
	priorityDestinationNAT = -100
	prioritySourceNAT      = 100
)

// Firewall is all of a host's rules for one address family.
type Firewall struct {
	dumps            map[Tool]*Dump
	family           string
	iptables, legacy Tool
	stages           map[Hook][]stage
	// natChains are run by the NAT stage at its own priority. Theirs only orders them among themselves.
	natChains map[Hook][]stage
	// linkChains is those of the bridge, netdev and arp families, and of the ingress hook, that could stop a packet.
	linkChains []*chain
}

// stage is one thing that the kernel calls at a hook: a chain, or else a function of its own.
type stage struct {
	priority int
	chain    *chain
	name     string
	run      func(*Walk) Outcome
}

func (s stage) String() string {
	if s.chain != nil {
		return s.chain.String()
	}
	return s.name
}

// Combine puts the chains of a host's dumps into the kernel's order.
func Combine(dumps map[Tool]*Dump, ipv6 bool) *Firewall {
	f := &Firewall{dumps: dumps, family: "ip", iptables: IPTablesNft, legacy: IPTablesLegacy, stages: map[Hook][]stage{}, natChains: map[Hook][]stage{}}
	if ipv6 {
		f.family, f.iptables, f.legacy = "ip6", IP6TablesNft, IP6TablesLegacy
	}
	for _, tool := range []Tool{f.iptables, f.legacy, Nft} {
		for _, t := range dumps[tool].contents().tables {
			for _, c := range t.hooked {
				f.add(c)
			}
		}
	}
	f.addKernelStages()
	for _, byHook := range []map[Hook][]stage{f.stages, f.natChains} {
		for _, stages := range byHook {
			slices.SortStableFunc(stages, func(a, b stage) int { return cmp.Compare(a.priority, b.priority) })
		}
	}
	return f
}

func (f *Firewall) add(c *chain) {
	t := c.table
	switch {
	case t.dormant, len(c.entries) == 0 && !c.drops && !c.cut:
	case t.family == "bridge", t.family == "netdev", t.family == "arp" && f.family == "ip", t.family == "inet" && c.hook == ingress:
		if c.couldStop(map[*chain]bool{}) {
			f.linkChains = append(f.linkChains, c)
		}
	case t.tool == Nft && t.family != f.family && t.family != "inet", f.shownByIPTables(c):
	case c.kind == natChain:
		f.natChains[c.hook] = append(f.natChains[c.hook], stage{priority: c.priority, chain: c})
	default:
		f.stages[c.hook] = append(f.stages[c.hook], stage{priority: c.priority, chain: c})
	}
}

// shownByIPTables reports whether a chain of nft's listing is a lossy copy of one in the iptables dump.
func (f *Firewall) shownByIPTables(c *chain) bool {
	if !c.table.translated || builtinHooks[c.name] == "" {
		return false
	}
	original := f.dumps[f.iptables].contents().table(c.table.name)
	return original != nil && original.chains[c.name] != nil
}

func (f *Firewall) addKernelStages() {
	at := func(hook Hook, priority int, name string, run func(*Walk) Outcome) {
		f.stages[hook] = append(f.stages[hook], stage{priority: priority, name: name, run: run})
	}
	for _, hook := range []Hook{Prerouting, Output} {
		at(hook, priorityTracker, "connection tracking", (*Walk).track)
		at(hook, priorityDestinationNAT, "destination NAT", (*Walk).translateDestination)
	}
	for _, hook := range []Hook{Input, Postrouting} {
		at(hook, prioritySourceNAT, "source NAT", (*Walk).translateSource)
	}
	if len(f.dumps[IPVS].contents().services) > 0 {
		at(Input, prioritySourceNAT-1, "IPVS", (*Walk).balance)
		at(Output, priorityDestinationNAT+2, "IPVS", (*Walk).balance)
		at(Forward, prioritySourceNAT, "IPVS", (*Walk).balance)
	}
}

// Unseen names the tools that may have rules which the dumps do not show in full.
//
// iptables-nft warns of legacy tables on its standard error. heardWarnings says that the dump would include that.
func (f *Firewall) Unseen(heardWarnings bool) []Tool {
	whole := func(tool Tool) bool { return f.dumps[tool] != nil && !f.dumps[tool].contents().partial }
	isTranslated := func(t *table) bool { return t.translated && t.family == f.family }
	var unseen []Tool
	if !whole(f.iptables) && (!whole(Nft) || slices.ContainsFunc(f.dumps[Nft].contents().tables, isTranslated)) {
		unseen = append(unseen, f.iptables)
	}
	noLegacy := heardWarnings && whole(f.iptables) && !f.dumps[f.iptables].contents().warnsOfLegacy
	if !whole(f.legacy) && !noLegacy {
		unseen = append(unseen, f.legacy)
	}
	if !whole(Nft) {
		unseen = append(unseen, Nft)
	}
	return unseen
}
