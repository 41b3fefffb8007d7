package gather

import (
	"context"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/lasthop/lasthop/internal/evidence"
)

// rawServer handles each connection itself, once the request has begun to arrive.
func rawServer(t *testing.T, address string, handle func(*net.TCPConn)) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Skipf("cannot listen on %s: %v", address, err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = connection.Read(make([]byte, 4096))
			handle(connection.(*net.TCPConn))
			_ = connection.Close()
		}
	}()
	return listener
}

func say(text string) func(*net.TCPConn) {
	return func(connection *net.TCPConn) { _, _ = io.WriteString(connection, text) }
}

func aimAt(listener net.Listener, scheme, name string) evidence.Aim {
	socket := netip.MustParseAddrPort(listener.Addr().String())
	return evidence.Aim{Way: evidence.Direct, Address: socket.Addr(), Port: int(socket.Port()), Scheme: scheme, Name: name, Host: name, Path: "/"}
}

func TestOutcomesAreToldApart(t *testing.T) {
	const v4 = "127.0.0.1:0"
	for _, c := range []struct {
		address, scheme string
		handle          func(*net.TCPConn)
		want            evidence.Outcome
	}{
		{v4, "http", say("HTTP/1.1 204 No Content\r\n\r\n"), evidence.Answered},
		{"[::1]:0", "http", say("HTTP/1.1 204 No Content\r\n\r\n"), evidence.Answered},
		{v4, "http", nil, evidence.Refused},
		{v4, "", nil, evidence.Refused},
		{v4, "", say(""), evidence.Connected},
		{v4, "http", say(""), evidence.Closed},
		{v4, "http", func(connection *net.TCPConn) { _ = connection.SetLinger(0) }, evidence.Reset},
		{v4, "http", func(connection *net.TCPConn) { _, _ = io.Copy(io.Discard, connection) }, evidence.Silent},
		{v4, "http", say("SSH-2.0-OpenSSH\r\n"), evidence.NotHTTP},
		{v4, "http", say("HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\nshort"), evidence.Cut},
		{v4, "https", say("HTTP/1.1 400 Bad Request\r\n\r\n"), evidence.NotTLS},
	} {
		t.Run(string(c.want), func(t *testing.T) {
			listener, prober := rawServer(t, c.address, c.handle), &Prober{Wait: time.Minute}
			if c.handle == nil {
				_ = listener.Close()
			}
			if c.want == evidence.Silent {
				prober.Wait = time.Second
			}
			if got, err := prober.fromHere(t.Context(), aimAt(listener, c.scheme, "a.test")); err != nil || got.Outcome != c.want {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}

func TestAConnectionThatIsNeverMadeTimesOut(t *testing.T) {
	never := func(ctx context.Context, _, _ string) (net.Conn, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if got := (&Prober{Wait: time.Millisecond}).send(t.Context(), evidence.Aim{Scheme: "http", Name: "a.test"}, never); got.Outcome != evidence.TimedOut {
		t.Errorf("got %+v", got)
	}
}

func TestNoRequestIsSentToAnUnverifiedServer(t *testing.T) {
	requests := make(chan struct{}, 8)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- struct{}{}
		http.NotFound(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	for _, c := range []struct {
		prober       Prober
		scheme, name string
		want         evidence.Outcome
		signature    evidence.Signature
	}{
		{Prober{Roots: x509.NewCertPool()}, "https", "example.com", evidence.Untrusted, ""},
		{Prober{Roots: roots}, "https", "other.test", evidence.WrongName, ""},
		{Prober{}, "http", "example.com", evidence.Answered, evidence.WantsTLS},
		{Prober{Roots: roots}, "https", "example.com", evidence.Answered, evidence.GoNotFound},
		{Prober{Insecure: true}, "https", "other.test", evidence.Answered, evidence.GoNotFound},
	} {
		c.prober.Wait = time.Minute
		got, _ := c.prober.fromHere(t.Context(), aimAt(server.Listener, c.scheme, c.name))
		if got.Outcome != c.want || got.Reply.Signature != c.signature || (got.Certificate != nil) != (c.scheme == "https") {
			t.Errorf("%s://%s: got %+v", c.scheme, c.name, got)
		}
	}
	if len(requests) != 2 {
		t.Errorf("the server saw %d requests, want 2", len(requests))
	}
}

func TestPortOwnerIsThisProcess(t *testing.T) {
	port, host := aimAt(rawServer(t, "127.0.0.1:0", say("")), "", "").Port, &evidence.Host{}
	if err := ThisMachine(os.Getenv, time.Minute).portOwner(t.Context(), port, host); err != nil {
		t.Fatal(err)
	}
	if len(host.Listeners) != 1 || host.Listeners[0].PID != os.Getpid() || host.Processes[os.Getpid()].Program != "gather.test" {
		t.Errorf("got %+v", host)
	}
}
