package kernel

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// namespace is a network namespace that only its file keeps alive.
type namespace struct {
	t    testing.TB
	file *os.File
	// lock stands in for the lock of iptables-legacy, which is the whole machine's.
	lock string
}

// takeThread gives the test a thread that may move between namespaces. It is never unlocked, so it ends with the test.
func takeThread(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("network namespaces need root")
	}
	for _, program := range []string{"ip", "nft", "iptables-nft-save", "iptables-nft-restore"} {
		if !installed(program) {
			t.Skipf("%s is not installed", program)
		}
	}
	runtime.LockOSThread()
}

func installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func newNamespace(t testing.TB) *namespace {
	t.Helper()
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		t.Skipf("cannot make a network namespace: %v", err)
	}
	file, err := os.Open("/proc/thread-self/ns/net")
	must(t, err)
	t.Cleanup(func() { must(t, file.Close()) })
	return &namespace{t: t, file: file, lock: filepath.Join(t.TempDir(), "xtables.lock")}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// enter moves the thread, and with it the sockets and processes that it makes from now on.
func (n *namespace) enter() { must(n.t, unix.Setns(int(n.file.Fd()), unix.CLONE_NEWNET)) }

// path is how ip can name the namespace.
func (n *namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.file.Fd()) }

func (n *namespace) try(input, command string) (string, error) {
	n.enter()
	words := strings.Fields(command)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Stdin, cmd.Env = strings.NewReader(input), append(os.Environ(), "XTABLES_LOCKFILE="+n.lock)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (n *namespace) run(input, command string) string {
	n.t.Helper()
	output, err := n.try(input, command)
	if err != nil {
		n.t.Fatalf("%s: %v\n%s\n%.20000s", command, err, output, input)
	}
	return output
}

// has reports whether the kernel shows a file of /proc in the namespace.
func (n *namespace) has(path string) bool {
	n.enter()
	_, err := os.Stat(path)
	return err == nil
}

// set changes one of the namespace's own sysctls.
func (n *namespace) set(name, value string) {
	n.t.Helper()
	n.enter()
	must(n.t, os.WriteFile("/proc/sys/"+strings.ReplaceAll(name, ".", "/"), []byte(value), 0))
}

func (n *namespace) socket(domain, kind, protocol int) int {
	n.t.Helper()
	n.enter()
	fd, err := unix.Socket(domain, kind|unix.SOCK_CLOEXEC, protocol)
	must(n.t, err)
	return fd
}

// lastingSocket is closed when the test ends.
func (n *namespace) lastingSocket(domain, kind, protocol int) int {
	fd := n.socket(domain, kind, protocol)
	n.t.Cleanup(func() { must(n.t, unix.Close(fd)) })
	return fd
}
