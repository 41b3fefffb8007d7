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

func (w *walk) wrongEntryPoint(r *routed, obstacle routing.Obstacle, f *finding) {
	owner, bound := r.route.Owner(), obstacle.Detail
	if f.code = diagnosis.IngressEntrypointMismatch; r.Exact() {
		f.evidence = []observation{r.citeEntryPoints()}
	}
	if annotation := owner.Annotations[routing.EntryPointsAnnotation]; annotation != "" {
		f.evidence = append(f.evidence, cite(owner.Source, "%s: router.entrypoints is %s", owner.Title(), annotation))
	} else if custom := r.route.Custom; custom != nil && len(custom.EntryPoints) > 0 {
		f.evidence = append(f.evidence, cite(owner.Source, "%s: entryPoints is %s", owner.Title(), bound))
	}
	usual := &routing.EntryPoint{Name: "web"}
	if r.request.TLS {
		usual.Name = "websecure"
	}
	meant := cmp.Or(r.point, r.entryPoint(r.portFor(w.url.Scheme)), usual).Name
	if obstacle.Kind == routing.EntryPointAbsent {
		f.brief = fmt.Sprintf("%s is bound to the entry point %s, which does not exist", owner.Title(), bound)
		f.summary = fmt.Sprintf("%s is bound to the entry point %s, which %s does not have.", owner.Title(), bound, r.Name())
		if obstacle.Near != "" {
			f.summary += " The nearest name is " + obstacle.Near + "."
		}
	} else {
		f.brief = fmt.Sprintf("%s is bound to %s, and the request arrives on %s", owner.Title(), bound, meant)
		f.summary = fmt.Sprintf("%s is bound to the entry point %s, but the request arrives on %s.", owner.Title(), bound, meant)
		meant = bound + "," + meant
	}
	command := w.on(owner.Ref, "annotate", "--overwrite", routing.EntryPointsAnnotation+"="+meant)
	if r.route.Custom != nil {
		command = w.set(w.exactly(owner.Ref), "/spec/entryPoints", strings.Split(meant, ","))
	}
	f.fix = []diagnosis.Fix{change(owner, command, "Bind the %s to %s.", owner.Kind, meant)}
	if r.route.Own != "" {
		f.fix[0].Text += " That shows " + r.route.Own + " to all who can reach it, so give it a middleware that asks for a password."
	}
	if point, found := find(r.EntryPoints(), func(p routing.EntryPoint) bool { return p.Name == bound }); found {
		if there, known := w.urlAt(r, point); known && !r.cameBack {
			// A binding may keep a route off a port on purpose, so the way that opens nothing comes first.
			f.fix = slices.Insert(f.fix, 0, advice(w.request(there, w.pin()), "Ask for %s, which leads to %s.", there, bound))
		}
	}
}

// urlAt is the request as it would be sent to another entry point of the same controller.
func (w *walk) urlAt(r *routed, point routing.EntryPoint) (evidence.URL, bool) {
	there := w.url
	if there.Scheme = evidence.HTTP; meantForTLS(point) {
		there.Scheme = evidence.HTTPS
	}
	declared, _ := find(r.spec.Ports(), func(p evidence.ContainerPort) bool { return p.Port == point.Port })
	if r.pods.service == nil {
		there.Port = cmp.Or(declared.HostPort, point.Port)
		return there, w.target.IsURL() && (declared.HostPort != 0 || r.spec.HostNetwork)
	}
	port, found := find(r.pods.service.Ports.Value, func(p evidence.ServicePort) bool {
		return p.Target.Number == point.Port || p.Target.Name != "" && p.Target.Name == declared.Name
	})
	if there.Port = port.Port; w.url.Port == r.pods.port.NodePort {
		there.Port = port.NodePort
	}
	return there, found
}

// crossedPorts reports whether the client used the scheme that the Service's port is for, and the Service leads to the other's entry point.
func (w *walk) crossedPorts(r *routed, f *finding) bool {
	b, meant := r.pods, r.entryPoint(r.portFor(w.url.Scheme))
	secure := w.url.Scheme == evidence.HTTPS
	if b.service == nil || r.point == nil || meant == nil || r.request.TLS != secure ||
		b.port.Port != evidence.DefaultPort(w.url.Scheme) || meantForTLS(*r.point) == secure || meantForTLS(*meant) != secure {
		return false
	}
	mismatch := w.portMismatch(b, r.point.Port, meant.Port)
	f.code, f.subjects, f.evidence, f.fix = mismatch.code, mismatch.subjects, append(mismatch.evidence, f.evidence...), mismatch.fix
	f.brief = fmt.Sprintf("port %d leads to the entry point %s, in place of %s", b.port.Port, r.point.Name, meant.Name)
	f.summary = fmt.Sprintf("%s sends its %s port, %d, to the entry point %s, which is not for %s.", b.service.Title(), w.url.Scheme, b.port.Port, r.point.Name, w.url.Scheme)
	// A load balancer that ends TLS is meant to do just that, and would have shown a real certificate.
	if secure && b.service.Type == evidence.TypeLoadBalancer && !slices.ContainsFunc(w.tries, func(a evidence.Attempt) bool { return a.Certificate != nil && a.Certificate.Placeholder }) {
		f.strength = candidate
	}
	return true
}

