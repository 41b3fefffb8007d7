package trace

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/proxyenv"
	"github.com/lasthop/lasthop/internal/shell"
)

// proxying is a proxy that the client's environment puts in the request's way. It is nil if there is none.
type proxying struct {
	step     *step
	variable string
	// proxied are the tries through it, and direct those around it.
	proxied, direct []evidence.Attempt
}

func (w *walk) chooseProxy() *proxying {
	if len(w.client.Addresses) == 0 && w.sender == nil {
		w.ask(evidence.Surroundings{})
	}
	proxy := &proxying{
		variable: proxyenv.Choose(w.client.ProxyVariables, w.url),
		proxied:  w.clientAttempts(evidence.ViaProxy, func(a evidence.Attempt) bool { return a.Port == w.url.Port }),
	}
	if proxy.variable == "" && len(proxy.proxied) == 0 {
		return nil
	}
	if len(proxy.proxied) == 0 {
		w.need(evidence.Probe{Aim: w.aim(evidence.ViaProxy), From: w.vantage(), Tries: firstTries})
	}
	proxy.step = w.step("client", "proxy")
	proxy.step.unknown("%s; no request through it was seen", proxy.describe(w))
	return proxy
}

func (p *proxying) describe(w *walk) string {
	if p.variable == "" {
		return "the environment sends the request to a proxy"
	}
	return fmt.Sprintf("%s sends the request to the proxy %s", p.variable, w.client.ProxyVariables[p.variable].Value)
}

// choose returns the tries that are to be explained. If the request fails both ways, the direct ones say more.
func (p *proxying) choose(w *walk, direct []evidence.Attempt) []evidence.Attempt {
	if p == nil || len(p.proxied) == 0 {
		return direct
	}
	p.direct = direct
	p.step.ok("%s", p.describe(w))
	if effectsOf(p.proxied) != served && p.passesOn() {
		return direct
	}
	return p.proxied
}

// passesOn reports whether each failure through the proxy is one that the request also meets without it.
func (p *proxying) passesOn() bool {
	return every(p.proxied, func(proxied evidence.Attempt) bool {
		return effectOf(proxied) == served || slices.ContainsFunc(p.direct, func(direct evidence.Attempt) bool { return isReached(direct) && alike(proxied, direct) })
	})
}

// needsDirect reports whether the request is worth sending around the proxy: not while it may still work through it.
func (p *proxying) needsDirect() bool { return p == nil || effectsOf(p.proxied)&^served != 0 }

// curlUsesProxy warns of the one case in which curl takes a proxy and most other clients do not.
func (w *walk) curlUsesProxy(at *step) {
	variables, elsewhere := w.client.ProxyVariables, w.url
	elsewhere.Host = anyHost
	name := proxyenv.Choose(variables, elsewhere)
	address, _ := netip.ParseAddr(w.url.Host)
	exempt := strings.Contains(variables["no_proxy"].Value+variables["NO_PROXY"].Value, w.url.Host)
	if name == "" || name == "HTTP_PROXY" || exempt || w.url.Host != "localhost" && !address.IsLoopback() {
		return
	}
	w.add(at, finding{
		code: diagnosis.ClientProxyIntercepts, strength: suggested, subjects: []string{"variable/" + name},
		summary:  fmt.Sprintf("%s is set, and curl sends even %s to that proxy. This trace went direct, as browsers do.", name, w.url.Host),
		evidence: []observation{cite(variables[name].Source, "%s=%s", name, variables[name].Value)},
		fix:      []diagnosis.Fix{w.exemptFromProxy()},
	})
}

func (w *walk) exemptFromProxy() diagnosis.Fix {
	if w.sender != nil && w.sender.pod != nil {
		return change(w.source(w.sender.pod), "", "Add %s to no_proxy and NO_PROXY in the pod's environment, and .svc and .cluster.local with it.", w.url.Host)
	}
	return advice(fmt.Sprintf(`export no_proxy="${no_proxy:-$NO_PROXY},"%s; export NO_PROXY="$no_proxy"`, shell.Quote(w.url.Host)), "Exempt %s from the proxy.", w.url.Host)
}

func (w *walk) judgeProxy(proxy *proxying) {
	if proxy == nil || len(proxy.proxied) == 0 || effectsOf(proxy.proxied) == served {
		return
	}
	w.ceiling = seen
	f := finding{
		code: diagnosis.ClientProxyIntercepts, strength: candidate, predicts: effectsOf(proxy.proxied) &^ served,
		brief:    proxy.describe(w) + ", and it fails there",
		summary:  fmt.Sprintf("The request fails at a proxy: %s, which does not get it to %s.", proxy.describe(w), w.url.Host),
		subjects: []string{"proxy"},
		fix:      []diagnosis.Fix{w.exemptFromProxy()},
		checks: []diagnosis.Check{{
			Where: onClient, Command: strings.Replace(w.curl("-vsS", w.url, w.pin()), "curl", "curl --noproxy '*'", 1), Why: "sends the request around the proxy",
		}},
	}
	if proxy.variable != "" {
		variable := w.client.ProxyVariables[proxy.variable]
		f.subjects, f.evidence = []string{"variable/" + proxy.variable}, []observation{cite(variable.Source, "%s=%s", proxy.variable, variable.Value)}
	}
	switch {
	case proxy.passesOn():
		return
	case every(proxy.direct, func(a evidence.Attempt) bool { return a.Outcome == evidence.Answered }):
		f.strength = seen
		f.evidence = append(f.evidence, cite(proxy.direct[0].Source, "%s without the proxy", results(proxy.direct, len(proxy.direct))))
	case f.predicts == proxyFailed:
		f.strength = seen
		f.evidence = append(f.evidence, cite(proxy.proxied[0].Source, "%s", proxy.proxied[0].Detail))
	}
	w.add(proxy.step, f)
}
