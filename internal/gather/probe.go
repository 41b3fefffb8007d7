package gather

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/proxyenv"
	"github.com/lasthop/lasthop/internal/read/recognise"
	"github.com/lasthop/lasthop/internal/redact"
)

const (
	// bodyLimit is as much of a body as is read. It is reduced to a signature and never kept.
	bodyLimit = 16 << 10
	// bodyWait is how long a body of no stated length may take after its headers: a stream of events never ends.
	bodyWait = 250 * time.Millisecond
	// concurrentTries keeps a batch gentle, and lets a batch of time-outs cost one wait.
	concurrentTries = 8
)

// Prober sends GET requests. It holds the parts of the user's request that may be secret, and that evidence therefore lacks.
type Prober struct {
	// URL is the target as it was typed, and is nil when the target is an object.
	URL    *url.URL
	Header http.Header
	// Insecure skips the check of the certificate. Roots is nil for the system's.
	Insecure bool
	Roots    *x509.CertPool
	// Wait is how long one request may take.
	Wait    time.Duration
	Machine *Machine
}

type dialer func(ctx context.Context, network, address string) (net.Conn, error)

func repeat(tries int, try func(number int) (evidence.Attempt, error)) ([]evidence.Attempt, error) {
	attempts := make([]evidence.Attempt, max(tries, 1))
	var group errgroup.Group
	group.SetLimit(concurrentTries)
	for i := range attempts {
		group.Go(func() (err error) {
			attempts[i], err = try(i)
			return err
		})
	}
	return attempts, group.Wait()
}

// fromHere makes one attempt as a program on this machine would.
func (p *Prober) fromHere(ctx context.Context, aim evidence.Aim) (evidence.Attempt, error) {
	return p.try(ctx, aim, (&net.Dialer{}).DialContext)
}

func (p *Prober) try(ctx context.Context, aim evidence.Aim, dial dialer) (evidence.Attempt, error) {
	if aim.Way == evidence.ViaProxy {
		return p.send(ctx, aim, dial), nil
	}
	pinned := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return dial(ctx, network, net.JoinHostPort(aim.Address.String(), strconv.Itoa(aim.Port)))
	}
	if aim.Scheme != "" {
		return p.send(ctx, aim, pinned), nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.Wait)
	defer cancel()
	attempt := evidence.Attempt{Aim: aim, Outcome: evidence.Connected, Source: evidence.Source{Name: evidence.FromProbe}}
	connection, err := pinned(ctx, "tcp", "")
	if err != nil {
		attempt.Outcome, attempt.Detail = connectOutcome(err), redact.Text(err.Error())
		return attempt, nil
	}
	return attempt, connection.Close()
}

func (p *Prober) request(ctx context.Context, aim evidence.Aim) *http.Request {
	to := &url.URL{Scheme: aim.Scheme, Host: evidence.URL{Scheme: aim.Scheme, Host: aim.Name, Port: evidence.DefaultPort(aim.Scheme)}.Authority(), Path: aim.Path}
	if p.URL != nil {
		to.Host, to.RawPath, to.RawQuery = p.URL.Host, p.URL.RawPath, p.URL.RawQuery
	}
	request := (&http.Request{Method: http.MethodGet, URL: to, Header: http.Header{"User-Agent": {"lasthop"}, "Accept": {"*/*"}}}).WithContext(ctx)
	for name, values := range p.Header {
		request.Header[name] = values
	}
	request.Host = p.Header.Get("Host")
	if p.URL != nil && p.URL.User != nil && request.Header.Get("Authorization") == "" {
		password, _ := p.URL.User.Password()
		request.SetBasicAuth(p.URL.User.Username(), password)
	}
	return request
}

// progress is how far one request got. The transport's goroutines write it.
type progress struct {
	sync.Mutex
	connected, secured bool
	certificate        *evidence.Certificate
}

func (p *progress) note(change func()) {
	p.Lock()
	defer p.Unlock()
	change()
}

