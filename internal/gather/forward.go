package gather

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

// verdictWait is how long the node may take to say why a forwarded connection ended. containerd lingers for a second.
const verdictWait = 1500 * time.Millisecond

var errNodeSilent = errors.New("the pod's node did not answer the API server in time")

// forward sends a probe through a port-forward, with no local port in between.
func (c *Cluster) forward(ctx context.Context, probe evidence.Probe, prober *Prober) ([]evidence.Attempt, error) {
	tunnel, err := c.tunnel(ctx, probe.Into)
	if err != nil {
		return nil, streamError(err)
	}
	defer func() { _ = tunnel.Close() }()
	return repeat(probe.Tries, func(number int) (evidence.Attempt, error) {
		stream, verdict, err := openStream(tunnel, probe.Port, number)
		if err != nil {
			return evidence.Attempt{}, err
		}
		defer func() { _ = stream.Reset() }()
		attempt := evidence.Attempt{Aim: probe.Aim, Outcome: evidence.Connected, Source: evidence.Source{Name: evidence.FromProbe}}
		if probe.Scheme == "" {
			go func() { _, _ = io.Copy(io.Discard, stream) }() // a greeting that is not read blocks the tunnel
			_ = stream.Close()
		} else {
			attempt = prober.send(ctx, probe.Aim, func(context.Context, string, string) (net.Conn, error) { return streamConn{stream}, nil })
		}
		if attempt.Outcome != evidence.Closed && attempt.Outcome != evidence.Connected && attempt.Outcome != evidence.Reset {
			return attempt, nil
		}
		select {
		case complaint := <-verdict:
			return withComplaint(attempt, complaint)
		case <-time.After(verdictWait):
			return attempt, nil
		}
	})
}

// withComplaint applies what the node said of a forwarded connection. Any trouble of the node's own voids the attempt.
func withComplaint(attempt evidence.Attempt, complaint string) (evidence.Attempt, error) {
	switch outcome, _ := recognise.ConnectionError(complaint); {
	case complaint == "":
	case outcome == evidence.Refused:
		attempt.Outcome, attempt.Detail = outcome, ""
	case outcome == evidence.Reset || strings.Contains(complaint, "broken pipe"):
		if attempt.Scheme != "" {
			attempt.Outcome = evidence.Reset
		}
	default:
		return attempt, errors.New(complaint)
	}
	return attempt, nil
}

func (c *Cluster) tunnel(ctx context.Context, pod evidence.Ref) (httpstream.Connection, error) {
	to := c.podURL(pod, "portforward", nil)
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	modern, err := portforward.NewSPDYOverWebsocketDialerForStreaming(to, c.config)
	if err != nil {
		return nil, err
	}
	older := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, to)

	// The dialers take no context, so one that hangs, as on a node that is down, is left behind.
	ctx, cancel := context.WithTimeout(ctx, c.wait)
	defer cancel()
	type dialed struct {
		connection httpstream.Connection
		err        error
	}
	done := make(chan dialed)
	go func() {
		connection, _, err := portforward.NewFallbackDialerForStreaming(modern, older, needsSPDY).Dial(portforward.PortForwardProtocolV1Name)
		select {
		case done <- dialed{connection, err}:
		case <-ctx.Done():
			if err == nil {
				_ = connection.Close()
			}
		}
	}()
	select {
	case result := <-done:
		return result.connection, result.err
	case <-ctx.Done():
		return nil, errNodeSilent
	}
}

// openStream opens one connection in a tunnel. verdict gets the node's complaint, or "", when that connection ends.
func openStream(tunnel httpstream.Connection, port, number int) (data httpstream.Stream, verdict <-chan string, err error) {
	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, strconv.Itoa(number))
		return tunnel.CreateStream(headers)
	}
	complaints, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, nil, err
	}
	_ = complaints.Close() // only our half: nothing is written to it
	said := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(complaints, bodyLimit))
		said <- string(text)
	}()
	data, err = open(corev1.StreamTypeData)
	return data, said, err
}

// streamConn lets the HTTP client use a stream. It needs no deadlines: the client closes it when its context ends.
type streamConn struct{ httpstream.Stream }

func (s streamConn) Close() error                   { return s.Reset() }
func (streamConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (streamConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (streamConn) SetDeadline(time.Time) error      { return nil }
func (streamConn) SetReadDeadline(time.Time) error  { return nil }
func (streamConn) SetWriteDeadline(time.Time) error { return nil }
