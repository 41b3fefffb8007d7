package gather

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"time"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

// shakeHands fetches a pod's certificate through a port-forward. It sends no request, so nothing is admitted.
func (c *Cluster) shakeHands(ctx context.Context, question evidence.Handshake, into *evidence.Evidence) error {
	tunnel, err := c.tunnel(ctx, question.Pod)
	if err != nil {
		return streamError(err)
	}
	defer func() { _ = tunnel.Close() }()
	stream, _, err := openStream(tunnel, question.Port, 0)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Reset() }()
	ctx, cancel := context.WithTimeout(ctx, c.wait)
	defer cancel()

	// The chain is taken as it arrives: a server that wants the API server's own certificate ends the handshake after it.
	var chain []*x509.Certificate
	err = tls.Client(streamConn{stream}, &tls.Config{
		ServerName: question.Name, InsecureSkipVerify: true, // checkAgainstBundle does it
		VerifyConnection: func(state tls.ConnectionState) error {
			chain = state.PeerCertificates
			return nil
		},
	}).HandshakeContext(ctx)

	attempt := evidence.Attempt{Aim: question.Aim(), Outcome: evidence.TLSFailed, Source: evidence.Source{Name: evidence.FromProbe}}
	var notTLS tls.RecordHeaderError
	switch {
	case len(chain) > 0:
		attempt.Outcome, attempt.Certificate = checkAgainstBundle(chain, question, time.Now()), recognise.Certificate(chain[0])
	case errors.As(err, &notTLS):
		attempt.Outcome = evidence.NotTLS
	case ctx.Err() != nil:
		attempt.Outcome = evidence.Silent
	}
	into.Attempts = append(into.Attempts, attempt)
	return nil
}

// checkAgainstBundle verifies a chain as the API server does. With no bundle, that goes by its own system's
// authorities, which are not known here: only the name and the dates are checked then.
func checkAgainstBundle(chain []*x509.Certificate, question evidence.Handshake, now time.Time) evidence.Outcome {
	leaf := chain[0]
	options := x509.VerifyOptions{DNSName: question.Name, CurrentTime: now, Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	for _, raw := range question.Bundle.Certificates {
		if authority, err := x509.ParseCertificate(raw); err == nil {
			options.Roots.AddCert(authority)
		}
	}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	switch _, err := leaf.Verify(options); {
	case now.After(leaf.NotAfter) || now.Before(leaf.NotBefore):
		return evidence.Expired
	case leaf.VerifyHostname(question.Name) != nil:
		return evidence.WrongName
	case err != nil && len(question.Bundle.Certificates) > 0:
		return evidence.Untrusted
	default:
		return evidence.Connected
	}
}
