package transcript

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

type rowReader struct {
	// columns are the usual ones, and wide those that -o wide adds.
	columns, wide string
	// telltale are the columns that only this kind has together; "!" marks one that it lacks.
	telltale []string
	read     func(*evidence.Evidence, evidence.Meta, cells)
}

var rowReaders = map[evidence.Kind]rowReader{
	evidence.KindPod:           {"NAME,READY,STATUS,RESTARTS,AGE", "IP,NODE,NOMINATED NODE,READINESS GATES", []string{"RESTARTS"}, podRow},
	evidence.KindService:       {"NAME,TYPE,CLUSTER-IP,EXTERNAL-IP,PORT(S),AGE", "SELECTOR", []string{"CLUSTER-IP"}, serviceRow},
	evidence.KindEndpoints:     {"NAME,ENDPOINTS,AGE", "", []string{"ENDPOINTS", "!ADDRESSTYPE"}, endpointsRow},
	evidence.KindEndpointSlice: {"NAME,ADDRESSTYPE,PORTS,ENDPOINTS,AGE", "", []string{"ADDRESSTYPE"}, endpointSliceRow},
	evidence.KindIngress:       {"NAME,CLASS,HOSTS,ADDRESS,PORTS,AGE", "", []string{"HOSTS", "PORTS"}, ingressRow},
	evidence.KindIngressClass:  {"NAME,CONTROLLER,PARAMETERS,AGE", "", []string{"CONTROLLER", "PARAMETERS"}, ingressClassRow},
	evidence.KindNode:          {"NAME,STATUS,ROLES,AGE,VERSION", "INTERNAL-IP,EXTERNAL-IP,OS-IMAGE,KERNEL-VERSION,CONTAINER-RUNTIME", []string{"ROLES", "VERSION"}, nodeRow},
	evidence.KindDeployment:    {"NAME,READY,UP-TO-DATE,AVAILABLE,AGE", "CONTAINERS,IMAGES,SELECTOR", []string{"UP-TO-DATE", "!NODE SELECTOR"}, workloadRow},
	evidence.KindDaemonSet:     {"NAME,DESIRED,CURRENT,READY,UP-TO-DATE,AVAILABLE,NODE SELECTOR,AGE", "CONTAINERS,IMAGES,SELECTOR", []string{"NODE SELECTOR"}, workloadRow},
	evidence.KindStatefulSet:   {"NAME,READY,AGE", "CONTAINERS,IMAGES", nil, workloadRow},
	evidence.KindEvent:         {"LAST SEEN,TYPE,REASON,OBJECT,MESSAGE", "", []string{"LAST SEEN", "OBJECT"}, eventRow},

	evidence.KindSecret:             {"NAME,TYPE,DATA,AGE", "", []string{"TYPE", "DATA"}, nameRow(func(e *evidence.Evidence) *evidence.Table[*evidence.Secret] { return &e.Secrets })},
	evidence.KindConfigMap:          {"NAME,DATA,AGE", "", nil, nameRow(func(e *evidence.Evidence) *evidence.Table[*evidence.ConfigMap] { return &e.ConfigMaps })},
	evidence.KindMiddleware:         {"NAME,AGE", "", nil, nameRow(func(e *evidence.Evidence) *evidence.Table[*evidence.Middleware] { return &e.Middlewares })},
	evidence.KindNetworkPolicy:      {"NAME,POD-SELECTOR,AGE", "", []string{"POD-SELECTOR"}, policyRow},
	evidence.KindJob:                {"NAME,STATUS,COMPLETIONS,DURATION,AGE", "CONTAINERS,IMAGES,SELECTOR", []string{"COMPLETIONS"}, jobRow},
	evidence.KindNamespace:          {"NAME,STATUS,AGE", "", nil, nameRow(func(e *evidence.Evidence) *evidence.Table[*evidence.Namespace] { return &e.Namespaces })},
	evidence.KindIPPool:             {"NAME,AGE", "", nil, nameRow(func(e *evidence.Evidence) *evidence.Table[*evidence.Pool] { return &e.Pools })},
	evidence.KindValidatingWebhooks: {"NAME,WEBHOOKS,AGE", "", nil, webhooksRow},
	evidence.KindMutatingWebhooks:   {"NAME,WEBHOOKS,AGE", "", nil, webhooksRow},
	evidence.KindIngressRoute:       {"NAME,AGE", "", nil, customRouteRow},
	evidence.KindIngressRouteTCP:    {"NAME,AGE", "", nil, customRouteRow},
	evidence.KindHTTPRoute:          {"NAME,HOSTNAMES,AGE", "", nil, customRouteRow},
	evidence.KindClusterRole:        {"NAME,AGE", "", nil, roleRow},
	evidence.KindRole:               {"NAME,AGE", "", nil, roleRow},
	evidence.KindClusterRoleBinding: {"NAME,ROLE,AGE", "", nil, bindingRow},
	evidence.KindRoleBinding:        {"NAME,ROLE,AGE", "", nil, bindingRow},
}

