package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/gather"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

// nodeOptions say how to look inside nodes. With -f they are accepted and unused, so that a run replays with the same arguments.
type nodeOptions struct {
	jobs                    bool
	image, namespace, shell string
}

func (o *nodeOptions) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.jobs, "nodes", false, "look inside the nodes on the path, through short-lived privileged pods")
	flags.StringVar(&o.image, "node-image", gather.DefaultNodeImage, "the `IMAGE` of those pods; it needs sh, sleep and nsenter")
	flags.StringVar(&o.namespace, "node-namespace", "", "the `NAMESPACE` of those pods (default kube-system, or yours where that is forbidden)")
	flags.StringVar(&o.shell, "node-shell", "", "look inside nodes through a `COMMAND` instead, such as 'ssh root@{node}' or 'docker exec {node}'")
}

func (o *nodeOptions) check() error {
	switch {
	case o.jobs && o.shell != "":
		return errors.New("give --nodes or --node-shell, not both")
	case !o.jobs && (o.namespace != "" || o.image != gather.DefaultNodeImage):
		return errors.New("--node-image and --node-namespace need --nodes")
	case o.image == "" || strings.ContainsAny(o.image, " \t\n"):
		return fmt.Errorf("--node-image: %q is no image", o.image)
	case o.namespace != "" && len(validation.IsDNS1123Label(o.namespace)) > 0:
		return fmt.Errorf("--node-namespace: %q is no valid name of a namespace", o.namespace)
	default:
		return nil
	}
}

// nodeAccess is nil if none was given. ctx is the run's.
func (a *app) nodeAccess(ctx context.Context, options *traceOptions, cluster *gather.Cluster, ownNamespace string) (gather.NodeAccess, error) {
	switch nodes := options.nodes; {
	case nodes.shell != "":
		access, err := gather.NewNodeShell(nodes.shell, a.Getenv, requestWait(options.timeout))
		if err != nil {
			return nil, fmt.Errorf("--node-shell: %w", err)
		}
		return access, nil
	case nodes.jobs:
		return gather.NewNodeJobs(ctx, cluster, nodes.image, cmp.Or(nodes.namespace, gather.SystemNamespace), cmp.Or(nodes.namespace, ownNamespace)), nil
	default:
		return nil, nil
	}
}

// setOrigin reads --from.
func setOrigin(target *evidence.Target, text string) error {
	if text == "" {
		return nil
	}
	if kind := target.Object.Kind; !target.IsURL() && kind != evidence.KindService && kind != evidence.KindDNSName {
		return errors.New("--from needs a URL, svc/NAME or dns/NAME as the target")
	}
	if address, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		if address.IsUnspecified() || address.IsMulticast() {
			return fmt.Errorf("--from: no request comes from %s", address)
		}
		target.FromAddress = address.Unmap().WithZone("")
		return nil
	}
	first, name, _ := strings.Cut(text, "/")
	kind := recognise.Kind(first)
	if kind != evidence.KindPod && kind != evidence.KindNode || strings.Contains(name, ":") || kind == evidence.KindNode && strings.Contains(name, "/") || name == "" {
		return fmt.Errorf("--from %q: give pod/[NAMESPACE/]NAME, node/NAME or an IP address", shown(text))
	}
	origin, err := parseObject(kind, name)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	target.From = origin.target.Object
	return nil
}
