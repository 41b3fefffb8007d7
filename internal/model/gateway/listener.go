package gateway

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
)

// TraefikProvider is the section of Traefik's settings that makes it serve Gateways.
const TraefikProvider = "providers.kubernetesgateway"

// The protocols of a listener.
const (
	HTTP  = "HTTP"
	HTTPS = "HTTPS"
	TLS   = "TLS"
)

// Listener is a listener of a Gateway.
type Listener struct {
	evidence.GatewayListener
	Gateway *evidence.Gateway
	Index   int
}

// Listeners returns those of all the Gateways.
func Listeners(gateways ...*evidence.Gateway) []Listener {
	var all []Listener
	for _, gateway := range gateways {
		for i, listener := range gateway.Listeners {
			all = append(all, Listener{GatewayListener: listener, Gateway: gateway, Index: i})
		}
	}
	return all
}

// Speaks reports whether the listener takes HTTP requests of this sort.
func (l Listener) Speaks(secure bool) bool {
	return l.Protocol == HTTP && !secure || l.Protocol == HTTPS && secure
}

func (l Listener) onPortOf(request Request) bool { return request.Port == 0 || l.Port == request.Port }

// Takes reports whether the request's port, protocol and host are the listener's.
func (l Listener) Takes(request Request) bool {
	return l.onPortOf(request) && l.Speaks(request.TLS) && Covers(l.Hostname, request.Host)
}

// Class returns a Gateway's class, or nil if that was not seen.
func (m Model) Class(gateway *evidence.Gateway) *evidence.GatewayClass {
	return m.Facts.GatewayClasses.Get(ClassRef(gateway))
}

// ClassRef names a Gateway's class.
func ClassRef(gateway *evidence.Gateway) evidence.Ref {
	return evidence.Ref{Kind: evidence.KindGatewayClass, Name: gateway.Class}
}

// OfTraefik reports whether a Gateway is Traefik's. Where its class was not seen, the name must tell.
func (m Model) OfTraefik(gateway *evidence.Gateway) bool {
	if class := m.Class(gateway); class != nil && class.Controller != "" {
		return class.Controller == TraefikController
	}
	return strings.Contains(gateway.Class, "traefik")
}

// Unserved says why no controller serves a Gateway, or is nil.
func (m Model) Unserved(gateway *evidence.Gateway) *Obstacle {
	class := m.Class(gateway)
	switch {
	case class == nil && gateway.Class != "" && m.Facts.Listed(evidence.Just(ClassRef(gateway))):
		return &Obstacle{Kind: ClassAbsent}
	case m.Traefik != nil && m.Traefik.Exact() && m.OfTraefik(gateway):
		// Its settings tell more than the status, which it may have no right to write.
		return m.unwatched(&gateway.Meta, class)
	case class == nil || class.Status.Says(Accepted, evidence.Yes) != nil:
		return nil
	}
	if condition := cmp.Or(class.Status.Says(Accepted, evidence.No), class.Status.Says(Accepted, evidence.Unknown)); condition != nil {
		return &Obstacle{Kind: ClassUnaccepted, Condition: condition, Unsure: gateway.Status.Says(Programmed, evidence.Yes) != nil}
	}
	return nil
}

// unwatched says why Traefik does not read an object. class may be nil.
func (m Model) unwatched(object *evidence.Meta, class *evidence.GatewayClass) *Obstacle {
	if m.Traefik == nil {
		return nil
	}
	if m.Traefik.Setting(TraefikProvider) == evidence.No {
		return &Obstacle{Kind: ProviderOff}
	}
	namespaces := strings.FieldsFunc(m.Traefik.Settings[TraefikProvider+".namespaces"], func(r rune) bool { return r == ',' || r == ' ' })
	if len(namespaces) > 0 && !slices.Contains(namespaces, object.Namespace) {
		return &Obstacle{Kind: Unwatched, Object: object.Ref, Detail: "namespaces"}
	}
	selector, err := labels.Parse(m.Traefik.Settings[TraefikProvider+".labelselector"])
	if err == nil && class != nil && class.AllLabels && !selector.Matches(labels.Set(class.Labels)) {
		return &Obstacle{Kind: Unwatched, Object: class.Ref, Detail: "labelSelector"}
	}
	return nil
}

// Defect says why a listener takes no request, or is nil.
func (m Model) Defect(l Listener) *Obstacle {
	complaint := cmp.Or(l.Status.Says(Accepted, evidence.No), l.Status.Says(Conflicted, evidence.Yes), m.unresolved(l))
	defect := cmp.Or(m.noEntryPoint(l), m.conflict(l), m.misconfigured(l), m.badCertificate(l))
	switch {
	case defect != nil && complaint != nil:
		defect.Condition, defect.Unsure = complaint, false
		return defect
	case defect != nil && (!defect.Unsure || l.Status.Says(Programmed, evidence.Yes) == nil):
		return defect
	case complaint == nil && m.Traefik == nil:
		// Some controllers say this of a listener that works, as long as the Gateway has no address.
		if complaint = cmp.Or(l.Gateway.Status.Says(Accepted, evidence.No), l.Status.Says(Programmed, evidence.No)); complaint == nil || complaint.Reason == "ListenersNotValid" || complaint.Reason == "Pending" {
			return nil
		}
		return &Obstacle{Kind: ListenerInvalid, Condition: complaint, Unsure: true}
	case complaint == nil:
		return nil
	case complaint.Reason == "InvalidCertificateRef" && l.TLS != nil && len(l.TLS.Certificates) == 1:
		return &Obstacle{Kind: SecretUnusable, Object: l.TLS.Certificates[0].Ref, Condition: complaint}
	default:
		return &Obstacle{Kind: ListenerInvalid, Condition: complaint}
	}
}

