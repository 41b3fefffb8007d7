package gather

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"mvdan.cc/sh/v3/shell"

	"github.com/lasthop/lasthop/internal/script"
	quoting "github.com/lasthop/lasthop/internal/shell"
)

const (
	nodePlaceholder = "{node}"
	// childGrace is how long a command may take to end when told to.
	childGrace = 500 * time.Millisecond
)

// NodeShell reaches nodes through a command of the user's, such as ssh.
type NodeShell struct {
	prefix []string
	wait   time.Duration

	mutex    sync.Mutex
	closed   bool
	children sync.WaitGroup
}

// NewNodeShell splits prefix into words as a shell would. wait is how long a connection may take.
func NewNodeShell(prefix string, getenv func(string) string, wait time.Duration) (*NodeShell, error) {
	words, err := shell.Fields(prefix, getenv)
	if err != nil {
		return nil, fmt.Errorf("it is no simple command: %w", err)
	}
	if !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, nodePlaceholder) }) {
		return nil, errors.New("it must have {node} where the node's name goes, as in 'ssh root@{node}'")
	}
	// These pass standard input on only when told to.
	at := slices.IndexFunc(words, func(word string) bool {
		return slices.Contains([]string{"docker", "podman", "nerdctl"}, strings.TrimSuffix(filepath.Base(word), ".exe"))
	})
	if at >= 0 && at+1 < len(words) && words[at+1] == "exec" && !slices.Contains(words[at:], "-i") {
		words = slices.Insert(words, at+2, "-i")
	}
	return &NodeShell{prefix: words, wait: wait}, nil
}

func (n *NodeShell) open(_ context.Context, node string) (site, error) {
	// ssh hands its arguments to a shell, and a name that starts with a dash would be a flag.
	if len(validation.IsDNS1123Subdomain(node)) > 0 {
		return site{}, fmt.Errorf("%q is no valid name of a node", node)
	}
	command := make([]string, len(n.prefix))
	for i, word := range n.prefix {
		command[i] = strings.ReplaceAll(word, nodePlaceholder, node)
	}
	start := func(ctx context.Context, text string, with streams) error { return n.start(ctx, command, text, with) }
	return site{Site: script.Site{Shell: script.NodeShell, Name: node}, start: start, wait: 2 * n.wait, limit: requestsPerWait * n.wait}, nil
}

// start gives the script on standard input, where no second shell can misread it. If none arrives there, it goes as an argument.
func (n *NodeShell) start(ctx context.Context, command []string, text string, with streams) error {
	out, errs := &noting{Writer: with.out}, &noting{Writer: with.errors}
	err := n.run(ctx, append(slices.Clone(command), "sh"), onInput(text, streams{in: with.in, out: out, errors: errs}))
	if err != nil || out.ours || errs.ours {
		return err
	}
	if with.in != nil {
		return lack("--node-shell passes no standard input on, which a request needs")
	}
	// Quotes come back only if no shell has read the arguments again.
	var echoed strings.Builder
	if err := n.run(ctx, append(slices.Clone(command), "echo", "'quoted'"), streams{out: &echoed, errors: with.errors}); err != nil {
		return err
	}
	if !strings.Contains(echoed.String(), "'quoted'") {
		text = quoting.Quote(text)
	}
	return n.run(ctx, append(slices.Clone(command), "sh", "-c", text), with)
}

// noting notes whether a script has spoken. It writes each of its own lines at once.
type noting struct {
	io.Writer
	ours bool
}

func (n *noting) Write(data []byte) (int, error) {
	n.ours = n.ours || strings.Contains(string(data), script.Begin) || strings.Contains(string(data), script.Cannot)
	return n.Writer.Write(data)
}

func (n *NodeShell) run(ctx context.Context, words []string, with streams) error {
	n.mutex.Lock()
	if n.closed {
		n.mutex.Unlock()
		return context.Canceled
	}
	n.children.Add(1)
	n.mutex.Unlock()
	defer n.children.Done()

	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Stdout, command.Stderr, command.WaitDelay = with.out, with.errors, childGrace
	endAsGroup(command)
	// As command.Stdin, an input that never ends would keep Wait from returning.
	input, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err == nil {
		go func() {
			if with.in != nil {
				_, _ = io.Copy(input, with.in) // the command may end without reading it all
			}
			_ = input.Close()
		}()
		err = command.Wait()
	}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) { // ssh may leave a master connection that holds the pipes
		return fmt.Errorf("--node-shell: %s: %w", filepath.Base(words[0]), err)
	}
	return nil
}

// Close implements NodeAccess.
func (n *NodeShell) Close() error {
	n.mutex.Lock()
	n.closed = true
	n.mutex.Unlock()
	n.children.Wait()
	return nil
}
