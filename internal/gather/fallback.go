package gather

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

// maxDNSReply is what a server may send to a query without EDNS, with room to spare.
const maxDNSReply = 4096

// queryByRelay asks where there is no DNS tool, as in most images built on Debian or Red Hat.
func (s site) queryByRelay(ctx context.Context, query evidence.Query, wait time.Duration) (evidence.Lookup, error) {
	message, id, err := dnsQuestion(query)
	if err != nil {
		return evidence.Lookup{}, err
	}
	r, err := s.startRelay(ctx, "udp", net.JoinHostPort(query.Server.String(), "53"), wait)
	if err != nil {
		return evidence.Lookup{}, err
	}
	defer r.cancel()
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = r.Close() })
	reply, length := make([]byte, maxDNSReply), 0
	if _, err = r.dial(ctx, "", ""); err == nil {
		go func() { _, _ = r.Write(message) }() // a failure shows in the read
		length, err = r.Read(reply)
	}
	var lookup evidence.Lookup
	switch outcome := systemOutcome(err); {
	case err == nil:
		lookup, err = dnsAnswer(reply[:length], id, query.Name)
	case outcome == evidence.Refused:
		lookup.Result, err = evidence.ServerClosed, nil
	case outcome == evidence.Unreachable:
		lookup.Result, err = evidence.ServerUnreachable, nil
	case ctx.Err() != nil && !isClosed(r.ended):
		lookup.Result, err = evidence.ServerSilent, nil
	default:
		err = cmp.Or(r.failure(), scriptFailure(nil, r.complaints.String()))
	}
	if lookup.Result != evidence.NameFound {
		lookup.Failure = recognise.LookupFailure(lookup.Result)
	}
	return lookup, err
}

func dnsQuestion(query evidence.Query) (packed []byte, id uint16, err error) {
	question := dnsmessage.Question{Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
	if query.Server.Is6() {
		question.Type = dnsmessage.TypeAAAA
	}
	if question.Name, err = dnsmessage.NewName(strings.TrimSuffix(query.Name, ".") + "."); err != nil {
		return nil, 0, err
	}
	var random [2]byte
	_, _ = rand.Read(random[:]) // it never fails
	id = binary.BigEndian.Uint16(random[:])
	message := dnsmessage.Message{Header: dnsmessage.Header{ID: id, RecursionDesired: true}, Questions: []dnsmessage.Question{question}}
	packed, err = message.Pack()
	return packed, id, err
}

func dnsAnswer(packed []byte, id uint16, name string) (lookup evidence.Lookup, err error) {
	var reply dnsmessage.Message
	if err := reply.Unpack(packed); err != nil || reply.ID != id {
		return lookup, errors.New("the reply is no answer to the query")
	}
	for _, answer := range reply.Answers {
		switch record := answer.Body.(type) {
		case *dnsmessage.AResource:
			lookup.Addresses = append(lookup.Addresses, netip.AddrFrom4(record.A))
		case *dnsmessage.AAAAResource:
			lookup.Addresses = append(lookup.Addresses, netip.AddrFrom16(record.AAAA))
		default:
			continue
		}
		if owner := evidence.CanonicalHost(answer.Header.Name.String()); owner != evidence.CanonicalHost(name) {
			lookup.Found = owner
		}
	}
	switch {
	case len(lookup.Addresses) > 0:
		lookup.Result = evidence.NameFound
	case reply.Truncated:
		return lookup, errors.New("the answer is too long for UDP")
	case reply.RCode == dnsmessage.RCodeSuccess:
		lookup.Result = evidence.NoAddress
	case reply.RCode == dnsmessage.RCodeNameError:
		lookup.Result = evidence.NoSuchName
	default:
		lookup.Result = evidence.ServerFailure
	}
	return lookup, nil
}

var curlEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)

// tryByCurl makes a request where nothing can relay one, and returns unable if curl cannot either.
// It does no TLS with a check: the CAs of this run are not there.
func (s site) tryByCurl(ctx context.Context, aim evidence.Aim, prober *Prober, unable error) (evidence.Attempt, error) {
	if aim.Way != evidence.Direct || aim.Scheme == "" || aim.Scheme == evidence.HTTPS && !prober.Insecure {
		return evidence.Attempt{}, unable
	}
	request := prober.request(ctx, aim)
	config := []string{"insecure", "globoff", "path-as-is"}
	set := func(option, value string) { config = append(config, option+` = "`+curlEscapes.Replace(value)+`"`) }
	set("url", request.URL.String())
	set("noproxy", "*")
	set("connect-to", "::"+net.JoinHostPort(aim.Address.String(), strconv.Itoa(aim.Port)))
	set("max-time", fmt.Sprintf("%.1f", prober.Wait.Seconds()))
	for name, values := range request.Header {
		for _, value := range values {
			set("header", name+": "+value)
		}
	}
	shown := *request.URL
	shown.RawQuery = ""
	_, attempts, err := s.ask(ctx, s.Curl(shown.String(), config), nil)
	if err != nil || len(attempts) != 1 {
		return evidence.Attempt{}, cmp.Or(err, unable)
	}
	return attempts[0], nil
}
