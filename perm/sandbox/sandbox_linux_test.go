//go:build amd64 || arm64 || riscv64

package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	nobody = 65534
	denied = 3 // the exit status of an attempt that the system refused
)

// The test binary is also the program that confines itself, and the one that is confined.
func TestMain(m *testing.M) {
	Enter(os.Args)
	playRole(os.Args[1:])
	if len(os.Args) < 4 || os.Args[1] != "attempt" {
		os.Exit(m.Run())
	}
	err := attempt(os.Args[2], os.Args[3], os.Args[4:])
	if err == nil {
		os.Exit(0)
	}
	fmt.Println(err)
	if errors.Is(err, fs.ErrPermission) {
		os.Exit(denied)
	}
	os.Exit(1)
}

func attempt(action, target string, rest []string) (err error) {
	switch action {
	case "as-abi": // confine as an older kernel would, then make the attempt in rest
		runtime.LockOSThread()
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		abi, _ := strconv.Atoi(target)
		return errors.Join(kernel{abi: abi, seccomp: true}.confine(Policy{}), attempt(rest[0], rest[1], nil))
	case "write":
		err = os.WriteFile(target, nil, 0o666)
	case "truncate":
		err = os.Truncate(target, 0)
	case "read-truncating":
		_, err = os.OpenFile(target, os.O_RDONLY|os.O_TRUNC, 0)
	case "read":
		_, err = os.ReadFile(target)
	case "trusted-attribute":
		err = unix.Setxattr(target, "trusted.a", nil, 0)
	case "signal":
		pid, _ := strconv.Atoi(target)
		err = syscall.Kill(pid, 0)
	default:
		_, err = net.Dial(action, target)
	}
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func thisKernel(t *testing.T) kernel {
	k, err := probe()
	if err != nil {
		t.Skip(err)
	}
	return k
}

// A stage has a folder to grant and one to withhold, both open to everyone, so that only the
// sandbox can refuse a write.
type stage struct {
	*testing.T
	top, program string
	user         *syscall.Credential
}

// asEachUser runs a test as the current user and, if that is root, as an ordinary one too.
func asEachUser(t *testing.T, test func(stage)) {
	users := map[string]*syscall.Credential{"self": nil}
	if os.Getuid() == 0 {
		users["nobody"] = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	for name, user := range users {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top, err := filepath.EvalSymlinks(t.TempDir())
			must(t, err)
			must(t, os.Chmod(filepath.Dir(top), 0o755))
			// Another process makes the copy: a file that this one had open for writing might not run yet.
			setup := exec.Command("sh", "-c", `umask 0; mkdir in out out/empty; echo old > out/file; cp "$0" program; chmod 755 . program`, os.Args[0])
			setup.Dir = top
			must(t, setup.Run())
			test(stage{t, top, top + "/program", user})
		})
	}
}

func (s stage) run(argv ...string) (status int, output string) {
	s.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.SysProcAttr = s.top, &syscall.SysProcAttr{Credential: s.user}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		s.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), string(out)
}

func (s stage) confined(p Policy, argv ...string) (status int, output string) {
	s.Helper()
	return s.run(append([]string{s.program}, p.Wrap(argv)[1:]...)...)
}

func TestWrites(t *testing.T) {
	thisKernel(t)
	asEachUser(t, func(s stage) {
		policy := Policy{Writable: []string{s.top + "/in", s.top + "/missing"}}
		const permitted = "cd in && mkdir -p a/b && cat ../out/file > a/f && : > a/f && mv a/f a/b && ln -s f l && mkfifo p && rm -r a && echo > /dev/null"
		if status, output := s.confined(policy, "sh", "-c", permitted); status != 0 {
			s.Errorf("work inside the writable folder failed: %s", output)
		}
		for _, script := range []string{
			"echo > out/new", "echo >> out/file", "rm -f out/file", "mv out/file in", "rmdir out/empty", "mkdir out/new", "ln -s a out/new",
			"ln -s ../out/file in/link && echo > in/link", "ln out/file in/hard && echo > in/hard", "sh -c 'echo > out/new' & wait $!",
			"./program attempt truncate out/file", "./program attempt read-truncating out/file", "mknod in/null c 1 3",
			"./program " + marker + " network " + s.top + " -- sh -c 'echo > out/new'",
		} {
			if status, _ := s.confined(policy, "sh", "-c", script); status == 0 {
				s.Errorf("%q was not refused", script)
			}
		}
		if status, output := s.run("sh", "-c", "ls out; cat out/file; echo > out/new"); status != 0 || output != "empty\nfile\nold\n" {
			s.Errorf("afterwards, without the sandbox: status %d, %q", status, output)
		}
	})
}

