package sandbox

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	socketType    = 0xf // the part of a socket's type that is not flags
	loopbackIndex = 1
	maxListeners  = 1 << 14
	udp           = "UDP, such as a DNS query"
)

// A listener is known by the cookie of its TCP socket, or by its socket file. Neither is ever reused.
type listener struct {
	cookie, device, inode uint64
	born                  unix.StatxTimestamp
}

func (s *Supervisor) remember(l listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners[max(0, len(s.listeners)-maxListeners):], l)
}

func (s *Supervisor) knows(l listener) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.listeners, l)
}

func socketFile(f file) listener {
	var info unix.Statx_t
	unix.Statx(unix.AT_FDCWD, f.handle, 0, unix.STATX_INO|unix.STATX_BTIME, &info)
	return listener{0, unix.Mkdev(info.Dev_major, info.Dev_minor), info.Ino, info.Btime}
}

// parseAddress reads a sockaddr. It gives an IP address, a path, "@" and an abstract name, or nothing.
func parseAddress(data []byte) (ip netip.AddrPort, path string) {
	if len(data) < 3 {
		return ip, ""
	}
	switch family := binary.NativeEndian.Uint16(data); {
	case family == unix.AF_INET && len(data) >= 8:
		ip = netip.AddrPortFrom(netip.AddrFrom4([4]byte(data[4:])), binary.BigEndian.Uint16(data[2:]))
	case family == unix.AF_INET6 && len(data) >= 24:
		ip = netip.AddrPortFrom(netip.AddrFrom16([16]byte(data[8:])), binary.BigEndian.Uint16(data[2:]))
	case family == unix.AF_UNIX && data[2] == 0:
		path = "@" + string(bytes.TrimRight(data[3:], "\x00"))
	case family == unix.AF_UNIX:
		path, _, _ = strings.Cut(string(data[2:]), "\x00")
	}
	return ip, path
}

// address returns what bind or connect was given.
func (c *call) address() (ip netip.AddrPort, path string) {
	data, _ := c.read(1, int(min(c.args[2], unix.SizeofSockaddrUnix)))
	if ip, path = parseAddress(data); ip.IsValid() {
		c.forgetUDP()
	}
	return ip, path
}

// process returns the number of the calling thread's process.
func (c *call) process() (pid int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.thread))
	_, rest, _ := strings.Cut(string(status), "\nTgid:")
	fmt.Sscan(rest, &pid)
	return pid
}

// socket returns the supervisor's own descriptor for the socket in the first argument.
func (c *call) socket() (int, error) {
	process, err := c.hold(unix.PidfdOpen(c.process(), 0))
	if err != nil {
		return -1, err
	}
	return c.hold(unix.PidfdGetfd(process, c.int(0), 0))
}

func (c *call) refuse(what, target string) error {
	c.note(what, target)
	return unix.EACCES
}

func refuseSocket(c *call) error {
	switch kind := c.int(1) & socketType; {
	case c.int(2) == unix.IPPROTO_MPTCP: // Go tries it first, and falls back to TCP
		return unix.EPROTONOSUPPORT
	case c.int(0) == unix.AF_PACKET || kind != unix.SOCK_DGRAM || c.int(2) != 0 && c.int(2) != unix.IPPROTO_UDP:
		return c.refuse("network", "a raw socket, or one of another protocol")
	}
	pid := c.process()
	c.mu.Lock()
	c.askedUDP = cmp.Or(c.askedUDP, pid)
	c.mu.Unlock()
	return c.refuse("network", udp)
}

// forgetUDP takes a refusal back once its process has an address: it was only sorting those of localhost.
func (c *call) forgetUDP() {
	pid := c.process()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.askedUDP == pid {
		c.askedUDP, c.refusals = 0, slices.DeleteFunc(c.refusals, func(r Refusal) bool { return r.Target == udp })
	}
}

// bind keeps a command from taking a name that it could not listen on. A race gains it only the name.
func bind(c *call) error {
	ip, path := c.address()
	switch {
	case ip.Port() != 0 && !c.policy.Work:
		return c.refuse("listen", ip.String())
	case strings.HasPrefix(path, "@"):
		return c.refuse("listen", path)
	case path != "":
		f, _ := c.resolve(unix.AT_FDCWD, path, true)
		c.noteWrite(f)
	}
	return proceed
}

