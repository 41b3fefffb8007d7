//go:build unix

package gather

import (
	"os/exec"
	"syscall"
)

// endAsGroup makes cancellation reach the command's own children too.
// With no terminal, a command that would ask for a password fails at once, and says why.
func endAsGroup(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
}