func TestNetworkAndSignals(t *testing.T) {
	k := thisKernel(t)
	asEachUser(t, func(s stage) {
		listen := func(network, address string) string {
			listener, err := net.Listen(network, address)
			must(s.T, err)
			s.Cleanup(func() { listener.Close() })
			return listener.Addr().String()
		}
		udp, err := net.ListenPacket("udp", "127.0.0.1:0")
		must(s.T, err)
		defer udp.Close()
		socket := listen("unix", s.top+"/s")
		must(s.T, os.Chmod(socket, 0o777))
		for _, c := range []struct {
			network, address string
			blocked          bool
		}{
			{"tcp", listen("tcp", "127.0.0.1:0"), k.seccomp || k.abi >= abiTCP},
			{"udp", udp.LocalAddr().String(), k.seccomp},
			{"unix", socket, k.abi >= abiUnixPath},
			{"unix", listen("unix", "@"+s.top), k.abi >= abiScopes},
		} {
			if status, output := s.confined(Policy{}, s.program, "attempt", c.network, c.address); (status == denied) != c.blocked {
				s.Errorf("%+v: status %d, %s", c, status, output)
			}
			if status, output := s.confined(Policy{Network: true}, s.program, "attempt", c.network, c.address); status != 0 {
				s.Errorf("%+v with the network open: %s", c, output)
			}
		}
		if status, _ := s.confined(Policy{}, s.program, "attempt", "signal", strconv.Itoa(os.Getpid())); k.abi >= abiScopes && status != denied {
			s.Error("a confined command can signal its parent")
		}
	})
}

func TestOlderKernelsStillConfineWrites(t *testing.T) {
	k := thisKernel(t)
	if !k.seccomp {
		t.Skip("there is no seccomp filter on this machine")
	}
	asEachUser(t, func(s stage) {
		for abi := 1; abi <= min(k.abi, abiTCP); abi++ {
			for action, want := range map[string]int{"write": denied, "truncate": denied, "read-truncating": denied, "read": 0} {
				if status, output := s.run(s.program, "attempt", "as-abi", strconv.Itoa(abi), action, "out/file"); status != want {
					s.Errorf("ABI %d, %s: status %d, %s", abi, action, status, output)
				}
			}
		}
	})
}

func TestNothingRunsIfConfinementFails(t *testing.T) {
	thisKernel(t)
	asEachUser(t, func(s stage) {
		must(s.T, os.Symlink("out", s.top+"/swapped"))
		status, output := s.confined(Policy{Writable: []string{s.top + "/swapped"}}, "echo", "ran")
		if status != cannotRun || !strings.HasPrefix(output, "crucible: sandbox: "+s.top+"/swapped") {
			s.Errorf("a link as a writable folder gave status %d, %q", status, output)
		}
	})
}

func TestRootLosesItsPowersOverTheMachine(t *testing.T) {
	thisKernel(t)
	argv := Policy{}.Wrap([]string{"sed", "-n", "s/^CapPrm:.//p", "/proc/self/status"})
	output, err := exec.Command(argv[0], argv[1:]...).Output()
	must(t, err)
	held, err := strconv.ParseUint(strings.TrimSpace(string(output)), 16, 64)
	must(t, err)
	if held&(1<<unix.CAP_SYS_ADMIN|1<<unix.CAP_SYS_MODULE|1<<unix.CAP_SYS_BOOT|1<<unix.CAP_NET_ADMIN) != 0 {
		t.Errorf("a confined command holds the capabilities %x", held)
	}
}

func TestReportIsHonest(t *testing.T) {
	for _, c := range []struct {
		kernel        kernel
		network       bool
		blocked, open string
	}{
		{kernel{abi: 9, seccomp: true}, false, "UDP", "reads"},
		{kernel{abi: 9, seccomp: true}, true, "signals", "the network"},
		{kernel{abi: 6, seccomp: true}, false, "TCP", "Unix sockets"},
		{kernel{abi: 4}, false, "TCP", "UDP"},
		{kernel{abi: 3}, false, "writes", "TCP"},
	} {
		report := c.kernel.describe(c.network)
		if blocked, open, _ := strings.Cut(report, "Not blocked"); !strings.Contains(blocked, c.blocked) || !strings.Contains(open, c.open) {
			t.Errorf("%+v: %s", c, report)
		}
	}
	if (kernel{abi: 2}).usable() == nil {
		t.Error("a kernel that lets any file be truncated counts as usable")
	}
}
