package recognise

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// The first match wins: Rancher Desktop and Colima are built on Lima, and all three forward through ssh.
// A group named "instance" captures the virtual machine or profile.
var forwarderSignatures = []struct {
	product evidence.Product
	pattern *regexp.Regexp
}{
	{evidence.RancherDesktop, regexp.MustCompile(`(?i)rancher-desktop/lima/[\w./-]*|Rancher Desktop(?:\.app|\.exe|[/\\]resources)|/opt/rancher-desktop/`)},
	{evidence.Colima, regexp.MustCompile(`\.?(?:colima/_lima|lima)/(?P<instance>colima[\w-]*)/[\w.-]*`)},
	{evidence.Lima, regexp.MustCompile(`\.lima/(?P<instance>[\w.-]+)/[\w.-]*|\blimactl hostagent\b`)},
	{evidence.MinikubeTunnel, regexp.MustCompile(`\.minikube[/\\]machines[/\\](?P<instance>[\w.-]+)|\bminikube(?:\.exe)?"? (?:\S+ )*?(?:tunnel|service)\b`)},
	{evidence.DockerDesktop, regexp.MustCompile(`\bcom\.docke(?:r\.(?:backend|vpnkit))?\b|\bvpnkit\b`)},
	{evidence.OrbStack, regexp.MustCompile(`\bOrbStack\b`)},
	{evidence.Podman, regexp.MustCompile(`(?:^|[/\\])(?:gvproxy|rootlessport)\b`)},
	{evidence.DockerProxy, regexp.MustCompile(`(?:^|/)(?:docker-pr(?:oxy)?|rootlesskit)\b`)},
}

var (
	sshForward = regexp.MustCompile(`-L ?(?:[\w.*]+:|\[[\w:]+\]:)?(\d+):(\[[\w:]+\]|[\w.-]+):(\d+)`)
	// A Windows or macOS path may hold spaces, so the program ends at its extension or before its first flag.
	windowsProgram = regexp.MustCompile(`(?i)^"?[a-z]:\\.*?\.exe"?`)
)

// Process reduces a command line, or a bare program name, to the program and what it forwards.
func Process(commandLine string, source evidence.Source) evidence.Process {
	program, args := splitCommandLine(commandLine)
	process := evidence.Process{Program: program, Source: source}
	if at := slices.Index(args, "port-forward"); at >= 0 && (strings.HasPrefix(program, "kubectl") || program == "oc" || slices.Contains(args[:at], "kubectl")) {
		process.Forwarder = ParseKubectl(args[slices.Index(args[:at], "kubectl")+1:]).Forwarder()
		return process
	}
	for _, signature := range forwarderSignatures {
		match := signature.pattern.FindStringSubmatch(commandLine)
		if match == nil {
			continue
		}
		process.Forwarder = &evidence.Forwarder{Product: signature.product}
		if at := signature.pattern.SubexpIndex("instance"); at > 0 {
			process.Forwarder.Instance = match[at]
		}
		if !strings.Contains(match[0], " ") || signature.product == evidence.RancherDesktop { // other words may be secrets
			process.Forwarder.Clue = strings.TrimLeft(match[0], `/\`)
		}
		break
	}
	if process.Forwarder == nil && slices.Contains([]string{"ssh", "autossh", "socat", "wslrelay", "wslhost"}, program) {
		process.Forwarder = &evidence.Forwarder{Product: evidence.Tunnel}
	}
	if process.Forwarder != nil {
		process.Forwarder.Ports = append(sshPorts(commandLine), dockerProxyPorts(args)...)
	}
	return process
}

func splitCommandLine(commandLine string) (program string, args []string) {
	commandLine = strings.TrimSpace(commandLine)
	path := windowsProgram.FindString(commandLine)
	if path == "" {
		path, _, _ = strings.Cut(commandLine, " ")
	}
	program = strings.Trim(path[strings.LastIndexAny(path, `/\`)+1:], `":`)
	return strings.TrimSuffix(program, ".exe"), strings.Fields(commandLine[len(path):])
}

func sshPorts(commandLine string) []evidence.ForwardedPort {
	var ports []evidence.ForwardedPort
	for _, match := range sshForward.FindAllStringSubmatch(commandLine, -1) {
		local, _ := strconv.Atoi(match[1])
		address, _ := netip.ParseAddr(strings.Trim(match[2], "[]"))
		ports = append(ports, evidence.ForwardedPort{Local: local, Address: address, Remote: evidence.ParsePortRef(match[3])})
	}
	return ports
}

func dockerProxyPorts(args []string) []evidence.ForwardedPort {
	value := func(flag string) string {
		if at := slices.Index(args, flag); at >= 0 && at+1 < len(args) {
			return args[at+1]
		}
		return ""
	}
	local, err := strconv.Atoi(value("-host-port"))
	if err != nil {
		return nil
	}
	address, _ := netip.ParseAddr(value("-container-ip"))
	return []evidence.ForwardedPort{{Local: local, Address: address, Remote: evidence.ParsePortRef(value("-container-port"))}}
}

var publishedPorts = regexp.MustCompile(`:(\d{1,5})(?:-(\d{1,5}))?->(\d{1,5})(?:-\d+)?/tcp`)

// PublishedPorts reads the PORTS column of docker ps.
func PublishedPorts(container, column string, source evidence.Source) []evidence.PublishedPort {
	var ports []evidence.PublishedPort
	seen := map[int]bool{}
	for _, match := range publishedPorts.FindAllStringSubmatch(column, -1) {
		first, _ := strconv.Atoi(match[1])
		last, _ := strconv.Atoi(match[2])
		inner, _ := strconv.Atoi(match[3])
		for port := first; port <= max(first, last); port++ {
			if !seen[port] {
				seen[port] = true
				ports = append(ports, evidence.PublishedPort{Container: container, HostPort: port, Port: inner + port - first, Source: source})
			}
		}
	}
	return ports
}