var (
	customRouteRow = nameRow(func(e *evidence.Evidence) *evidence.Table[*evidence.CustomRoute] { return &e.CustomRoutes })
	webhooksRow    = nameRow(func(e *evidence.Evidence) *evidence.Table[*evidence.WebhookConfiguration] { return &e.Webhooks })
	roleRow        = nameRow(func(e *evidence.Evidence) *evidence.Table[*evidence.Role] { return &e.Roles })
	bindingRow     = nameRow(func(e *evidence.Evidence) *evidence.Table[*evidence.Binding] { return &e.Bindings })
)

type objectPointer[T any] interface {
	*T
	evidence.Object
}

// revise returns the object that a row is about, so that its columns add to what is known already.
func revise[T any, P objectPointer[T]](table *evidence.Table[P], meta evidence.Meta) P {
	object := table.Get(meta.Ref)
	if object == nil {
		object = new(T)
		*object.Metadata() = meta
		table.Put(object)
		return object
	}
	known := object.Metadata()
	if known.Form == evidence.Row {
		known.Source = meta.Source
	}
	if meta.AllLabels || !known.AllLabels && len(meta.Labels) > 0 {
		known.Labels, known.AllLabels = meta.Labels, meta.AllLabels
	}
	return object
}

// nameRow reads a table that tells only which objects exist.
func nameRow[T any, P objectPointer[T]](table func(*evidence.Evidence) *evidence.Table[P]) func(*evidence.Evidence, evidence.Meta, cells) {
	return func(into *evidence.Evidence, meta evidence.Meta, _ cells) { revise(table(into), meta) }
}

var moreItems = regexp.MustCompile(` \+ \d+ more\.\.\.$`)

// list splits a cell. cut says that kubectl left items out.
func (c cells) list(column string) (items []string, cut bool) {
	text := moreItems.ReplaceAllString(c[column], "")
	if text == "" || strings.HasPrefix(text, "<") {
		return nil, false
	}
	return strings.Split(text, ","), text != c[column]
}

