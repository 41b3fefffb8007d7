package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

const (
	flagSYN = 0x02
	flagACK = 0x10
	// maxHops is more than the queues that one packet can pass: a cable in, a cable out, the loopback.
	maxHops = 6
)

// sighting is a packet that reached a machine. The zero value is none.
type sighting struct {
	where  string
	packet netstack.Packet
}

func (s sighting) String() string {
	if s.where == "" {
		return "nothing"
	}
	p := s.packet
	return fmt.Sprintf("%s %s:%d → %s:%d at %s", p.Protocol, p.From, p.FromPort, p.To, p.ToPort, s.where)
}

// wire sends single packets through raw sockets, which never send them again, and sees where they arrive.
type wire struct {
	*lab
	taps map[int]string
	// echo sends to itself, in a namespace with no rules.
	echo int
}

func newWire(l *lab) *wire {
	var allowed, one unix.CPUSet
	must(l.t, unix.SchedGetaffinity(0, &allowed))
	for cpu := 0; one.Count() == 0; cpu++ {
		if allowed.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	must(l.t, unix.SchedSetaffinity(0, &one))

	w := &wire{lab: l, taps: map[int]string{}}
	// A raw socket gets what the input hook has let through, and a packet socket what came over the cable.
	w.taps[l.host.lastingSocket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_TCP)] = hostName
	w.taps[l.host.lastingSocket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_UDP)] = hostName
	etherIP := int(binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_IP)))
	for _, p := range peers {
		w.taps[l.namespaces[p.name].lastingSocket(unix.AF_PACKET, unix.SOCK_DGRAM, etherIP)] = p.name
	}

	quiet := newNamespace(l.t)
	quiet.run("", "ip link set lo up")
	w.echo = quiet.lastingSocket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	self := &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: 7}
	must(l.t, unix.Bind(w.echo, self))
	must(l.t, unix.Connect(w.echo, self))
	return w
}

// carry sends a packet from a machine, and returns where it ended up.
func (w *wire) carry(from string, p netstack.Packet, answer bool) sighting {
	protocol := unix.IPPROTO_UDP
	if p.Protocol == evidence.TCP {
		protocol = unix.IPPROTO_TCP
	}
	fd := w.namespaces[from].socket(unix.AF_INET, unix.SOCK_RAW, protocol)
	defer func() { must(w.t, unix.Close(fd)) }()
	if p.From.IsValid() {
		must(w.t, unix.Bind(fd, &unix.SockaddrInet4{Addr: p.From.As4()}))
	}
	must(w.t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_MARK, int(p.Mark)))
	err := unix.Connect(fd, &unix.SockaddrInet4{Addr: p.To.As4()})
	if err == nil {
		own, nameErr := unix.Getsockname(fd)
		must(w.t, nameErr)
		p.From = netip.AddrFrom4(own.(*unix.SockaddrInet4).Addr)
		_, err = unix.Write(fd, segment(p, answer))
	}
	// The sender's own rules and routes stop a packet with one of these.
	if !slices.Contains([]error{nil, unix.EPERM, unix.EINVAL, unix.EACCES, unix.ENETUNREACH, unix.EHOSTUNREACH}, err) {
		w.t.Fatalf("sending %+v from %s: %v", p, from, err)
	}
	w.settle()
	return w.collect()
}

// settle waits for the packet to come to rest, with no time-out. The thread keeps to one CPU, whose queue of received
// packets is first in, first out, so each echo takes the packet at least one hop further.
func (w *wire) settle() {
	for range maxHops {
		_, err := unix.Write(w.echo, []byte{0})
		must(w.t, err)
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			_, err = unix.Read(w.echo, []byte{0})
		}
		must(w.t, err)
	}
}

func (w *wire) collect() sighting {
	var seen sighting
	buffer := make([]byte, 1500)
	for fd, where := range w.taps {
		for {
			n, sender, err := unix.Recvfrom(fd, buffer, unix.MSG_DONTWAIT)
			if errors.Is(err, unix.EAGAIN) {
				break
			}
			must(w.t, err)
			link, fromCable := sender.(*unix.SockaddrLinklayer)
			p, isProbe := parsePacket(buffer[:n])
			if !isProbe || fromCable && link.Pkttype != unix.PACKET_HOST {
				continue
			}
			if seen.where != "" {
				w.t.Fatalf("one packet was seen twice: %v, and at %s", seen, where)
			}
			seen = sighting{where, p}
		}
	}
	return seen
}

func parsePacket(bytes []byte) (p netstack.Packet, isProbe bool) {
	payload := bytes[int(bytes[0]&0xf)*4:]
	switch {
	case bytes[9] == unix.IPPROTO_UDP:
		p.Protocol = evidence.UDP
	case bytes[9] == unix.IPPROTO_TCP && payload[13]&flagSYN != 0:
		p.Protocol = evidence.TCP
	default:
		return p, false
	}
	p.From, p.To = netip.AddrFrom4([4]byte(bytes[12:16])), netip.AddrFrom4([4]byte(bytes[16:20]))
	p.FromPort, p.ToPort = int(binary.BigEndian.Uint16(payload)), int(binary.BigEndian.Uint16(payload[2:]))
	return p, true
}

// segment is an empty UDP datagram, a SYN or the SYN-ACK for it.
func segment(p netstack.Packet, answer bool) []byte {
	bytes := binary.BigEndian.AppendUint32(nil, uint32(p.FromPort<<16|p.ToPort))
	if p.Protocol == evidence.UDP {
		return append(bytes, 0, 8, 0, 0)
	}
	acknowledged, flags := byte(0), byte(flagSYN)
	if answer {
		acknowledged, flags = 2, flagSYN|flagACK
	}
	bytes = append(bytes, 0, 0, 0, 1, 0, 0, 0, acknowledged, 5<<4, flags, 0xff, 0xff, 0, 0, 0, 0)
	summed := slices.Concat(p.From.AsSlice(), p.To.AsSlice(), []byte{0, unix.IPPROTO_TCP, 0, byte(len(bytes))}, bytes)
	sum := 0
	for pair := range slices.Chunk(summed, 2) {
		sum += int(binary.BigEndian.Uint16(pair))
	}
	for sum > 0xffff {
		sum = sum>>16 + sum&0xffff
	}
	binary.BigEndian.PutUint16(bytes[16:], ^uint16(sum))
	return bytes
}
