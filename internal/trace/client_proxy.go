package trace

import (
	"fmt"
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
	if len(w.client.Addresses) == 0 {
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
		w.ask(evidence.Probe{Aim: w.aim(evidence.ViaProxy), Tries: firstTries})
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
	proxyReplies := effectsOf(p.proxied)&proxyFailed == 0
	if proxyReplies && effectsOf(p.proxied) != served && effectsOf(direct)&anyReply != 0 {
		return direct
	}
	return p.proxied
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
		fix: []diagnosis.Fix{advice(fmt.Sprintf(`export no_proxy="${no_proxy:-$NO_PROXY},"%s; export NO_PROXY="$no_proxy"`, shell.Quote(w.url.Host)),
			"Exempt %s from the proxy.", w.url.Host)},
		checks: []diagnosis.Check{{
			Where: onClient, Command: strings.Replace(w.curl("-vsS", w.url, w.pin()), "curl", "curl --noproxy '*'", 1), Why: "sends the request around the proxy",
		}},
	}
	if proxy.variable != "" {
		variable := w.client.ProxyVariables[proxy.variable]
		f.subjects, f.evidence = []string{"variable/" + proxy.variable}, []observation{cite(variable.Source, "%s=%s", proxy.variable, variable.Value)}
	}
	switch {
	case every(proxy.direct, ending(served)):
		f.strength = seen
		f.evidence = append(f.evidence, cite(proxy.direct[0].Source, "%s without the proxy", results(proxy.direct, len(proxy.direct))))
	case f.predicts == proxyFailed:
		f.strength = seen
		f.evidence = append(f.evidence, cite(proxy.proxied[0].Source, "%s", proxy.proxied[0].Detail))
	case effectsOf(proxy.direct)&f.predicts != 0: // the proxy only passes the failure on
		return
	}
	w.add(proxy.step, f)
}
