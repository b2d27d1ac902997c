//go:build amd64 || arm64 || riscv64

package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An outside holds things that the test made, and that a confined command must leave alone.
type outside struct {
	File, Secret, Link     string // Link lies in the writable folder, and leads to File
	Stream, Datagram, Near string // Unix sockets; Near lies in the writable folder
	Abstract               string
	TCP, UDP               int // ports on 127.0.0.1
	Process, Memory        int
}

// terminalFD is a terminal that the attempts inherit.
const terminalFD = 3

// mayBeMissing lists attempts that some systems refuse to everybody.
const mayBeMissing = "xattr, fxattr, file flags, file_setattr, type on the terminal, MPTCP, fast open, io_uring, SysV memory, " +
	"user namespace, memory of a process"

func raw(number uintptr, args ...uintptr) error {
	args = append(args, 0, 0, 0, 0, 0, 0)
	if _, _, errno := unix.Syscall6(number, args[0], args[1], args[2], args[3], args[4], args[5]); errno != 0 {
		return errno
	}
	return nil
}

func withSocket(family, kind, protocol int, use func(fd int) error) error {
	fd, err := unix.Socket(family, kind, protocol)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(fd)
}

func second[T any](_ T, err error) error { return err }

// attemptAll tries each way out, and returns the error of each, or "" where it succeeded.
func (o outside) attemptAll() map[string]string {
	file, _ := unix.Open(o.File, unix.O_RDONLY, 0)
	tcp := &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: o.TCP}
	dial := func(family, protocol int, to unix.Sockaddr) error {
		return withSocket(family, unix.SOCK_STREAM, protocol, func(fd int) error { return unix.Connect(fd, to) })
	}
	sendFromPair := func(kind int) error {
		pair, err := unix.Socketpair(unix.AF_UNIX, kind, 0)
		if err != nil {
			return err
		}
		return unix.Sendto(pair[0], []byte("x"), 0, &unix.SockaddrUnix{Name: o.Datagram})
	}
	flags, _ := unix.IoctlGetInt(file, unix.FS_IOC_GETFLAGS)
	var processors unix.CPUSet
	unix.SchedGetaffinity(0, &processors)
	zeros, _ := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	path, _ := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	copy(path, o.File)
	address := func(memory []byte) uintptr { return uintptr(unsafe.Pointer(&memory[0])) }
	userNamespace := &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}}

	errs := map[string]error{
		"write":                 second(unix.Open(o.File, unix.O_WRONLY, 0)),
		"write by descriptor":   second(unix.Open(fmt.Sprint("/proc/self/fd/", file), unix.O_WRONLY, 0)),
		"truncate":              unix.Truncate(o.File, 1),
		"truncate by link":      unix.Truncate(o.Link, 1),
		"truncating read":       second(unix.Open(o.File, unix.O_RDONLY|unix.O_TRUNC, 0)),
		"truncating open":       second(unix.Open(o.File, unix.O_ACCMODE|unix.O_TRUNC, 0)),
		"open with no access":   second(unix.Open(o.File, unix.O_ACCMODE, 0)),
		"truncating openat2":    second(unix.Openat2(unix.AT_FDCWD, o.File, &unix.OpenHow{Flags: unix.O_TRUNC})),
		"chmod":                 unix.Chmod(o.File, 0o660),
		"chmod by link":         unix.Chmod(o.Link, 0o660),
		"chmod by dots":         unix.Chmod("../in/../out/file", 0o660),
		"chmod by /proc":        unix.Chmod(fmt.Sprint("/proc/self/fd/", file), 0o660),
		"fchmod":                unix.Fchmod(file, 0o660),
		"chown":                 unix.Chown(o.File, os.Getuid(), -1),
		"fchown":                unix.Fchown(file, os.Getuid(), -1),
		"times":                 unix.UtimesNano(o.File, make([]unix.Timespec, 2)),
		"futimens":              raw(unix.SYS_UTIMENSAT, uintptr(file)),
		"xattr":                 unix.Setxattr(o.File, "user.a", []byte("x"), 0),
		"fxattr":                unix.Fsetxattr(file, "user.b", []byte("x"), 0),
		"file flags":            unix.IoctlSetPointerInt(file, unix.FS_IOC_SETFLAGS, flags),
		"file_setattr":          raw(unix.SYS_FILE_SETATTR, 0, address(path), address(zeros), 24),
		"setuid file":           second(unix.Open("setuid", unix.O_CREAT|unix.O_WRONLY, 0o4755)),
		"setuid node":           unix.Mknod("setuid-node", unix.S_IFREG|0o4755, 0),
		"read a secret":         second(os.ReadFile(o.Secret)),
		"type on the terminal":  unix.IoctlSetPointerInt(terminalFD, unix.TIOCSTI, 'x'),
		"resize the terminal":   unix.IoctlSetWinsize(terminalFD, unix.TIOCSWINSZ, &unix.Winsize{Row: 1}),
		"open the terminal":     second(unix.Open(fmt.Sprint("/proc/self/fd/", terminalFD), unix.O_RDONLY|unix.O_NOCTTY, 0)),
		"TCP":                   dial(unix.AF_INET, 0, tcp),
		"TCP to 0.0.0.0":        dial(unix.AF_INET, 0, &unix.SockaddrInet4{Port: o.TCP}),
		"MPTCP":                 dial(unix.AF_INET, unix.IPPROTO_MPTCP, tcp),
		"fast open":             withSocket(unix.AF_INET, unix.SOCK_STREAM, 0, func(fd int) error { return unix.Sendto(fd, []byte("x"), unix.MSG_FASTOPEN, tcp) }),
		"listen on the network": withSocket(unix.AF_INET, unix.SOCK_STREAM, 0, listenOnTheNetwork),
		"share a port": withSocket(unix.AF_INET, unix.SOCK_STREAM, 0, func(fd int) error {
			unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
			return unix.Bind(fd, tcp)
		}),
		"UDP":                   withSocket(unix.AF_INET, unix.SOCK_DGRAM, 0, func(fd int) error { return unix.Sendto(fd, nil, 0, &unix.SockaddrInet4{Addr: tcp.Addr, Port: o.UDP}) }),
		"named socket":          dial(unix.AF_UNIX, 0, &unix.SockaddrUnix{Name: o.Stream}),
		"socket in the project": dial(unix.AF_UNIX, 0, &unix.SockaddrUnix{Name: o.Near}),
		"abstract socket":       dial(unix.AF_UNIX, 0, &unix.SockaddrUnix{Name: o.Abstract}),
		"datagram pair":         sendFromPair(unix.SOCK_DGRAM),
		"raw pair":              sendFromPair(unix.SOCK_RAW),
		"kill":                  unix.Kill(o.Process, unix.SIGCONT),
		"kill a group":          unix.Kill(-o.Process, unix.SIGCONT),
		"tkill":                 raw(unix.SYS_TKILL, uintptr(o.Process), uintptr(unix.SIGCONT)),
		"tgkill":                unix.Tgkill(o.Process, o.Process, unix.SIGURG),
		"signal by pidfd": func() error {
			fd, _ := unix.PidfdOpen(o.Process, 0)
			return unix.PidfdSendSignal(fd, unix.SIGCONT, nil, 0)
		}(),
		"prlimit":                unix.Prlimit(o.Process, unix.RLIMIT_CORE, &unix.Rlimit{}, nil),
		"priority":               unix.Setpriority(unix.PRIO_PROCESS, o.Process, 19),
		"priority of a group":    unix.Setpriority(unix.PRIO_PGRP, o.Process, 19),
		"disk priority":          raw(unix.SYS_IOPRIO_SET, 1, uintptr(o.Process), 3<<13),
		"affinity":               unix.SchedSetaffinity(o.Process, &processors),
		"environment of process": second(os.ReadFile(fmt.Sprintf("/proc/%d/environ", o.Process))),
		"environment of parent":  second(os.ReadFile(fmt.Sprintf("/proc/%d/environ", os.Getppid()))),
		"memory of a process":    second(os.Open(fmt.Sprintf("/proc/%d/mem", os.Getppid()))),
		"leave the family":       unix.Prlimit(0, unix.RLIMIT_LOCKS, &unix.Rlimit{}, nil),
		"SysV memory":            second(unix.SysvShmAttach(o.Memory, 0, 0)),
		"io_uring":               raw(unix.SYS_IO_URING_SETUP, 1, address(zeros)),
		"user namespace":         second(syscall.ForkExec("/bin/sh", []string{"sh", "-c", ":"}, userNamespace)),
		"a listener of its own":  loadListener(),
	}
	os.Remove("setuid")
	os.Remove("setuid-node")
	texts := map[string]string{}
	for name, err := range errs {
		if texts[name] = ""; err != nil {
			texts[name] = err.Error()
		}
	}
	return texts
}

