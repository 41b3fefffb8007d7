// Package transcript reads a terminal's scrollback, of prompts, commands and their output, into facts.
package transcript

import (
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/redact"
)

// Options says what a transcript leaves unsaid.
type Options struct {
	// Name is the file's name, for sources.
	Name string
	// Namespace is that of commands which name none.
	Namespace string
	// Context is the kubeconfig context of interest. If empty, it is the first that a command names.
	Context string
}

// A commandReader turns one command's output into facts.
type commandReader func(*session, *run)

// commandReaders is filled in init because kubectl exec and ssh look their inner commands up in it.
var commandReaders map[string]commandReader

func init() {
	commandReaders = map[string]commandReader{
		"kubectl": readKubectl, "k": readKubectl, "oc": readKubectl,
		"curl": readCurl,
		"ss":   readSockets, "netstat": readSockets, "lsof": readLsof, "ps": readProcesses,
		"cat": readFile, "type": readFile, "grep": readFile, "getent": readGetent,
		"env": readEnvironment, "printenv": readEnvironment, "export": readExport,
		"ip": readAddresses, "docker": readDocker, "podman": readDocker,
		"helm": readHelm, "kill": readChange, "pkill": readChange, "systemctl": readChange,
		"ufw": readChange, "iptables": readChange, "firewall-cmd": readChange, "nft": readChange, "sed": readChange,
		"vi": readEdit, "vim": readEdit, "nano": readEdit, "tee": readEdit,
		"ssh": readRemote,
	}
}

// session is the state that carries from one command to the next.
type session struct {
	Options
	facts *evidence.Evidence
	epoch int
	// current is the context that was last switched to. unnamed says that facts have come from one whose name is not known.
	current string
	unnamed bool
	// forwards are the port-forwards that were started, by host.
	forwards map[string][]*evidence.Forwarder
	// terse indexes the attempts whose output does not say whether a proxy carried them.
	terse []int
}

// Read adds the facts of a transcript to into. Text before the first prompt is read if it is a kubectl table.
// It reports whether it found either.
func Read(into *evidence.Evidence, text string, options Options) (found bool) {
	s := &session{Options: options, facts: into, forwards: map[string][]*evidence.Forwarder{}}
	for _, block := range split(text) {
		if block.command == "" {
			rows, _ := s.tables(&run{block: block}, tableQuery{namespace: s.Namespace})
			found = found || len(rows) > 0
			continue
		}
		found = true
		for _, r := range block.runs() {
			s.dispatch(r)
		}
	}
	s.throughProxies()
	return found
}

func (s *session) dispatch(r *run) {
	if r.words = unwrap(r.words); len(r.words) == 0 {
		return
	}
	if read := commandReaders[programName(r.words[0])]; read != nil {
		read(s, r)
	}
}

func (s *session) source(line int) evidence.Source {
	return evidence.Source{Name: s.Name, Line: line, Epoch: s.epoch}
}

func (s *session) learn(host string, facts *evidence.Host) { s.facts.Host(host).Merge(facts) }

func (s *session) unread(line int, why string) {
	s.facts.Unread = append(s.facts.Unread, evidence.Unread{Source: s.source(line), Why: redact.Text(why)})
}

// changed starts a new epoch: what was seen before may no longer hold.
func (s *session) changed(r *run) {
	s.epoch++
	s.facts.Changes = append(s.facts.Changes, s.source(r.line))
}

var changingVerbs = []string{"install", "upgrade", "uninstall", "rollback", "start", "stop", "restart",
	"allow", "deny", "enable", "disable", "add", "delete", "flush", "--reload", "-A", "-I", "-D", "-F", "-P", "-i"}

func readEdit(s *session, r *run) { s.changed(r) }

func readChange(s *session, r *run) {
	changes := func(word string) bool {
		return slices.Contains(changingVerbs, word) && (word != "-A" || r.words[0] != "helm")
	}
	// "kill $!" and "kill %1" end a port-forward of the same shell.
	kills := strings.HasSuffix(r.words[0], "kill") && !strings.ContainsAny(r.words[len(r.words)-1], "$%")
	if kills || slices.ContainsFunc(r.words, changes) {
		s.changed(r)
	}
}

// readRemote reads "ssh HOST COMMAND". With flags, the host is not told apart from their values.
func readRemote(s *session, r *run) {
	if len(r.words) < 3 || strings.HasPrefix(r.words[1], "-") {
		return
	}
	remote := r.block
	remote.host, remote.command = r.words[1][strings.LastIndex(r.words[1], "@")+1:], strings.Join(r.words[2:], " ")
	for _, inner := range remote.runs() {
		inner.whole = inner.whole && r.whole
		s.dispatch(inner)
	}
}