// wrongTLS blames the client when it has used a port that is meant for the other scheme, and the route otherwise.
func (w *walk) wrongTLS(r *routed, obstacle routing.Obstacle, f *finding) {
	owner, wantsTLS := r.route.Owner(), obstacle.Kind == routing.WantsTLS
	other, asked := w.url, evidence.HTTPS
	if wantsTLS {
		asked = evidence.HTTP
	}
	if other.Scheme = evidence.HTTP; wantsTLS {
		other.Scheme = evidence.HTTPS
	}
	if r.point != nil {
		f.evidence = []observation{r.citeEntryPoints()}
	}
	if w.crossedPorts(r, f) {
		return
	}
	if r.point != nil && meantForTLS(*r.point) == wantsTLS && w.target.IsURL() && asked == w.url.Scheme {
		f.code, f.subjects = diagnosis.ClientWrongScheme, []string{w.url.String(), owner.Subject()}
		f.brief = fmt.Sprintf("entry point %s takes %s, and the request is %s", r.point.Name, other.Scheme, w.url.Scheme)
		f.summary = fmt.Sprintf("The request uses %s on port %d, but that leads to the entry point %s, where %s takes only %s.",
			w.url.Scheme, w.url.Port, r.point.Name, owner.Title(), other.Scheme)
		f.verify = w.request(other, w.pin())
		f.fix = []diagnosis.Fix{advice(f.verify, "Use %s on this port.", other.Scheme)}
		if point := r.entryPoint(r.portFor(w.url.Scheme)); point != nil && point.Port != r.point.Port && (point.TLS || wantsTLS) {
			if there, known := w.urlAt(r, *point); known {
				f.fix = append(f.fix, advice(w.request(there, w.pin()), "Use port %d for %s.", there.Port, there.Scheme))
			}
		}
		return
	}
	f.code = diagnosis.IngressTLSMismatch
	f.brief = fmt.Sprintf("%s takes only %s", owner.Title(), other.Scheme)
	f.summary = fmt.Sprintf("%s takes only %s, and the request is %s.", owner.Title(), other.Scheme, asked)
	switch custom := r.route.Custom != nil; {
	case !wantsTLS && custom:
		f.evidence = append(f.evidence, cite(owner.Source, "%s has no tls section", owner.Title()))
		f.fix = []diagnosis.Fix{change(owner, w.set(w.exactly(owner.Ref), "/spec/tls", struct{}{}), "Make this route TLS. It then takes no plain requests.")}
	case !wantsTLS:
		f.evidence = append(f.evidence, cite(owner.Source, "%s has no router.tls annotation; a tls section only loads a certificate", owner.Title()))
		f.fix = []diagnosis.Fix{change(owner, w.on(owner.Ref, "annotate", "--overwrite", routing.TLSAnnotation+"=true"), "Make this route TLS. It then takes no plain requests.")}
	case custom:
		f.evidence = append(f.evidence, cite(owner.Source, "%s has a tls section", owner.Title()))
		f.fix = []diagnosis.Fix{change(owner, "", "To serve both, add a second %s with the same rules and no tls section.", owner.Kind)}
	default:
		f.evidence = append(f.evidence, cite(owner.Source, "%s has a router.tls annotation", owner.Title()))
		f.fix = []diagnosis.Fix{change(owner, w.on(owner.Ref, "annotate", routing.TLSAnnotation+"-"), "Let the route take plain requests too: an entry point with http.tls keeps serving it over TLS.")}
	}
	if !wantsTLS {
		if r.point != nil && !r.route.TCP() {
			f.fix = slices.Insert(f.fix, 0, w.reconfigure(r.controller, "Turn http.tls on for the entry point %s", r.point.Name))
		}
		return
	}
	if point := r.entryPoint(r.portFor(evidence.HTTPS)); point != nil {
		if there, known := w.urlAt(r, *point); known && there.Scheme == evidence.HTTPS {
			f.fix = slices.Insert(f.fix, 0, advice(w.request(there, w.pin()), "Ask for %s.", there))
		}
	}
}
