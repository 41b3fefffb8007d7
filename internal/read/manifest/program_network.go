package manifest

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lasthop/lasthop/internal/evidence"
)

// networkSettings matches, for each program, the flags and variables that bear on the network. No others are kept.
var networkSettings = map[evidence.ProgramName]*regexp.Regexp{
	evidence.Flannel: regexp.MustCompile(`^(?:iface(?:-regex|-can-reach)?|public-ip|kube-subnet-mgr|ip-masq|flanneld_(?:iface(?:_regex)?|public_ip))$`),
	evidence.Calico: regexp.MustCompile(`^(?:ip|ip_autodetection_method|calico_networking_backend|calico_ipv4pool_(?:cidr|ipip|vxlan)|use_pod_cidr` +
		`|felix_(?:bpfenabled|vxlanport|wireguardenabled)|kubernetes_service_host)$`),
	evidence.KubeRouter:        regexp.MustCompile(`^(?:run-(?:router|firewall|service-proxy)|enable-overlay|overlay-encap)$`),
	evidence.Weave:             regexp.MustCompile(`^ipalloc_range$`),
	evidence.Kindnet:           regexp.MustCompile(`^pod_subnet$`),
	evidence.PolicyAgent:       regexp.MustCompile(`^enable-network-policy$`),
	evidence.KubeProxy:         regexp.MustCompile(`^(?:proxy-mode|cluster-cidr|nodeport-addresses)$`),
	evidence.ControllerManager: regexp.MustCompile(`^(?:allocate-node-cidrs|cluster-cidr|service-cluster-ip-range|node-cidr-mask-size(?:-ipv4)?)$`),
}

// Some distributions put all of Kubernetes in one image, so that only the command tells its programs apart.
var programCommands = map[string]evidence.ProgramName{
	"kube-proxy": evidence.KubeProxy, "kube-controller-manager": evidence.ControllerManager, "flanneld": evidence.Flannel,
}

// networkProgram adds its settings to a program of the pod network. program is what the image showed, and may be nil.
func (s *podSpec) networkProgram(c *container, program *evidence.Program) *evidence.Program {
	words := slices.Concat(c.Command, c.Args)
	if program == nil && len(words) > 0 && programCommands[path.Base(words[0])] != "" {
		program = &evidence.Program{Name: programCommands[path.Base(words[0])]}
	}
	if program == nil || networkSettings[program.Name] == nil {
		return program
	}
	wanted := networkSettings[program.Name]
	program.Env, program.HiddenEnv = evidence.Settings{}, len(c.EnvFrom) > 0
	for _, variable := range c.Env {
		if name := strings.ToLower(variable.Name); wanted.MatchString(name) && variable.ValueFrom != nil {
			program.Env[name] = evidence.Indirect
		} else if wanted.MatchString(name) {
			program.Env[name] = variable.Value
		}
	}
	if len(words) == 0 || !slices.Contains([]string{"sh", "bash", "ash"}, path.Base(words[0])) {
		program.Flags = evidence.Known(keptFlags(words, wanted))
	}
	program.Mounts = slices.DeleteFunc(s.mounts(c), func(mount evidence.Mount) bool { return mount.ConfigMap == "" })
	return program
}

// keptFlags reads --name=value, --name value and --name. The values of a flag that is repeated are joined.
func keptFlags(words []string, wanted *regexp.Regexp) evidence.Settings {
	flags := evidence.Settings{}
	for i, word := range words {
		name, value, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if !strings.HasPrefix(word, "-") || !wanted.MatchString(name) {
			continue
		}
		if !hasValue {
			if value = "true"; i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
				value = words[i+1]
			}
		}
		if strings.Contains(value, "$(") {
			value = evidence.Indirect
		}
		flags[name] = strings.TrimPrefix(flags[name]+","+value, ",")
	}
	return flags
}

var (
	flannelSetting = regexp.MustCompile(`^(?:network|ipv6network|backend\.(?:type|port|vni|listenport|directrouting))$`)
	kubeadmSetting = regexp.MustCompile(`^networking\.(?:podsubnet|servicesubnet|dnsdomain)$`)
	proxySetting   = regexp.MustCompile(`^(?:mode|clustercidr|nodeportaddresses)$`)
)

// pluginOptions is keyed by the name of the ConfigMap.
var pluginOptions = map[string]*regexp.Regexp{
	"cilium-config": regexp.MustCompile(`^(?:kube-proxy-replacement|routing-mode|tunnel(?:-protocol|-port)?|ipam|cluster-pool-ipv[46]-cidr` +
		`|enable-(?:policy|k8s-networkpolicy|wireguard))$`),
	"calico-config": regexp.MustCompile(`^calico_backend$`),
	"canal-config":  regexp.MustCompile(`^canal_iface$`),
}

func keepNetworkSettings(configMap *evidence.ConfigMap, data map[string]string) {
	for key, content := range data {
		switch options := pluginOptions[configMap.Name]; {
		case key == evidence.FlannelFile:
			configMap.Files[key] = keptTree(content, flannelSetting)
		case key == evidence.KubeadmFile:
			configMap.Files[key] = keptTree(content, kubeadmSetting)
		case (key == evidence.ProxyFile || key == "config") && strings.Contains(content, "KubeProxyConfiguration"):
			configMap.Files[evidence.ProxyFile] = keptTree(content, proxySetting)
		case options != nil && options.MatchString(key):
			if configMap.Options == nil {
				configMap.Options = evidence.Settings{}
			}
			configMap.Options[key] = content
		}
	}
}

// keptTree reads JSON or YAML. It is nil for anything else.
func keptTree(content string, wanted *regexp.Regexp) evidence.Settings {
	var tree map[string]any
	// JSON may be indented by tabs, which YAML forbids.
	if yaml.Unmarshal([]byte(strings.ReplaceAll(content, "\t", " ")), &tree) != nil {
		return nil
	}
	settings := evidence.Settings{}
	flatten("", tree, func(key, value string) {
		if key = strings.ToLower(key); wanted.MatchString(key) {
			settings[key] = value
		}
	})
	return settings
}
