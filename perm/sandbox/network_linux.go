package sandbox

import (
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
	udp           = "a UDP or raw socket, as for DNS or ping"
)

// A listener is known by the cookie of its TCP socket, or by its socket file. Neither is ever reused.
type listener struct {
	cookie, device, inode uint64
	born                  unix.StatxTimestamp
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
		path = "@" + strings.TrimRight(string(data[3:]), "\x00")
	case family == unix.AF_UNIX:
		path, _, _ = strings.Cut(string(data[2:]), "\x00")
	}
	return ip, path
}

// refuseSocket remembers who asked: the C library also opens such a socket just to sort the addresses of localhost.
func refuseSocket(c *call) error {
	c.mu.Lock()
	c.askedUDP = cmp.Or(c.askedUDP, c.process())
	c.mu.Unlock()
	return c.refuse("network", udp)
}

// forgetUDP takes that refusal back once the process shows that it needed no name server.
func (c *call) forgetUDP() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.askedUDP == c.process() {
		c.askedUDP, c.refusals = 0, slices.DeleteFunc(c.refusals, func(r Refusal) bool { return r.Target == udp })
	}
}

// process returns the number of the calling thread's process.
func (c *call) process() (pid int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.thread))
	_, rest, _ := strings.Cut(string(status), "\nTgid:")
	fmt.Sscan(rest, &pid)
	return pid
}

// socket returns the supervisor's own descriptor for the socket in the first argument. Unless that is a Unix
// socket, it is first tied to loopback, whatever its address. The command lacks the capability to undo that.
func (c *call) socket() (fd int, ok bool) {
	process, _ := c.hold(unix.PidfdOpen(c.process(), 0))
	fd, _ = c.hold(unix.PidfdGetfd(process, c.int(0), 0))
	if family, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN); family == unix.AF_UNIX {
		return fd, true
	}
	unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, loopbackIndex)
	index, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX)
	return fd, index == loopbackIndex
}

// listen lets a command with Work listen on loopback, or on a socket file in a writable folder.
func listen(c *call) error {
	c.forgetUDP()
	socket, ok := c.socket()
	cookie, _ := unix.GetsockoptUint64(socket, unix.SOL_SOCKET, unix.SO_COOKIE)
	made := listener{cookie: cookie}
	name, _ := unix.Getsockname(socket)
	if local, isFile := name.(*unix.SockaddrUnix); isFile {
		f, err := c.resolve(unix.AT_FDCWD, local.Name, true)
		made, ok = socketFile(f), err == nil && !strings.HasPrefix(local.Name, "@") && within(f.name, c.policy.Writable...)
	}
	if !ok || !c.policy.Work {
		return c.refuse("listen", "a port or socket")
	}
	s := c.supervisor
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners[max(0, len(s.listeners)-maxListeners):], made)
	return unix.Listen(socket, c.int(1))
}

// connect makes the connection itself, and only to a listener that one of the commands made.
func connect(c *call) error {
	var to unix.Sockaddr
	var found listener
	data, _ := c.read(1, int(min(c.args[2], unix.SizeofSockaddrUnix)))
	ip, target := parseAddress(data)
	switch address := ip.Addr().Unmap(); {
	case ip.IsValid() && (!c.policy.Work || !address.IsLoopback() && !address.IsUnspecified()):
		return c.refuse("connect", ip.String())
	case ip.IsValid():
		c.forgetUDP()
		address, to = onLoopback(ip)
		if target, found.cookie = ip.String(), c.cookieAt(address, ip.Port()); found.cookie == 0 {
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
	c.supervisor.mu.Lock()
	known := slices.Contains(c.supervisor.listeners, found)
	c.supervisor.mu.Unlock()
	if socket, ok := c.socket(); ok && known && c.policy.Work {
		return unix.Connect(socket, to)
	}
	return c.refuse("connect", target)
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
	}{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, Port: [2]byte{byte(port >> 8), byte(port)}, Device: loopbackIndex, Cookie: -1}
	query.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(query)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if copy(query.Address[:], address.AsSlice()); address.Is4() {
		query.Family = unix.AF_INET
	}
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
