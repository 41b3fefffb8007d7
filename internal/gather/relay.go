package gather

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
	"github.com/lasthop/lasthop/internal/script"
)

// relaySlack keeps a relay alive beyond its request's wait, so that its end is never taken for the peer's.
const relaySlack = 2 * time.Second

// relay is a connection that a shell makes at a site, and carries over its standard streams.
// So a request from a pod is judged by the same code as one from this machine.
type relay struct {
	to     *io.PipeWriter
	output *io.PipeReader
	from   *bufio.Reader
	cancel context.CancelFunc

	complaints *recording
	connected  chan struct{}
	once       sync.Once
	// ended is closed when the shell has, and err is then its error.
	ended chan struct{}
	err   error
}

// startRelay returns once the shell is about to dial, so that a slow start does not count against the network.
func (s site) startRelay(ctx context.Context, network, address string, wait time.Duration) (*relay, error) {
	host, portText, err := net.SplitHostPort(address)
	port, _ := strconv.Atoi(portText)
	if err != nil || port == 0 || strings.HasPrefix(host, "-") {
		return nil, fmt.Errorf("%q is no host and port", address)
	}
	ctx, cancel := context.WithTimeout(ctx, s.wait+wait+2*relaySlack)
	input, to := io.Pipe()
	from, output := io.Pipe()
	r := &relay{to: to, output: from, from: bufio.NewReader(from), cancel: cancel, complaints: record(""), connected: make(chan struct{}), ended: make(chan struct{})}
	context.AfterFunc(ctx, func() { _, _ = input.Close(), from.Close() })
	go func() {
		text := s.Relay(network, host, port, int((wait + relaySlack).Round(time.Second).Seconds()))
		err := s.start(ctx, text, streams{in: input, out: output, errors: complaintsOf{r}})
		if ctx.Err() == nil { // else it is we who ended it
			r.err = err
		}
		close(r.ended)
		_, _ = input.Close(), output.Close()
	}()

	slow := time.AfterFunc(s.wait, cancel)
	line, earlier := "", ""
	for !strings.HasSuffix(line, script.Begin+"\n") && err == nil {
		earlier = line
		line, err = r.from.ReadString('\n')
	}
	switch {
	case !slow.Stop() || ctx.Err() != nil:
		err = errShellSilent
	case err != nil:
		<-r.ended
		err = scriptFailure(r.err, earlier+line+r.complaints.String()) // Docker says on standard output that there is no shell
	default:
		return r, nil
	}
	cancel()
	return nil, err
}

// complaintsOf takes a relay's standard error, on which it says that it has connected.
type complaintsOf struct{ *relay }

func (c complaintsOf) Write(data []byte) (int, error) {
	n, err := c.complaints.Write(data)
	said := c.complaints.String()
	for line := range strings.Lines(said[:min(len(said), bodyLimit)]) {
		line = strings.TrimSpace(line)
		if outcome, _ := recognise.NetcatLine(line); outcome == evidence.Connected || line == script.Connected {
			c.once.Do(func() { close(c.connected) })
		}
	}
	return n, err
}

var relayErrors = map[evidence.Outcome]error{
	evidence.Refused: syscall.ECONNREFUSED, evidence.Unreachable: syscall.EHOSTUNREACH,
	evidence.Reset: syscall.ECONNRESET, evidence.TimedOut: syscall.ETIMEDOUT,
}

// networkError is the system's error that the relay has reported, or nil.
func (r *relay) networkError() error {
	said := r.complaints.String()
	// "timeout" is in no such message, but may be in a tool's usage.
	outcome, _ := recognise.ConnectionError(strings.ReplaceAll(strings.ToLower(said), "timeout", ""))
	if line, _ := recognise.NetcatLine(lastLine(said)); line == evidence.Unresolved || strings.Contains(said, "Name or service not known") || strings.Contains(said, "in name resolution") {
		return errors.New("no such host")
	}
	return relayErrors[outcome]
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

func (r *relay) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	select {
	case <-r.connected:
	case <-r.ended:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if isClosed(r.connected) {
		return r, nil
	}
	if err := r.networkError(); err != nil {
		return nil, err
	}
	return nil, io.ErrClosedPipe
}

// failure is not nil if the relay itself broke, which voids what was seen through it.
func (r *relay) failure() error {
	switch {
	case !isClosed(r.ended):
		return nil
	case r.err != nil && !errors.Is(r.err, io.ErrClosedPipe):
		return scriptFailure(r.err, "")
	case !isClosed(r.connected) && r.networkError() == nil && r.complaints.String() != "":
		return lack("no connection can be tried: " + strings.TrimPrefix(lastLine(r.complaints.String()), script.Cannot))
	case !isClosed(r.connected) && r.networkError() == nil:
		return lack("no connection can be tried")
	default:
		return nil
	}
}

func (r *relay) Read(buffer []byte) (int, error) {
	n, err := r.from.Read(buffer)
	if errors.Is(err, io.EOF) && r.networkError() != nil {
		err = r.networkError()
	}
	return n, err
}

func (r *relay) Write(data []byte) (int, error) {
	n, err := r.to.Write(data)
	if err != nil && isClosed(r.ended) { // the peer has closed; Read tells how
		return len(data), nil
	}
	return n, err
}

// Close ends a read that waits, and leaves the shell running for failure to judge. cancel ends that.
func (r *relay) Close() error {
	return r.output.Close()
}

func (*relay) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*relay) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*relay) SetDeadline(time.Time) error      { return nil }
func (*relay) SetReadDeadline(time.Time) error  { return nil }
func (*relay) SetWriteDeadline(time.Time) error { return nil }

func (s site) tryByRelay(ctx context.Context, aim evidence.Aim, prober *Prober) (evidence.Attempt, error) {
	address := net.JoinHostPort(aim.Address.String(), strconv.Itoa(aim.Port))
	if aim.Way == evidence.ViaProxy {
		proxy, err := prober.proxy(aim)
		if err != nil {
			return evidence.Attempt{}, err
		}
		address = net.JoinHostPort(proxy.Hostname(), strconv.Itoa(evidence.URLOf(proxy).Port))
	}
	r, err := s.startRelay(ctx, "tcp", address, prober.Wait)
	if err != nil {
		return evidence.Attempt{}, err
	}
	defer r.cancel()
	attempt, err := prober.try(ctx, aim, r.dial)
	if attempt.Outcome == evidence.Answered || attempt.Outcome == evidence.Connected {
		return attempt, err
	}
	return attempt, errors.Join(err, r.failure())
}