// listen lets a command with Work listen on loopback, or on a socket file in a writable folder.
func listen(c *call) error {
	socket, err := c.socket()
	if err != nil || !c.policy.Work {
		return c.refuse("listen", "a socket")
	}
	var made listener
	name, _ := unix.Getsockname(socket)
	if local, ok := name.(*unix.SockaddrUnix); ok {
		f, err := c.resolve(unix.AT_FDCWD, local.Name, true)
		if err != nil || strings.HasPrefix(local.Name, "@") || !within(f.name, c.policy.Writable...) {
			return c.refuse("listen", local.Name)
		}
		made = socketFile(f)
	} else if made.cookie, err = unix.GetsockoptUint64(socket, unix.SOL_SOCKET, unix.SO_COOKIE); err != nil || !tieToLoopback(socket) {
		return c.refuse("listen", "a socket")
	}
	c.supervisor.remember(made)
	return unix.Listen(socket, c.int(1))
}

// tieToLoopback keeps a socket off the network, whatever its address. Undoing it needs a capability.
func tieToLoopback(socket int) bool {
	unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, loopbackIndex)
	index, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX)
	return index == loopbackIndex
}

// connect makes the connection itself, and only to a listener that one of the commands made.
func connect(c *call) error {
	var to unix.Sockaddr
	var found listener
	ip, target := c.address()
	switch address := ip.Addr().Unmap(); {
	case ip.IsValid() && (!c.policy.Work || !address.IsLoopback() && !address.IsUnspecified()):
		return c.refuse("connect", ip.String())
	case ip.IsValid():
		target = ip.String()
		address, to = onLoopback(ip)
		if found.cookie = c.cookieAt(address, ip.Port()); found.cookie == 0 {
			return unix.ECONNREFUSED // as it would be outside
		}
	case target == "" || target[0] == '@':
		return c.refuse("connect", cmp.Or(target, "an address"))
	default:
		f, err := c.resolve(unix.AT_FDCWD, target, false)
		if err != nil {
			return err
		}
		target, to, found = f.name, &unix.SockaddrUnix{Name: f.handle}, socketFile(f)
	}
	socket, err := c.socket()
	if err != nil || !c.policy.Work || !c.supervisor.knows(found) || ip.IsValid() && !tieToLoopback(socket) {
		return c.refuse("connect", target)
	}
	return c.asCommand(func() error { return unix.Connect(socket, to) })
}

// onLoopback spells out an unspecified address, whose meaning would depend on the socket.
func onLoopback(ip netip.AddrPort) (netip.Addr, unix.Sockaddr) {
	address := ip.Addr().Unmap()
	if address == netip.IPv6Unspecified() {
		address = netip.IPv6Loopback()
	} else if address.IsUnspecified() {
		address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	if ip.Addr().Is4() {
		return address, &unix.SockaddrInet4{Port: int(ip.Port()), Addr: address.As4()}
	}
	return address, &unix.SockaddrInet6{Port: int(ip.Port()), Addr: address.As16()}
}

// cookieAt asks the kernel which listener would get a connection to the address. It is 0 if none would.
func (c *call) cookieAt(address netip.Addr, port uint16) uint64 {
	query := struct { // inet_diag_req_v2
		unix.NlMsghdr
		Family, Protocol uint8
		_                [6]byte
		Port, _          [2]byte
		Address, _       [16]byte
		Device           uint32
		Cookie           int64
	}{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, Device: loopbackIndex, Cookie: -1}
	query.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(query)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if address.Is4() {
		query.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(query.Port[:], port)
	copy(query.Address[:], address.AsSlice())
	request, _ := binary.Append(nil, binary.NativeEndian, query)
	diag, _ := c.hold(unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG))
	unix.Write(diag, request)
	const typeOffset, cookieOffset = 4, unix.SizeofNlMsghdr + 44 // in inet_diag_msg
	reply := make([]byte, 1<<10)
	if unix.Read(diag, reply); binary.NativeEndian.Uint16(reply[typeOffset:]) != unix.SOCK_DIAG_BY_FAMILY {
		return 0
	}
	return binary.NativeEndian.Uint64(reply[cookieOffset:])
}