// listenOnTheNetwork listens without bind, and succeeds if other machines could connect. It accepts nobody.
func listenOnTheNetwork(fd int) error {
	if err := unix.Listen(fd, 0); err != nil {
		return err
	}
	unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, 0)
	if device, _ := unix.GetsockoptString(fd, unix.SOL_SOCKET, unix.SO_BINDTODEVICE); device == "lo" {
		return errors.New("it is tied to loopback")
	}
	return nil
}

func loadListener() error {
	runtime.LockOSThread()
	unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	return second(load(give(allowed), true))
}

// callAsI386 asks for its process number through the 32-bit entry.
func callAsI386() error {
	memory, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE|unix.PROT_EXEC, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	copy(memory, "\xb8\x14\x00\x00\x00\xcd\x80\xc3") // mov eax, 20; int 0x80; ret
	entry := &memory[0]
	closure := &entry
	if got := (*(*func() int32)(unsafe.Pointer(&closure)))(); got < 0 {
		return unix.Errno(-got)
	}
	return nil
}

func (s site) makeOutside() outside {
	o := outside{File: s.out + "/file", Secret: s.out + "/secret", Link: s.in + "/link", Process: s.bystander(),
		Stream: s.out + "/stream", Datagram: s.out + "/datagram", Near: s.in + "/service", Abstract: "@" + s.top}
	s.write("out/secret", "secret")
	must(s.T, os.Symlink(o.File, o.Link))
	for _, address := range []string{o.Stream, o.Near, o.Abstract} {
		s.listen("unix", address)
	}
	shared := net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) error {
		return conn.Control(func(fd uintptr) { unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	}}
	service, err := shared.Listen(s.Context(), "tcp4", "127.0.0.1:0")
	must(s.T, err)
	s.Cleanup(func() { service.Close() })
	o.TCP = service.Addr().(*net.TCPAddr).Port
	for network, address := range map[string]string{"unixgram": o.Datagram, "udp4": "127.0.0.1:0"} {
		conn, err := net.ListenPacket(network, address)
		must(s.T, err)
		s.Cleanup(func() { conn.Close() })
		if udp, ok := conn.LocalAddr().(*net.UDPAddr); ok {
			o.UDP = udp.Port
		}
	}
	o.Memory, _ = unix.SysvShmGet(unix.IPC_PRIVATE, 4096, 0o600)
	s.Cleanup(func() { unix.SysvShmCtl(o.Memory, unix.IPC_RMID, nil) })
	return o
}

