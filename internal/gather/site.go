package gather

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/transcript"
	"github.com/lasthop/lasthop/internal/script"
)

// maxOutput is several times the rules of the largest clusters.
const maxOutput = 256 << 20

var errNoNodeAccess = errors.New("no access to the nodes: give --nodes or --node-shell")

// NodeAccess is a way to run scripts on nodes. It is used concurrently.
type NodeAccess interface {
	open(ctx context.Context, node string) (site, error)
	// Close ends all that was started, once the questions' context has ended. Its error says what may be left.
	Close() error
}

type streams struct {
	in          io.Reader
	out, errors io.Writer
}

// site is a shell in a pod or on a node.
type site struct {
	script.Site
	// start runs a script, whose standard input is then with.in, or nothing.
	start func(ctx context.Context, text string, with streams) error
	// wait is how long the shell may take to start, and limit how long a script may take.
	wait, limit time.Duration
	source      evidence.Source
}

// lack says that a site has no means to do something, which another site may have.
type lack string

func (l lack) Error() string { return string(l) }

func isLack(err error) bool {
	var missing lack
	return errors.As(err, &missing)
}

// onInput puts a script on the standard input of a shell: arguments would show in the API server's audit log, and in ps.
func onInput(text string, with streams) streams {
	if with.in == nil {
		with.in = strings.NewReader(text)
	} else {
		with.in = io.MultiReader(strings.NewReader(text), with.in)
	}
	return with
}

func (c *Cluster) shellIn(pod evidence.Ref, container string, place script.Site) site {
	start := func(ctx context.Context, text string, with streams) error {
		err := c.exec(ctx, pod, container, []string{"sh"}, onInput(text, with))
		switch {
		case err == nil:
			return nil
		case strings.Contains(err.Error(), "is forbidden"):
			return fmt.Errorf("exec in the pods of %s is forbidden for this user", pod.Namespace)
		case strings.Contains(err.Error(), "executable file not found"), strings.Contains(err.Error(), "executable file `sh` not found"):
			return lack("there is no shell")
		case strings.Contains(err.Error(), "error dialing backend"):
			return fmt.Errorf("the API server cannot reach the kubelet: %w", err)
		default:
			return err
		}
	}
	return site{Site: place, start: start, wait: 2 * c.wait, limit: c.limit}
}

// recording collects a stream that may be written to after its command was given up.
type recording struct {
	mutex sync.Mutex
	text  strings.Builder
	// heard is closed once the text holds cue.
	cue   string
	heard chan struct{}
}

func record(cue string) *recording { return &recording{cue: cue, heard: make(chan struct{})} }

func (r *recording) Write(data []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.text.Len()+len(data) > maxOutput {
		return 0, errors.New("too much output")
	}
	from := max(0, r.text.Len()-len(r.cue))
	r.text.Write(data)
	if r.cue != "" && strings.Contains(r.text.String()[from:], r.cue) {
		r.cue = ""
		close(r.heard)
	}
	return len(data), nil
}

func (r *recording) String() string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.text.String()
}

var errShellSilent = errors.New("no shell started in time: the node, or its kubelet, does not answer")

// run returns what a script printed, provided that it ran to its end. also sees the output as it comes, and may be nil.
func (s site) run(ctx context.Context, text string, also io.Writer) (string, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	output, complaints := record(script.Begin), record("")
	defer time.AfterFunc(s.limit, func() { giveUp(errors.New("its commands did not end in time")) }).Stop()
	defer time.AfterFunc(s.wait, func() {
		if !strings.Contains(output.String(), script.Begin) {
			giveUp(errShellSilent)
		}
	}).Stop()
	err := s.start(ctx, text, streams{out: io.MultiWriter(output, cmp.Or(also, io.Discard)), errors: complaints})
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	_, printed, _ := strings.Cut(output.String(), script.Begin)
	if end := strings.LastIndex(printed, script.End); end >= 0 {
		return printed[:end], nil
	}
	return "", scriptFailure(err, complaints.String()+lastLine(output.String()))
}

// scriptFailure says why a script did not do its work, from the error of its shell and what it complained of.
func scriptFailure(err error, complaints string) error {
	if _, reason, found := strings.Cut(complaints, script.Cannot); found {
		reason, _, _ = strings.Cut(reason, "\n")
		return lack(reason)
	}
	switch said := lastLine(complaints); {
	case isLack(err), err != nil && said == "":
		return err
	case strings.Contains(said, "executable file not found"):
		return lack("there is no shell")
	case err != nil:
		return fmt.Errorf("%w: %s", err, said)
	default:
		return errors.New(strings.TrimSuffix("the shell ended early: "+said, ": "))
	}
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// ask runs a script and reads its transcript. Only the site's own facts are taken: a pod may print any prompt.
func (s site) ask(ctx context.Context, text string, also io.Writer) (*evidence.Host, []evidence.Attempt, error) {
	output, err := s.run(ctx, text, also)
	if err != nil {
		return nil, nil, err
	}
	var facts evidence.Evidence
	transcript.Read(&facts, output, transcript.Options{Name: s.source.Name, Unnumbered: true})
	return facts.Host(s.Name), facts.Attempts, nil
}

func (l *Live) onNode(ctx context.Context, node string) (site, error) {
	if l.Nodes == nil {
		return site{}, errNoNodeAccess
	}
	at, err := l.Nodes.open(ctx, node)
	at.source = evidence.Source{Name: "node " + node}
	return at, err
}

// from does something at a vantage. What a pod has no means for is done in its network namespace, from its node.
func (l *Live) from(ctx context.Context, vantage evidence.Vantage, do func(site) error) error {
	if vantage.Kind == evidence.KindNode {
		at, err := l.onNode(ctx, vantage.Name)
		if err != nil {
			return err
		}
		return do(at)
	}
	if vantage.Kind != evidence.KindPod {
		return errors.New("only a pod or a node can be asked")
	}
	pod := l.Cluster.shellIn(vantage.Ref, vantage.Container, script.Site{Shell: script.PodShell, Name: vantage.Name})
	pod.source = evidence.Source{Name: "exec in " + vantage.Path()}
	inPod := do(pod)
	switch {
	case !isLack(inPod):
		return inPod
	case l.Nodes == nil:
		return fmt.Errorf("in the pod %w: give --nodes or --node-shell to enter it from its node", inPod)
	case vantage.Node == "" || !vantage.Address.IsValid():
		return fmt.Errorf("in the pod %w, and it has no address by which to find it on its node", inPod)
	}
	at, err := l.onNode(ctx, vantage.Node)
	if err == nil {
		at.Pod, at.Container = vantage.Address, vantage.Container
		at.source.Name = vantage.Path() + ", entered from " + at.source.Name
		err = do(at)
	}
	if err != nil {
		return fmt.Errorf("in the pod %w; from its node: %w", inPod, err)
	}
	return nil
}
