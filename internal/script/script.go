// Package script writes the shell commands that answer a question on a node or in a pod.
//
// The same commands are run live and printed for a person to run. Their output is a transcript, which read understands.
// None of them changes anything, and a live one runs no program that would make the kernel load a module.
package script

import (
	_ "embed"
	"fmt"
	"net/netip"
	"strings"

	"github.com/lasthop/lasthop/internal/shell"
)

// The lines by which a script speaks for itself.
const (
	// Begin and End enclose its output, which tells a whole one from one that was cut off.
	Begin = "lasthop: begin"
	End   = "lasthop: end"
	// Cannot starts the reason for which it gives up.
	Cannot = "lasthop: cannot: "
	// Connected is what a relay writes to standard error once it has a connection.
	Connected = "lasthop: connected"
)

// Shell says whose shell reads a script, and so where programs are looked for.
type Shell string

// The shells.
const (
	PodShell  Shell = "pod"
	NodeShell Shell = "node"
	// JobShell is that of a privileged pod which shares the node's network and processes.
	JobShell Shell = "job"
)

// Site is where a script runs.
type Site struct {
	Shell Shell
	// Name is the host in the transcript's prompts.
	Name string
	// Pod is the address of a pod whose network is to be entered from its node. Container picks whose files are read.
	Pod       netip.Addr
	Container string
}

var (
	//go:embed prelude.sh
	prelude string
	//go:embed node.sh
	nodeFunctions string
)

func promptOf(host string) string { return "root@" + host + ":~# " }

// program is one compound command, so that the shell has read all of it before any of it reads standard input.
func (s Site) program(body ...string) string {
	lines := []string{"{", "shell=" + string(s.Shell) + " prompt=" + shell.Quote(promptOf(s.Name)), prelude}
	if s.Shell != PodShell {
		lines = append(lines, nodeFunctions)
	}
	if s.Pod.IsValid() {
		lines = append(lines, "enter_pod "+shell.Join(s.Pod.String(), fmt.Sprintf("%x", s.Pod.AsSlice())))
	}
	return strings.Join(append(append(lines, body...), "exit 0", "}", ""), "\n")
}

// transcript is a program that prints each of its commands with its output.
func (s Site) transcript(steps ...string) string {
	return s.program("exec </dev/null 2>&1", "echo "+shell.Quote(Begin), strings.Join(steps, "\n"), "echo", "echo "+shell.Quote(End))
}

// step shows a command line, and runs its first program wherever that is found.
func step(command string) string {
	return "{ show " + shell.Quote(command) + "; run " + command + "; }"
}

// stepIf is a step that is left out where its program is missing.
func stepIf(command string) string {
	name, _, _ := strings.Cut(command, " ")
	return "has " + name + " && " + step(command)
}
