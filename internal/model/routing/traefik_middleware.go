package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// crdName follows the @ in the names of what the CRD provider reads.
const crdName = "kubernetescrd"

// TraefikName is the name under which Traefik knows an object of its own kinds.
func TraefikName(ref evidence.Ref) string {
	notAlphanumeric := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	return strings.Join(strings.FieldsFunc(ref.Namespace+"-"+ref.Name, notAlphanumeric), "-") + "@" + crdName
}

// reference is a middleware as a route, a chain or an entry point names it.
type reference struct {
	evidence.TraefikRef
	// holder is nil for an entry point. pointer is empty unless the holder is one of Traefik's own objects.
	holder  *evidence.Meta
	pointer string
}

func qualified(names []string, holder *evidence.Meta) []reference {
	var list []reference
	for _, name := range names {
		list = append(list, reference{TraefikRef: evidence.TraefikRef{Name: name}, holder: holder})
	}
	return list
}

func references(refs []evidence.TraefikRef, holder *evidence.Meta, pointer string) []reference {
	var list []reference
	for i, ref := range refs {
		list = append(list, reference{ref, holder, fmt.Sprintf("%s/%d", pointer, i)})
	}
	return list
}

// pass takes the request through a route's middlewares.
func (t Traefik) pass(route *Route, request Request, list []reference) {
	p := &passage{traefik: t, route: route, request: request}
	if t.answersChallenge(request) {
		route.Doubts = append(route.Doubts, "Traefik's own ACME resolver takes this path first, unless the entry point has allowACMEByPass")
	}
	p.through(list, nil)
	if p.request.Path != request.Path {
		route.Path = cmp.Or(p.request.Path, "/")
	}
}

func (p *passage) through(list []reference, above []*evidence.Middleware) {
	for _, ref := range list {
		if p.route.followed++; p.route.followed > maxReferences {
			p.route.Opaque = append(p.route.Opaque[:0:0], "it has too many middlewares to follow")
			return
		}
		p.route.Middlewares = append(p.route.Middlewares, ref.Name)
		switch middleware := p.traefik.resolve(p.route, ref); {
		case middleware == nil:
		case slices.Contains(above, middleware):
			p.reject(middleware, "it is part of its own chain")
		case slices.Equal(middleware.Types, []string{"chain"}):
			p.through(references(middleware.Chain, &middleware.Meta, "/spec/chain/middlewares"), append(above, middleware))
		default:
			p.apply(middleware)
		}
	}
}

// resolve finds a middleware, or notes on the route why it cannot.
func (t Traefik) resolve(route *Route, ref reference) *evidence.Middleware {
	facts, scope := t.facts(), evidence.Listing{Kind: evidence.KindMiddleware}
	bare, provider, _ := strings.Cut(ref.Name, "@")
	missing := Obstacle{Kind: MiddlewareMissing, Detail: ref.Name, Holder: ref.holder, Pointer: ref.pointer, OnEntryPoint: ref.holder == nil}
	wanted, byObject := ref.Name, ref.pointer != ""
	// Chains were not held to their namespace at first.
	confined := byObject && (ref.holder.Kind != evidence.KindMiddleware || t.since(3, 7))
	switch {
	case provider != "" && ref.holder != nil && !t.crossesProviders(ref.holder):
		missing.Why, missing.Early = "the namespace "+ref.holder.Namespace+" is not among crossProviderNamespaces", true
		route.stop(&missing)
		return nil
	case provider != "" && provider != crdName:
		if provider == "file" && t.Setting("providers.file") == evidence.No {
			missing.Why = "the file provider is off"
			route.stop(&missing)
			return nil
		}
		route.Opaque = append(route.Opaque, "the middleware "+ref.Name+" is not read")
		return nil
	case byObject && provider == "":
		object := evidence.Ref{Namespace: cmp.Or(ref.Namespace, ref.holder.Namespace), Name: bare}
		wanted, missing.Detail, scope.Namespace = TraefikName(object), object.Path(), object.Namespace
		if confined && object.Namespace != ref.holder.Namespace && !t.mayCross(route, missing) {
			return nil
		}
	case confined:
		refusal := missing
		if refusal.Why = "a name with @" + crdName + " needs allowCrossNamespace, which is off"; !t.mayCross(route, refusal) {
			return nil
		}
	}
	all := facts.Middlewares.All()
	at := slices.IndexFunc(all, func(m *evidence.Middleware) bool { return TraefikName(m.Ref) == wanted })
	if at >= 0 && t.Reads(&all[at].TraefikMeta) == nil {
		if !all[at].Whole() {
			route.Unseen = append(route.Unseen, evidence.Just(all[at].Ref))
		}
		return all[at]
	}
	if at < 0 && !facts.Listed(evidence.Listing{Kind: scope.Kind}) {
		route.Unseen = append(route.Unseen, evidence.Listing{Kind: scope.Kind})
	}
	switch near := nearMiddleware(all, bare, wanted); {
	case t.Setting(CRDProvider) == evidence.No && (provider != "" || byObject):
		missing.Why = CRDProviderOff
	case at >= 0:
		missing.Why, missing.Meant = unreadBecause(*t.Reads(&all[at].TraefikMeta)), &all[at].Meta
	case near != nil:
		missing.Meant, missing.Near, missing.Unsure = &near.Meta, TraefikName(near.Ref), !facts.Listed(scope) && (provider != "" || byObject)
	case !facts.Listed(scope) && (provider != "" || byObject):
		route.Opaque = append(route.Opaque, "the middleware "+missing.Detail+" was not seen")
		return nil
	}
	route.stop(&missing)
	return nil
}

// crossesProviders reports whether an object may refer to NAME@PROVIDER.
func (t Traefik) crossesProviders(holder *evidence.Meta) bool {
	allowed, limited := t.Settings[ProviderOf(holder.Kind)+".crossprovidernamespaces"]
	return !limited || slices.Contains(splitList(allowed), holder.Namespace)
}

func nearMiddleware(all []*evidence.Middleware, bare, wanted string) *evidence.Middleware {
	var names []string
	for _, m := range all {
		names = append(names, strings.TrimSuffix(TraefikName(m.Ref), "@"+crdName))
	}
	at := slices.IndexFunc(all, func(m *evidence.Middleware) bool { return m.Name == bare })
	if at < 0 {
		at = slices.Index(names, Nearest(strings.TrimSuffix(wanted, "@"+crdName), names))
	}
	if at < 0 {
		return nil
	}
	return all[at]
}
