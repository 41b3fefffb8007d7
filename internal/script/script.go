// Package script writes the shell commands that answer a question on a node or in a pod.
//
// The same commands are run live and printed for a person to run. Their output is a transcript, which read understands.
package script

import "github.com/lasthop/lasthop/internal/evidence"

// Printed is one line for a person to run on a node, as any user with sudo. It writes a transcript to FileFor(node).
func Printed(evidence.Inspect) string { return "" }

// PrintedWatch is one line that samples a node's counters, waits while the person repeats the request, and samples
// them again. It adds to FileFor(node).
func PrintedWatch(node string, ports []int) string { _, _ = node, ports; return "" }

// FileFor is the file to which printed commands write.
func FileFor(node string) string { return node + ".txt" }