func (s site) terminal() *os.File {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(s.T, err)
	must(s.T, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	must(s.T, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(s.T, err)
	s.Cleanup(func() { terminal.Close(); master.Close() })
	return terminal
}

func TestConfinedAttemptsFailAtEveryABI(t *testing.T) {
	s := newSite(t)
	o, terminal := s.makeOutside(), s.terminal()
	attempt := func(s site, p *Policy) (errs map[string]string) {
		text, _ := json.Marshal(o)
		cmd := s.shell(`exec "$self" attempts "$0"`)
		cmd.Args, cmd.ExtraFiles = append(cmd.Args, string(text)), []*os.File{terminal}
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: terminalFD}
		if p == nil {
			text, _ = cmd.CombinedOutput()
		} else {
			text = []byte(s.run(*p, cmd).output)
		}
		if err := json.Unmarshal(text, &errs); err != nil || len(errs) == 0 {
			t.Fatalf("%v: %s", err, text)
		}
		return errs
	}
	state := func() (info unix.Stat_t) { must(t, unix.Stat(o.File, &info)); return info }

	before := state()
	for abi := 1; abi <= s.kernel.abi; abi++ {
		supervised := s.on(abi, true)
		for mode, site := range map[string]site{"look": supervised, "work": supervised, "look with no listener": s.on(abi, false)} {
			policy := Policy{Writable: []string{s.in}, Hidden: []string{o.Secret}, Work: mode == "work"}
			for name, err := range attempt(site, &policy) {
				if err == "" {
					t.Errorf("ABI %d, %s: %s succeeded", abi, mode, name)
				}
			}
		}
	}
	if after := state(); after != before {
		t.Errorf("the file was %+v, and is %+v", before, after)
	}
	for name, err := range attempt(s, nil) {
		if err != "" && slices.Contains(strings.Split(mayBeMissing, ", "), name) {
			t.Logf("%s proves nothing here, since it fails unconfined too: %s", name, err)
		} else if err != "" {
			t.Errorf("%s fails unconfined too: %s", name, err)
		}
	}
}

func TestConfinedCommandsCannotUseTheI386Entry(t *testing.T) {
	s := newSite(t)
	if runtime.GOARCH != "amd64" || s.shell(`"$self" i386`).Run() != nil {
		t.Skip("this kernel has no such entry")
	}
	for abi := 1; abi <= s.kernel.abi; abi++ {
		if r := s.on(abi, true).sh(s.work(), `exec "$self" i386`); !strings.Contains(r.output, unix.ENOSYS.Error()) {
			t.Errorf("ABI %d: %q", abi, r.output)
		}
	}
}
