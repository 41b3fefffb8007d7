package trace

import (
	"fmt"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/journey"
	"github.com/lasthop/lasthop/internal/shell"
)

const checksumFeature = "tx-checksum-ip-generic"

// checksumOffload finds wrapped packets that arrive with a bad checksum. Pings, which are not offloaded, still cross then.
func (c *carriage) checksumOffload(crossing journey.Crossing, lost loss, watched bool, pings []evidence.Attempt) (finding, bool) {
	from, to, device := crossing.From, crossing.To, crossing.Link.Name
	if watched {
		from, to = lost.from, lost.to
	}
	features := c.facts.Stack(from).Features[device]
	if crossing.Outer.Protocol != evidence.UDP || features.Settings[checksumFeature] == "off" {
		return finding{}, false
	}
	growth, during := c.growth(to)
	corrupt := growth.Totals["Udp.InCsumErrors"]
	f := finding{
		code: diagnosis.OverlayChecksumOffload, predicts: c.lost, subjects: []string{nodeSubject(from)}, evidence: lost.evidence,
		brief:   fmt.Sprintf("%s sends the overlay's packets with a bad checksum", from),
		summary: fmt.Sprintf("Checksum offload on %s of %s corrupts the overlay's packets, and %s throws them away.", device, from, to),
		fix:     []diagnosis.Fix{onNodeFix(from, shell.Join("sudo", "ethtool", "-K", device, checksumFeature, "off"), "and on every other node, turn the offload off. A udev rule or a unit keeps it off when the device is made anew.")},
	}
	switch {
	case corrupt > 0:
		f.strength = seenIf(during && watched)
		f.evidence = append(f.evidence, cite(counterSource(to), "%s counted %s with a bad checksum meanwhile", to, count(int(corrupt), "UDP packet")))
	case watched && every(pings, isReached) && features.Settings[checksumFeature] == "on":
		// A filter that looks inside VXLAN would do the same, so the counter alone can tell.
		f.strength, f.brief = candidate, ""
		f.checks = []diagnosis.Check{onNode(to, fmt.Sprintf("sudo tcpdump -nvvi any -c 10 udp port %d", crossing.Outer.ToPort), "shows whether the packets arrive, and with a bad checksum, if you repeat the request meanwhile")}
	default:
		return finding{}, false
	}
	if features.Settings[checksumFeature] == "on" {
		f.evidence = append(f.evidence, cite(features.Source, "%s is on for %s", checksumFeature, device))
	}
	if len(pings) > 0 {
		f.evidence = append(f.evidence, citePing(pings))
	}
	return f, true
}