// send makes one request, on a connection of its own so that each may reach another endpoint.
func (p *Prober) send(ctx context.Context, aim evidence.Aim, dial dialer) evidence.Attempt {
	ctx, cancel := context.WithTimeout(ctx, p.Wait)
	defer cancel()
	var got progress
	transport := &http.Transport{
		DisableKeepAlives: true, DisableCompression: true, ForceAttemptHTTP2: true, MaxResponseHeaderBytes: 1 << 20,
		TLSHandshakeTimeout: p.Wait, TLSClientConfig: p.tlsConfig(aim, &got),
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			connection, err := dial(ctx, network, address) // the transport's own context outlives the request
			got.note(func() { got.connected = err == nil })
			return connection, err
		},
	}
	defer transport.CloseIdleConnections()
	if aim.Way == evidence.ViaProxy {
		transport.Proxy = func(*http.Request) (*url.URL, error) { return p.proxy(aim) }
	}
	request := p.request(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { got.note(func() { got.secured = true }) },
	}), aim)
	response, err := transport.RoundTrip(request)

	attempt := evidence.Attempt{Aim: aim, Outcome: evidence.Answered, Source: evidence.Source{Name: evidence.FromProbe}}
	got.note(func() {
		attempt.Certificate = got.certificate
		if err != nil {
			attempt.Outcome, attempt.Detail = failure(err, aim, &got), errorText(err)
		}
	})
	if err != nil {
		return attempt
	}
	defer func() { _ = response.Body.Close() }()
	if response.ContentLength < 0 {
		defer time.AfterFunc(bodyWait, cancel).Stop()
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, bodyLimit))
	if err != nil && !errors.Is(err, context.Canceled) && (response.ContentLength > 0 || !isTimeout(err)) {
		attempt.Outcome, attempt.Detail = evidence.Cut, errorText(err)
		return attempt
	}
	asked := *request.URL
	asked.Host = cmp.Or(request.Host, asked.Host)
	attempt.Reply = recognise.Reply(&asked, response.StatusCode, response.Header, evidence.Maybe[string]{Value: string(body), Known: err == nil})
	return attempt
}

// errorText leaves out the bytes that Go quotes from a reply which is not HTTP.
func errorText(err error) string {
	text, _, _ := strings.Cut(err.Error(), ` "`)
	return redact.Text(text)
}

func (p *Prober) proxy(aim evidence.Aim) (*url.URL, error) {
	host := &evidence.Host{}
	p.Machine.surroundings(host)
	value := p.Machine.Getenv(proxyenv.Choose(host.ProxyVariables, evidence.URL{Scheme: aim.Scheme, Host: aim.Name, Port: aim.Port}))
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	proxy, err := url.Parse(value)
	if err != nil {
		return nil, errors.New("the proxy variable holds no URL") // err would quote its password
	}
	return proxy, nil
}

// tlsConfig checks the certificate itself, so as to see one that fails. As with curl, no request is sent after a failure.
// A port-forward is not checked: the API server vouches for where it leads.
func (p *Prober) tlsConfig(aim evidence.Aim, got *progress) *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true, // VerifyConnection does it
		VerifyConnection: func(state tls.ConnectionState) error {
			leaf := state.PeerCertificates[0]
			got.note(func() { got.certificate = recognise.Certificate(leaf) })
			if p.Insecure || aim.Way == evidence.ViaForward {
				return nil
			}
			options := x509.VerifyOptions{Roots: p.Roots, DNSName: aim.Name, Intermediates: x509.NewCertPool()}
			if aim.Way == evidence.ViaProxy && state.ServerName != "" { // the proxy itself may speak TLS
				options.DNSName = state.ServerName
			}
			for _, intermediate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(intermediate)
			}
			if _, err := leaf.Verify(options); err != nil {
				return &certificateError{certificateOutcome(leaf, options.DNSName), err}
			}
			return nil
		},
	}
}

type certificateError struct {
	outcome evidence.Outcome
	error
}

// certificateOutcome does not go by the verifier's error, whose type differs on each system.
func certificateOutcome(leaf *x509.Certificate, name string) evidence.Outcome {
	switch now := time.Now(); {
	case now.After(leaf.NotAfter) || now.Before(leaf.NotBefore):
		return evidence.Expired
	case leaf.VerifyHostname(name) != nil:
		return evidence.WrongName
	default:
		return evidence.Untrusted
	}
}

func isTimeout(err error) bool {
	var timeout interface{ Timeout() bool }
	return errors.As(err, &timeout) && timeout.Timeout()
}

func connectOutcome(err error) evidence.Outcome {
	if isTimeout(err) {
		return evidence.TimedOut
	}
	return cmp.Or(systemOutcome(err), evidence.Unreachable)
}

func failure(err error, aim evidence.Aim, got *progress) evidence.Outcome {
	var badCertificate *certificateError
	var notTLS tls.RecordHeaderError
	switch {
	case errors.As(err, &badCertificate):
		return badCertificate.outcome
	case errors.As(err, &notTLS):
		return evidence.NotTLS
	case aim.Way == evidence.ViaProxy && !got.secured && got.certificate == nil:
		return evidence.ProxyFailed
	case !got.connected:
		return connectOutcome(err)
	case isTimeout(err):
		return evidence.Silent
	case systemOutcome(err) == evidence.Reset:
		return evidence.Reset
	case strings.Contains(err.Error(), "malformed"):
		return evidence.NotHTTP
	case strings.Contains(err.Error(), "tls: "):
		return evidence.TLSFailed
	default:
		return evidence.Closed
	}
}
