//go:build !unix

package gather

import "os/exec"

// endAsGroup leaves it to the console, which sends Ctrl-C to all of its processes.
func endAsGroup(*exec.Cmd) {}
