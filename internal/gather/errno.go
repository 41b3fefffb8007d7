package gather

import (
	"errors"
	"syscall"

	"github.com/lasthop/lasthop/internal/evidence"
)

// Winsock has numbers of its own, which Go does not map onto the POSIX ones.
const (
	wsaNetUnreachable  syscall.Errno = 10051
	wsaAborted         syscall.Errno = 10053
	wsaReset           syscall.Errno = 10054
	wsaTimedOut        syscall.Errno = 10060
	wsaRefused         syscall.Errno = 10061
	wsaHostUnreachable syscall.Errno = 10065
)

var errnoOutcomes = map[syscall.Errno]evidence.Outcome{
	syscall.ECONNREFUSED: evidence.Refused, wsaRefused: evidence.Refused,
	syscall.ECONNRESET: evidence.Reset, syscall.EPIPE: evidence.Reset, wsaReset: evidence.Reset, wsaAborted: evidence.Reset,
	syscall.ETIMEDOUT: evidence.TimedOut, wsaTimedOut: evidence.TimedOut,
	syscall.EHOSTUNREACH: evidence.Unreachable, syscall.ENETUNREACH: evidence.Unreachable,
	wsaHostUnreachable: evidence.Unreachable, wsaNetUnreachable: evidence.Unreachable,
}

// systemOutcome is empty for an error that is not the system's, or that says nothing of the peer.
func systemOutcome(err error) evidence.Outcome {
	var errno syscall.Errno
	if errors.As(err, &errno) {
		return errnoOutcomes[errno]
	}
	return ""
}
