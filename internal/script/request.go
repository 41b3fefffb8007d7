package script

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/shell"
)

const proxyVariables = "grep -iE '^(https?|all|no)_proxy='"

// absolute keeps search domains off a name, and keeps a name from passing for a flag.
func absolute(name string) string {
	if strings.IndexAny(name, "-+@") == 0 {
		name = `\` + name
	}
	return strings.TrimSuffix(name, ".") + "."
}

func echoArguments(ping evidence.Ping) string {
	headers := 28
	if ping.To.Is6() {
		headers = 48
	}
	if ping.Size < headers {
		return shell.Quote(ping.To.String())
	}
	return shell.Join("-s", strconv.Itoa(ping.Size-headers), ping.To.String())
}

// NameSettings reads resolv.conf, the hosts file and the proxy variables.
func (s Site) NameSettings() string {
	switch {
	case s.Pod.IsValid():
		name := s.Container + "/"
		return s.transcript("find_container "+shell.Quote(strings.TrimPrefix(name, "/")), "enter=",
			`for file in /etc/resolv.conf /etc/hosts; do show "cat $file"; run cat "/proc/$pid/root$file"; done`,
			`show env; tr '\0' '\n' <"/proc/$pid/environ" | `+proxyVariables)
	case s.Shell == PodShell:
		return s.transcript(step("cat /etc/resolv.conf"), step("cat /etc/hosts"), step("env | "+proxyVariables))
	default: // each service of a node has an environment of its own
		return s.transcript("on_disk cat /etc/resolv.conf", "on_disk cat /etc/hosts")
	}
}

// Query asks once, and waits some seconds for the reply.
func (s Site) Query(query evidence.Query, seconds int) string {
	kind, wait := "A", strconv.Itoa(seconds)
	if query.Server.Is6() {
		kind = "AAAA"
	}
	name, server := absolute(query.Name), query.Server.String()
	return s.transcript(
		"if has dig; then "+step(shell.Join("dig", "+time="+wait, "+tries=1", "+nosearch", "@"+server, name, kind)),
		"elif has nslookup; then "+step(shell.Join("nslookup", "-type="+kind, "-timeout="+wait, "-retry=1", name, server)),
		"fi")
}

// Ping sends echo requests, a second apart, until one comes back.
func (s Site) Ping(ping evidence.Ping, tries int) string {
	arguments := "-c 1 -W 1 " + echoArguments(ping)
	repeated := func(command string) string {
		return strings.TrimSuffix(strings.Repeat(step(command)+" || ", max(tries, 1)), " || ")
	}
	return s.transcript("if run ping -V 2>/dev/null | grep -q iputils; then "+repeated("ping -n -M do "+arguments), "else "+repeated("ping "+arguments)+"; fi")
}

// pump copies between the socket on descriptor 3 and the script's own input and output, on 4 and 5, until the peer closes.
// busybox's cat would not do: its sendfile holds data back until more comes, and hides a reset.
const pump = `command -v dd >/dev/null || exit; echo "` + Connected + `" >&2; dd bs=65536 <&4 >&3 & sender=$!; dd bs=65536 <&3 >&5 & ` +
	`trap "kill $sender $! 2>/dev/null; wait; exit" TERM; wait $!; kill $sender 2>/dev/null; wait`

// Relay connects to a host and port, and joins the connection to standard input and output for at most some seconds.
// network is "tcp" or "udp". It prints Begin before it dials; standard error tells how the connection went.
func (s Site) Relay(network, host string, port, seconds int) string {
	start := "echo " + shell.Quote(Begin) + "; limit " + strconv.Itoa(seconds) + " $enter $tool "
	lines := []string{
		"exec 5>&1",
		"if has bash; then tool=$via; " + start + shell.Join("-c", `exec 3<>"$0" || exit; `+pump, fmt.Sprintf("/dev/%s/%s/%d", network, host, port)),
	}
	if network == "udp" {
		return s.program(append(lines, "else cannot 'there is no dig, nslookup or bash'; fi")...)
	}
	to := shell.Join(host, strconv.Itoa(port))
	if _, err := netip.ParseAddr(host); err == nil {
		to = "$numeric " + to
	}
	return s.program(append(lines,
		"elif has nc || has ncat; then tool=$via",
		// Only some builds of busybox have -v, without which the others hide a refusal. Its -e shows the moment of connection.
		`usage=$($tool --help 2>&1 </dev/null) verbose=-v numeric=-n`,
		`case $usage in *BusyBox*"	-v"*) ;; *BusyBox*) verbose= numeric= ;; esac`,
		"case $usage in",
		`*BusyBox*"-e PROG"*) `+start+"$verbose "+to+" "+shell.Join("-e", "sh", "-c", "exec 3<&0; "+pump)+" ;;",
		"*BusyBox*|*oybox*) cannot 'its nc does not say when it has connected' ;;",
		"*) "+start+"-v "+to+" ;;",
		"esac",
		"else cannot 'there is no bash or nc'; fi")...)
}

// Curl makes a request where nothing can relay one. shown is its URL without secrets, and config the real one's options.
func (s Site) Curl(shown string, config []string) string {
	return s.transcript("if has curl; then show "+shell.Quote(shell.Join("curl", "-vsS", "--noproxy", "*", shown)),
		"printf '%s\\n' "+shell.Join(config...)+" | run curl -q -vsS -o /dev/null -K -", "fi")
}