// By the specification, a kind that does not exist leaves the listener open to the others.
func (m Model) unresolved(l Listener) *evidence.GatewayCondition {
	if condition := l.Status.Says(ResolvedRefs, evidence.No); condition != nil && (m.Traefik != nil || condition.Reason != "InvalidRouteKinds") {
		return condition
	}
	return nil
}

// Traefik opens no port for a listener: it looks for an entry point with that very number.
func (m Model) noEntryPoint(l Listener) *Obstacle {
	if m.Traefik == nil || !m.Traefik.Exact() {
		return nil
	}
	points := m.Traefik.EntryPoints()
	switch at := slices.IndexFunc(points, func(p routing.EntryPoint) bool { return p.Port == l.Port }); {
	case at < 0:
		return &Obstacle{Kind: NoEntryPoint}
	case points[at].TLS && l.Protocol == HTTP:
		return &Obstacle{Kind: NoEntryPoint, Detail: points[at].Name}
	default:
		return nil
	}
}

// The specification lets neither of two listeners in conflict win. Traefik keeps the first, and mixes protocols freely.
func (m Model) conflict(l Listener) *Obstacle {
	overTLS := func(l Listener) bool { return l.Protocol == HTTPS || l.Protocol == TLS }
	for _, other := range Listeners(l.Gateway) {
		if other.Index == l.Index || other.Port != l.Port || other.Protocol == evidence.UDP {
			continue
		}
		sameHost, sameProtocol := other.Hostname == l.Hostname, other.Protocol == l.Protocol
		conflicts := sameHost || !sameProtocol && (!overTLS(l) || !overTLS(other))
		if m.Traefik != nil {
			conflicts = sameHost && sameProtocol && other.Index < l.Index
		}
		if conflicts {
			return &Obstacle{Kind: Conflict, Detail: other.Name, Unsure: m.Traefik == nil && l.Status.Says(Programmed, evidence.Yes) != nil}
		}
	}
	return nil
}

func (m Model) misconfigured(l Listener) *Obstacle {
	strange := slices.IndexFunc(l.Kinds, func(kind string) bool { return kind != "HTTPRoute" && kind != "GRPCRoute" })
	var how string
	switch {
	case l.Protocol == HTTP && l.TLS != nil:
		how = "has the protocol HTTP and a tls section"
	case l.Protocol == HTTPS && l.TLS != nil && l.TLS.Passthrough:
		how = "has the protocol HTTPS and the TLS mode Passthrough"
	case m.Traefik == nil: // a cloud's controller may take its certificate from an annotation
	case l.Protocol == HTTPS && (l.TLS == nil || len(l.TLS.Certificates) == 0):
		how = "has the protocol HTTPS and no certificateRefs"
	case strange >= 0 && (l.Protocol == HTTP || l.Protocol == HTTPS):
		how = "allows the kind " + l.Kinds[strange] + ", which its protocol cannot carry"
	}
	if how == "" {
		return nil
	}
	return &Obstacle{Kind: ListenerInvalid, Detail: how}
}

func (m Model) badCertificate(l Listener) *Obstacle {
	if l.TLS == nil || l.TLS.Passthrough {
		return nil
	}
	// With several, another controller may go on with those that it can load.
	spare := m.Traefik == nil && len(l.TLS.Certificates) > 1
	for _, certificate := range l.TLS.Certificates {
		granted, secret := m.Granted(l.Gateway.Ref, certificate), m.Facts.Secrets.Get(certificate.Ref)
		refusal := m.unresolved(l)
		switch {
		case granted == evidence.No, granted == evidence.Unknown && (refusal == nil || refusal.Reason == "RefNotPermitted"):
			return &Obstacle{Kind: SecretNotGranted, Object: certificate.Ref, Unsure: spare || granted == evidence.Unknown}
		case !certificate.Is("", evidence.KindSecret):
			if m.Traefik != nil {
				return &Obstacle{Kind: ListenerInvalid, Detail: "takes its certificate from a " + string(certificate.Kind) + ", and not from a Secret"}
			}
		case secret == nil && m.Facts.Listed(evidence.Just(certificate.Ref)), secret != nil && secret.Defect != "":
			return &Obstacle{Kind: SecretUnusable, Object: certificate.Ref, Unsure: spare}
		}
	}
	return nil
}

// Experimental reports whether a version of Traefik is older than the Gateway provider that is modelled.
func Experimental(version string) bool {
	return strings.HasPrefix(version+".", "2.") || strings.HasPrefix(version+".", "3.0.") || strings.HasPrefix(version+".", "3.1.")
}
