package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
)

// pathRule is a rule of any kind, as far as it bears on the path that its pods get.
type pathRule struct {
	owner *evidence.Meta
	// prefix has no slash at its end, and strip would take it off the path.
	prefix string
	strip  diagnosis.Fix
	cited  observation
	// intent shows that someone meant the prefix to be taken off, and may be empty.
	intent []observation
}

func (w *walk) pathRuleOf(r *routed) pathRule {
	rule := pathRule{owner: r.route.Owner(), prefix: strings.TrimSuffix(r.route.Rule.Path, "/"), cited: r.citeRule()}
	if rule.strip = w.stripPrefix(r, rule.prefix); r.traefik == nil || r.route.Path != "" {
		return rule
	}
	const foreignRewrite = "nginx.ingress.kubernetes.io/rewrite-target"
	if rule.owner.Annotations[foreignRewrite] == "/" {
		rule.intent = append(rule.intent, cite(rule.owner.Source, "%s has the annotation %s, which %s does not read", rule.owner.Title(), foreignRewrite, r.Name()))
	}
	for _, m := range w.facts.Middlewares.In(rule.owner.Namespace) {
		if !slices.Equal(m.Types, []string{"stripPrefix"}) {
			continue
		}
		onRoute := slices.Contains(r.route.Middlewares, m.Name) || slices.Contains(r.route.Middlewares, routing.TraefikName(m.Ref))
		switch {
		case onRoute && len(m.Values) == 1:
			rule.intent = append(rule.intent, cite(m.Source, "%s strips %s, which the path does not start with", m.Title(), m.Values[0]))
			rule.strip = w.edit(&m.Meta, "Add %s to the prefixes of %s.", rule.prefix, m.Title())
		case (slices.Contains(m.Values, rule.prefix) || slices.Contains(m.Values, rule.prefix+"/")) && !w.isReferred(m):
			rule.intent = append(rule.intent, cite(m.Source, "%s strips %s, and no route that was seen uses it", m.Title(), rule.prefix))
		}
	}
	return rule
}

// isReferred reports whether a route or a chain may name a Middleware.
func (w *walk) isReferred(m *evidence.Middleware) bool {
	names := func(ref evidence.TraefikRef) bool {
		return ref.Name == m.Name || ref.Name == routing.TraefikName(m.Ref)
	}
	for _, route := range w.facts.TraefikRoutes.All() {
		for _, rule := range route.Rules {
			if slices.ContainsFunc(rule.Middlewares, names) {
				return true
			}
		}
	}
	return slices.ContainsFunc(w.facts.Middlewares.All(), func(chain *evidence.Middleware) bool { return slices.ContainsFunc(chain.Chain, names) }) ||
		slices.ContainsFunc(w.facts.Ingresses.All(), func(i *evidence.Ingress) bool {
			return strings.Contains(i.Annotations[routing.MiddlewaresAnnotation], routing.TraefikName(m.Ref))
		})
}

func isNotFound(a evidence.Attempt) bool { return a.Reply.Status == 404 }

// isSuccess leaves redirects out: one may be the same for every path, as one to a login page is.
func isSuccess(a evidence.Attempt) bool { return a.Reply.Status/100 == 2 }

// judgePath finds pods that do not know the path that they get, and serve the one that they would get with or without a rewrite.
func (w *walk) judgePath(r *routed, b *backend, rule pathRule) {
	given, other := cmp.Or(b.path, w.url.Path), w.url.Path
	if rest, has := strings.CutPrefix(given, rule.prefix); has && rule.prefix != "" && given == w.url.Path && (rest == "" || rest[0] == '/') {
		other = cmp.Or(rest, "/")
	}
	m, found := find(b.inRotation(), func(m *member) bool { return m.ref.Name != "" && m.port != 0 })
	if other == given || !found || b.scheme == "" || len(r.route.Opaque) > 0 || !slices.ContainsFunc(w.tries, isNotFound) || len(m.tries) > 0 && !every(m.tries, isNotFound) {
		return
	}
	f := finding{
		code: diagnosis.IngressPathNotRewritten, strength: suggested, predicts: effectsOf(where(w.tries, isNotFound)),
		subjects: []string{rule.owner.Subject(), b.service.Subject()},
		evidence: append([]observation{rule.cited}, rule.intent...),
		fix:      []diagnosis.Fix{w.edit(rule.owner, "Take the rewrite off this rule.")},
	}
	aim := b.forward(w, m)
	aim.Path = other
	switch tries := w.triesInto(b, m, aim); {
	case len(tries) == 0:
		probe := evidence.Probe{Aim: aim, Tries: 1}
		w.ask(probe)
		f.checks = []diagnosis.Check{w.check(probe, fmt.Sprintf("shows whether the pods serve %s, where they get %s", other, given))}
		if w.followUps = append(w.followUps, f.checks...); len(rule.intent) == 0 {
			return
		}
		f.brief = fmt.Sprintf("%s does not strip %s", rule.owner.Title(), rule.prefix)
		f.summary = fmt.Sprintf("The pods of %s get %s and not %s, because nothing strips %s.", b.service.Title(), given, other, rule.prefix)
	case every(tries, isSuccess):
		f.strength = seenIf(len(m.tries) > 0 && other != "/") // most servers have a page at /, whatever else they serve
		f.brief = fmt.Sprintf("%s gives the pods %s, and they serve %s", rule.owner.Title(), given, other)
		f.summary = fmt.Sprintf("The pods of %s get %s, which they do not serve. They serve %s.", b.service.Title(), given, other)
		f.evidence = append(f.evidence, cite(tries[0].Source, "for %s, %s", other, w.citeAll(tries).text))
	default:
		return
	}
	if len(m.tries) > 0 {
		f.evidence = append(f.evidence, cite(m.tries[0].Source, "for %s, %s", given, w.citeAll(m.tries).text))
	}
	if given == w.url.Path {
		f.fix = []diagnosis.Fix{rule.strip, w.inPod(m, "Have the application serve under %s.", rule.prefix)}
	}
	w.add(r.step, f)
}

func (w *walk) stripPrefix(r *routed, prefix string) diagnosis.Fix {
	owner := r.route.Owner()
	if r.traefik == nil || r.traefik.Setting(routing.CRDProvider) != evidence.Yes {
		return w.edit(owner, "Have the controller strip %s from the path.", prefix)
	}
	ref := evidence.Ref{Kind: evidence.KindMiddleware, Namespace: owner.Namespace, Name: owner.Name + "-strip-prefix"}
	command := w.create(fmt.Sprintf(`{"apiVersion":"%s/v1alpha1","kind":"Middleware","metadata":{"name":%q,"namespace":%q},"spec":{"stripPrefix":{"prefixes":[%q]}}}`,
		r.traefik.Group(), ref.Name, ref.Namespace, prefix)) + " && "
	if custom := r.route.Custom; custom != nil {
		all := append(slices.Clone(custom.Rules[r.route.Index].Middlewares), evidence.TraefikRef{Name: ref.Name})
		command += w.set(w.exactly(owner.Ref), fmt.Sprintf("/spec/routes/%d/middlewares", r.route.Index), all)
	} else {
		all := strings.TrimPrefix(owner.Annotations[routing.MiddlewaresAnnotation]+","+routing.TraefikName(ref), ",")
		command += w.on(owner.Ref, "annotate", "--overwrite", routing.MiddlewaresAnnotation+"="+all)
	}
	return change(owner, command, "Strip %s from the path with a Middleware.", prefix)
}
