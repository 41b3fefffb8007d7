package trace

import (
	"fmt"
	"net/netip"

	"github.com/lasthop/lasthop/internal/evidence"
)

// pings returns what came of a ping from the first node, and asks for it if the nodes can be entered.
func (c *carriage) pings(to netip.Addr, size int) []evidence.Attempt {
	node := c.start.Name
	tries := latest(where(c.facts.Attempts, func(a evidence.Attempt) bool {
		return a.Way == evidence.Echo && a.From == node && a.Address == to && (a.Size == size || size == smallPing && a.Size <= size)
	}))
	if len(tries) == 0 && c.target.NodeAccess && to.IsValid() {
		c.ask(evidence.Ping{From: evidence.OnNode(node), To: to, Size: size})
	}
	return tries
}

// smallPing is the size of ping's own packets.
const smallPing = 84

func citePing(tries []evidence.Attempt) observation {
	ping, outcome := tries[0], "gets no reply"
	if ping.Outcome.Reached() {
		outcome = "is answered"
	}
	size := ""
	if ping.Size > smallPing {
		size = fmt.Sprintf(" of %d bytes", ping.Size)
	}
	return cite(ping.Source, "a ping%s from %s to %s %s", size, ping.From, ping.Address, outcome)
}