func (c cells) addresses(column string) []netip.Addr {
	var addresses []netip.Addr
	items, _ := c.list(column)
	for _, item := range items {
		if address, ok := recognise.Address(item); ok {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func podRow(into *evidence.Evidence, meta evidence.Meta, row cells) {
	pod := revise(&into.Pods, meta)
	if ready, total, found := strings.Cut(row["READY"], "/"); found {
		pod.Ready = evidence.TruthOf(ready == total && ready != "0")
	}
	restarts, _, _ := strings.Cut(row["RESTARTS"], " ")
	pod.Restarts, _ = strconv.Atoi(restarts)
	if status, has := row["STATUS"]; has {
		state := recognise.PodState(status)
		if state == evidence.PodFinished && pod.Restarts > 0 && status == "Completed" {
			state = evidence.PodCrashing
		}
		if status == "NotReady" { // kubectl's word for one container completed and another running
			state, pod.Lingering = evidence.PodRunning, cmp.Or(pod.Lingering, &evidence.Lingering{})
		}
		// A table shows an unschedulable pod as Pending, and says no more.
		if state != pod.State && (state != evidence.PodPending || pod.State != evidence.PodUnschedulable) {
			pod.State, pod.Reason, pod.Message, pod.Source = state, status, "", meta.Source
		}
		pod.Deleting = status == "Terminating"
	}
	if _, has := row["IP"]; has {
		pod.Addresses = row.addresses("IP")
	}
	if node := row["NODE"]; node != none {
		pod.Node = cmp.Or(node, pod.Node)
	}
}

var servicePortCell = regexp.MustCompile(`^(\d+)(?::(\d+))?/(\w+)$`)

func serviceRow(into *evidence.Evidence, meta evidence.Meta, row cells) {
	service := revise(&into.Services, meta)
	service.Type = cmp.Or(row["TYPE"], service.Type)
	if text, has := row["CLUSTER-IP"]; has && len(service.ClusterIPs) < 2 {
		service.ClusterIPs, service.Headless = row.addresses("CLUSTER-IP"), text == "None"
	}
	if text, has := row["EXTERNAL-IP"]; has {
		switch service.Type {
		case evidence.TypeExternalName:
			service.ExternalName = text
		case evidence.TypeLoadBalancer:
			names, _ := row.list("EXTERNAL-IP")
			service.Balancer = evidence.Known(names)
		default:
			service.ExternalIPs = row.addresses("EXTERNAL-IP")
		}
	}
	if text, has := row["SELECTOR"]; has {
		if selector, exact := parseLabels(text); exact {
			service.Selector = evidence.Known(selector)
		}
	}
	if _, has := row["PORT(S)"]; has {
		service.Ports = servicePorts(row, service.Ports.Value)
	}
}

func servicePorts(row cells, earlier []evidence.ServicePort) evidence.Maybe[[]evidence.ServicePort] {
	var ports []evidence.ServicePort
	items, _ := row.list("PORT(S)")
	for _, item := range items {
		match := servicePortCell.FindStringSubmatch(item)
		if match == nil {
			return evidence.Maybe[[]evidence.ServicePort]{}
		}
		port := evidence.ServicePort{Protocol: match[3]}
		port.Port, _ = strconv.Atoi(match[1])
		if at := slices.IndexFunc(earlier, func(p evidence.ServicePort) bool { return p.Port == port.Port && p.Protocol == port.Protocol }); at >= 0 {
			port = earlier[at]
		}
		port.NodePort, _ = strconv.Atoi(match[2])
		ports = append(ports, port)
	}
	return evidence.Known(ports)
}

func endpointsRow(into *evidence.Evidence, meta evidence.Meta, row cells) {
	endpoints := &evidence.Endpoints{Meta: meta, Service: meta.Name}
	var items []string
	items, endpoints.Cut = row.list("ENDPOINTS")
	for _, item := range items {
		socket, err := netip.ParseAddrPort(item)
		if err != nil {
			endpoints.Cut = true
			continue
		}
		at := slices.IndexFunc(endpoints.Members, func(m evidence.Endpoint) bool { return m.Address == socket.Addr() })
		if at < 0 {
			at = len(endpoints.Members)
			endpoints.Members = append(endpoints.Members, evidence.Endpoint{Address: socket.Addr(), Ready: evidence.Yes})
		}
		endpoints.Members[at].Ports = append(endpoints.Members[at].Ports, evidence.EndpointPort{Port: int(socket.Port())})
	}
	into.Endpoints.Put(endpoints)
}

var generatedSuffix = regexp.MustCompile(`-[a-z0-9]{5}$`)

// An EndpointSlice's row lists its unready endpoints too, so their readiness stays unknown.
func endpointSliceRow(into *evidence.Evidence, meta evidence.Meta, row cells) {
	slice := &evidence.Endpoints{Meta: meta, Service: cmp.Or(meta.Labels[evidence.ServiceNameLabel], generatedSuffix.ReplaceAllString(meta.Name, ""))}
	var ports []evidence.EndpointPort
	numbers, _ := row.list("PORTS")
	for _, number := range numbers {
		ports = append(ports, evidence.EndpointPort{Port: evidence.ParsePortRef(number).Number})
	}
	_, slice.Cut = row.list("ENDPOINTS")
	for _, address := range row.addresses("ENDPOINTS") {
		slice.Members = append(slice.Members, evidence.Endpoint{Address: address, Ports: ports})
	}
	into.Endpoints.Put(slice)
}

func ingressRow(into *evidence.Evidence, meta evidence.Meta, row cells) {
	ingress := revise(&into.Ingresses, meta)
	if class, has := row["CLASS"]; has {
		ingress.ClassName = evidence.Known(strings.TrimPrefix(class, none))
	}
	if _, has := row["ADDRESS"]; has {
		names, _ := row.list("ADDRESS")
		ingress.Addresses = evidence.Known(names)
	}
	if ingress.Whole() {
		return
	}
	var hosts []string
	hosts, ingress.Cut = row.list("HOSTS")
	ingress.Rules = nil
	for _, host := range hosts {
		if host == "*" {
			host = ""
		}
		ingress.Rules = append(ingress.Rules, evidence.IngressRule{Host: host})
	}
}

func ingressClassRow(into *evidence.Evidence, meta evidence.Meta, row cells) {
	revise(&into.IngressClasses, meta).Controller = row["CONTROLLER"]
}

func policyRow(into *evidence.Evidence, meta evidence.Meta, row cells) {
	revise(&into.Policies, meta).Pods, _ = parseLabels(row["POD-SELECTOR"])
}

func nodeRow(into *evidence.Evidence, meta evidence.Meta, row cells) {
	node := revise(&into.Nodes, meta)
	node.Kubelet = cmp.Or(row["VERSION"], node.Kubelet)
	if status, _ := row.list("STATUS"); len(status) > 0 {
		node.Ready = evidence.TruthOf(status[0] == "Ready")
	}
	if _, has := row["INTERNAL-IP"]; has && !node.Whole() {
		node.Internal, node.External = row.addresses("INTERNAL-IP"), row.addresses("EXTERNAL-IP")
	}
}

func workloadRow(into *evidence.Evidence, meta evidence.Meta, row cells) {
	workload := revise(&into.Workloads, meta)
	_, total, _ := strings.Cut(row["READY"], "/")
	if wanted, err := strconv.Atoi(cmp.Or(row["DESIRED"], total)); err == nil {
		workload.Replicas = evidence.Known(wanted)
	}
	if !workload.Whole() && row["SELECTOR"] != "" {
		workload.PodLabels, _ = parseLabels(row["SELECTOR"])
	}
}
