package routing

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lasthop/lasthop/internal/evidence"
)

// NginxController is the controller of ingress-nginx's IngressClasses, unless --controller-class names another.
const NginxController = "k8s.io/ingress-nginx"

const nginxPrefix = "nginx.ingress.kubernetes.io/"

// NginxProtocolAnnotation says what ingress-nginx speaks to a backend.
const NginxProtocolAnnotation = nginxPrefix + "backend-protocol"

// Nginx models ingress-nginx.
type Nginx struct {
	// Version is empty if unknown, and is then taken to be recent.
	Version string
	Flags   evidence.Settings
	// Options are those of its ConfigMap. If OptionsUnseen names that, the defaults stand in.
	Options       evidence.Settings
	OptionsUnseen *evidence.Ref
	Classes       Classes

	facts *evidence.Evidence
	// aliased are the few Ingresses that give their host further names.
	aliased []*evidence.Ingress
}

// NewNginx is the model of a controller with these flags and the default options.
func NewNginx(facts *evidence.Evidence, flags evidence.Settings) Nginx {
	aliased := slices.DeleteFunc(facts.Ingresses.All(), func(ingress *evidence.Ingress) bool { return nginxAnnotation(ingress, "server-alias") == "" })
	return Nginx{Flags: flags, facts: facts, aliased: aliased}
}

// NginxFlags are the flags of a controller in a namespace, or nil if they do not tell how it routes.
func NginxFlags(program *evidence.Program, namespace string) evidence.Settings {
	if !program.Flags.Known {
		return nil
	}
	flags := evidence.Settings{}
	for name, value := range program.Flags.Value {
		if value == evidence.Indirect || name == "annotations-prefix" && value+"/" != nginxPrefix {
			return nil
		}
		flags[name] = strings.ReplaceAll(value, "$POD_NAMESPACE", namespace)
	}
	return flags
}

// Name implements Router.
func (n Nginx) Name() string {
	return strings.TrimSpace(string(evidence.IngressNginx) + " " + n.Version)
}

// Exact implements Router.
func (Nginx) Exact() bool { return true }

// EntryPoints implements Router. Every rule is served on both of its ports.
func (Nginx) EntryPoints() []EntryPoint { return nil }

// ClassValue is the value of the class annotation that it takes.
func (n Nginx) ClassValue() string { return cmp.Or(n.Flags["ingress-class"], "nginx") }

// Owns reports whether it serves an IngressClass.
func (n Nginx) Owns(class *evidence.IngressClass) bool {
	return class.Controller == cmp.Or(n.Flags["controller-class"], NginxController) || isOn(n.Flags, "ingress-class-by-name") && class.Name == n.ClassValue()
}

// Claims implements Router.
func (n Nginx) Claims(ingress *evidence.Ingress) *Obstacle {
	name := ClassOf(ingress)
	// Before 1.0, a class was only a name, and the default controller took an Ingress that had none.
	if strings.HasPrefix(n.Version, "0.") {
		if name == n.ClassValue() || name == "" && n.ClassValue() == "nginx" {
			return nil
		}
		return &Obstacle{Kind: ClassFiltered, Detail: name, Unsure: !ingress.Whole()}
	}
	if ingress.ClassName.Value == "" {
		// The API server gives the default class to an Ingress that has none when it is created.
		defaulted := ingress.Form == evidence.Manifest && slices.ContainsFunc(n.Classes.Known, func(class *evidence.IngressClass) bool {
			return n.Owns(class) && class.Annotations["ingressclass.kubernetes.io/is-default-class"] == "true"
		})
		if name == n.ClassValue() || name == "" && (defaulted || isOn(n.Flags, "watch-ingress-without-class")) {
			return nil
		}
		return &Obstacle{Kind: ClassFiltered, Detail: name, Unsure: !ingress.Whole() || name == "" && (n.Version == "" || ingress.Form == evidence.Manifest && !n.Classes.Complete)}
	}
	switch class := n.Classes.Named(name); {
	case class == nil && n.Classes.Complete:
		return &Obstacle{Kind: ClassAbsent, Detail: name, Unsure: n.Version == "" && name == n.ClassValue()}
	case class != nil && !n.Owns(class):
		return &Obstacle{Kind: ClassOfAnother, Detail: name}
	case class == nil && name != n.ClassValue():
		return &Obstacle{Kind: ClassOfAnother, Detail: name, Unsure: true}
	default:
		return nil
	}
}

func (n Nginx) watches(ingress *evidence.Ingress) *Obstacle {
	if only := n.Flags["watch-namespace"]; only != "" && only != ingress.Namespace {
		return &Obstacle{Kind: NamespaceUnwatched, Detail: only}
	}
	text := n.Flags["watch-namespace-selector"]
	namespace := n.facts.Namespaces.Get(evidence.Ref{Kind: evidence.KindNamespace, Name: ingress.Namespace})
	if selector, err := labels.Parse(text); err == nil && namespace != nil && namespace.AllLabels && !selector.Matches(labels.Set(namespace.Labels)) {
		return &Obstacle{Kind: LabelsUnwatched, Detail: text, Holder: &namespace.Meta}
	}
	return nil
}

func nginxAnnotation(ingress *evidence.Ingress, name string) string {
	return ingress.Annotations[nginxPrefix+name]
}

func isTrue(text string) bool {
	value, _ := strconv.ParseBool(text)
	return value
}

func isCanary(ingress *evidence.Ingress) bool { return isTrue(nginxAnnotation(ingress, "canary")) }

// Routes implements Router. One that is not watched is judged as if it were, so that its rules show what it is meant for.
func (n Nginx) Routes(ingress *evidence.Ingress, request Request) []Route {
	_, twin := wwwTwin(ingress, request.Host)
	alias := slices.ContainsFunc(n.aliased, func(other *evidence.Ingress) bool {
		return HasAlias(other, request.Host) && len(other.Rules) > 0 && namesExactly(ingress, other.Rules[0].Host)
	})
	if !hasHost(ingress, request.Host) && !alias && !twin && len(ingress.Rules) > 0 {
		return nil
	}
	server := n.server(ingress, request.Host)
	var routes []Route
	for i, location := range server.locations {
		if location.ingress != ingress {
			continue
		}
		route := Route{Ingress: ingress, Rule: location.rule, Default: location.isDefault, Precedence: -i}
		met := location.takes(request.Path, server.patterns, &route)
		// A host's redirects come before any of its paths.
		if redirect := server.redirect(request); redirect != nil && (met != evidence.No || i == 0 && !server.anyTakes(request.Path)) {
			route.Unsure, route.Answer = "", redirect
		} else if met == evidence.No {
			continue
		}
		route.stop(n.watches(ingress), n.Claims(ingress))
		if isCanary(ingress) {
			route.stop(&Obstacle{Kind: AnnotationInvalid, Detail: nginxPrefix + "canary", Why: "it is a canary, and no other Ingress has the same host and path", Unsure: !n.facts.Listed(evidence.Listing{Kind: evidence.KindIngress})})
		}
		n.annotate(&route, server, request)
		routes = append(routes, route)
	}
	return routes
}

// BackendTLS implements Router.
func (Nginx) BackendTLS(route Route, _ *evidence.Service, _ evidence.ServicePort) bool {
	return slices.Contains([]string{"HTTPS", "GRPCS"}, strings.ToUpper(route.Ingress.Annotations[NginxProtocolAnnotation])) || route.passesTLS()
}

func (r Route) passesTLS() bool { return len(r.Targets) > 0 && r.Targets[0].Scheme == evidence.HTTPS }
