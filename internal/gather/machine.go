package gather

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	psnet "github.com/shirou/gopsutil/v4/net"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

var fromMachine = evidence.Source{Name: evidence.FromMachine}

// Machine is the computer that lasthop runs on.
type Machine struct {
	Getenv    func(string) string
	HostsFile string
	Lookup    func(ctx context.Context, network, host string) ([]netip.Addr, error)
	// Wait is how long a local program may take. A look-up gets twice that, to reach a second name server.
	Wait time.Duration
}

// ThisMachine uses the system's own resolver and hosts file.
func ThisMachine(getenv func(string) string, wait time.Duration) *Machine {
	hosts := "/etc/hosts"
	if runtime.GOOS == "windows" {
		hosts = filepath.Join(cmp.Or(getenv("SystemRoot"), `C:\Windows`), "System32", "drivers", "etc", "hosts")
	}
	return &Machine{Getenv: getenv, HostsFile: hosts, Lookup: net.DefaultResolver.LookupNetIP, Wait: wait}
}

func (m *Machine) surroundings(into *evidence.Host) {
	into.ProxyVariables = map[string]evidence.Variable{}
	for _, lower := range []string{"http_proxy", "https_proxy", "all_proxy", "no_proxy"} {
		for _, name := range []string{lower, strings.ToUpper(lower)} {
			if value, set := recognise.ProxyVariable(name, m.Getenv(name)); set {
				into.ProxyVariables[name] = evidence.Variable{Value: value, Source: fromMachine}
			}
		}
	}
	addresses, _ := net.InterfaceAddrs() // without them, only loopback counts as this machine
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && !prefix.Addr().IsLinkLocalUnicast() {
			into.Addresses = append(into.Addresses, prefix)
		}
	}
}

func (m *Machine) resolve(ctx context.Context, name string, into *evidence.Host) {
	content, _ := os.ReadFile(m.HostsFile) // it only says where an answer came from
	for number, line := range strings.Split(string(content), "\n") {
		for _, entry := range recognise.HostsLine(line, evidence.Source{Name: m.HostsFile, Line: number + 1}) {
			if entry.Name == name {
				into.HostsFile = append(into.HostsFile, entry)
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 2*m.Wait)
	defer cancel()
	lookup := evidence.Lookup{Name: name, Source: fromMachine}
	var addresses []netip.Addr
	var err error
	if strings.HasSuffix(name, ".localhost") && len(into.HostsFile) == 0 { // curl and browsers never ask DNS for these
		addresses = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	} else {
		addresses, err = m.Lookup(ctx, "ip", name)
	}
	for _, address := range addresses {
		if address = address.Unmap(); !slices.Contains(lookup.Addresses, address) {
			lookup.Addresses = append(lookup.Addresses, address)
		}
	}
	var dnsError *net.DNSError
	switch {
	case err == nil:
	case errors.As(err, &dnsError) && dnsError.IsNotFound:
		lookup.Failure = "no such host"
	case isTimeout(err):
		lookup.Failure = "the DNS server did not answer"
	default:
		lookup.Failure = "the DNS server failed"
	}
	into.Lookups = []evidence.Lookup{lookup}
}

// portOwner never proves that nothing listens: NAT, or a socket hidden from this user, may still take the port.
func (m *Machine) portOwner(ctx context.Context, port int, into *evidence.Host) error {
	ctx, cancel := context.WithTimeout(ctx, m.Wait)
	defer cancel()
	sockets, err := psnet.ConnectionsWithoutUidsWithContext(ctx, "tcp")
	if err != nil {
		return err
	}
	into.Processes = map[int]evidence.Process{}
	for _, socket := range sockets {
		if socket.Status != "LISTEN" || int(socket.Laddr.Port) != port {
			continue
		}
		listener := evidence.Listener{Port: port, PID: int(socket.Pid), Source: fromMachine}
		listener.Address, _ = recognise.Address(socket.Laddr.IP)
		if owner, err := process.NewProcessWithContext(ctx, socket.Pid); socket.Pid > 0 && err == nil {
			// Either may be hidden from this user; the other is then all there is.
			listener.Program, _ = owner.NameWithContext(ctx)
			commandLine, _ := owner.CmdlineWithContext(ctx)
			described := recognise.Process(cmp.Or(commandLine, listener.Program), fromMachine)
			if strings.Contains(listener.Program, " ") || runtime.GOOS == "darwin" && listener.Program != "" { // a path with spaces cannot be split
				described.Program = listener.Program
			}
			listener.Program, into.Processes[listener.PID] = described.Program, described
		}
		into.Listeners = append(into.Listeners, listener)
	}
	return nil
}

func (m *Machine) portMaps(ctx context.Context, into *evidence.Host) error {
	ctx, cancel := context.WithTimeout(ctx, m.Wait)
	defer cancel()
	for _, engine := range []string{"docker", "podman"} {
		path, err := exec.LookPath(engine)
		if err != nil {
			continue
		}
		command := exec.CommandContext(ctx, path, "ps", "--format", "{{.Names}} {{.Ports}}")
		command.WaitDelay = time.Second
		output, err := command.Output()
		if err != nil {
			return fmt.Errorf("%s ps failed: %w", engine, err)
		}
		var ports []evidence.PublishedPort
		for line := range strings.Lines(string(output)) {
			name, column, _ := strings.Cut(line, " ")
			ports = append(ports, recognise.PublishedPorts(name, column, evidence.Source{Name: engine + " ps"})...)
		}
		into.Published = evidence.Known(ports)
		return nil
	}
	return errors.New("neither docker nor podman is installed")
}
