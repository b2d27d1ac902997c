//go:build amd64 || arm64 || riscv64

package sandbox

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// playRole lets the test binary stand in for the programs that a command runs. It returns if it is to run tests.
func playRole(args []string) {
	if len(args) == 0 {
		return
	}
	var err error
	switch args[0] {
	case "attempts":
		var o outside
		if err = json.Unmarshal([]byte(args[1]), &o); err == nil {
			err = json.NewEncoder(os.Stdout).Encode(o.attemptAll())
		}
	case "i386":
		err = callAsI386()
	case "serve": // network, address, and the file that gets the address
		var l net.Listener
		if l, err = net.Listen(args[1], args[2]); err == nil {
			os.WriteFile(args[3]+".new", []byte(l.Addr().String()), 0o666)
			os.Rename(args[3]+".new", args[3])
			err = http.Serve(l, nil)
		}
	case "dial":
		_, err = net.Dial(args[1], args[2])
	case "sort-and-listen": // as the C library does for a name with two addresses
		unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
		_, err = net.Listen("tcp4", "127.0.0.1:0")
	case "probe-ipv6": // as libcurl does
		if _, refusal := unix.Socket(unix.AF_INET6, unix.SOCK_DGRAM, 0); refusal == nil {
			err = unix.EEXIST
		}
	case "stall":
		err = connectToFullBacklog()
	case "supervise": // be crucible, with one command
		var s *Supervisor
		if s, err = Probe(); err == nil {
			fmt.Println("no work:", s.NoWork != nil)
			cmd := exec.Command("sh", "-c", args[2])
			cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
			if _, err = s.Start(Policy{Writable: []string{args[1]}}, cmd); err == nil {
				err = cmd.Wait()
			}
		}
	default:
		return
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A site is a folder with "in", which commands may write, and "out", which they may not.
type site struct {
	*testing.T
	*Supervisor
	top, in, out string
}

func newSite(t *testing.T) site {
	t.Helper()
	s, err := Probe()
	if err != nil {
		t.Skip(err)
	}
	if s.NoWork != nil {
		t.Skip(s.NoWork)
	}
	t.Cleanup(s.Close)
	top, err := os.MkdirTemp("", "site") // short enough for the path of a socket
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(top) })
	top, err = filepath.EvalSymlinks(top)
	must(t, err)
	made := site{t, s, top, top + "/in", top + "/out"}
	must(t, os.Mkdir(made.in, 0o777))
	must(t, os.Mkdir(made.out, 0o777))
	made.write("out/file", "old\n")
	return made
}

func (s site) look() Policy { return Policy{Writable: []string{s.in}} }
func (s site) work() Policy { return Policy{Writable: []string{s.in}, Work: true} }

// on returns the site with a supervisor that takes the kernel for an older or poorer one.
func (s site) on(abi int, listener bool) site {
	older, err := kernel{abi: abi, seccomp: true, listener: listener}.supervisor()
	must(s.T, err)
	s.Cleanup(older.Close)
	s.Supervisor = older
	return s
}

// oldAndNew runs a test without Landlock's scopes, and with all that this kernel has.
func oldAndNew(t *testing.T, test func(site)) {
	for name, highest := range map[string]int{"old": abiMoves, "new": 1 << 10} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			test(s.on(min(s.kernel.abi, highest), true))
		})
	}
}

func (s site) write(name, content string) {
	s.Helper()
	path := filepath.Join(s.top, name)
	must(s.T, os.MkdirAll(filepath.Dir(path), 0o777))
	must(s.T, os.WriteFile(path, []byte(content), 0o666))
}

// shell returns a command that runs in "in", with the test binary as $self.
func (s site) shell(script string) *exec.Cmd {
	self, err := os.Executable()
	must(s.T, err)
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.Env = s.in, append(os.Environ(), "self="+self, "TMPDIR="+s.in, "HOME="+s.out, "LC_ALL=C")
	return cmd
}

type result struct {
	*Run
	ok     bool
	output string
}

func (s site) run(p Policy, cmd *exec.Cmd) result {
	s.Helper()
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	run, err := s.Start(p, cmd)
	must(s.T, err)
	err = cmd.Wait()
	return result{run, err == nil, output.String()}
}

func (s site) sh(p Policy, script string) result { s.Helper(); return s.run(p, s.shell(script)) }

// succeeds wants a script to work with nothing refused, and returns its output.
func (s site) succeeds(p Policy, script string) string {
	s.Helper()
	r := s.sh(p, script)
	if !r.ok || len(r.Refusals()) > 0 {
		s.Errorf("%s\nsucceeded: %v, refusals: %v, output:\n%s", script, r.ok, r.Refusals(), r.output)
	}
	return strings.TrimSpace(r.output)
}

// await returns the content of a file in "in", once it has some.
func (s site) await(name string) (content string) {
	s.Helper()
	eventually(s.T, name+" is written", func() bool {
		data, _ := os.ReadFile(filepath.Join(s.in, name))
		content = strings.TrimSpace(string(data))
		return content != ""
	})
	return content
}

// bystander starts a process that no command may touch.
func (s site) bystander() int {
	cmd := exec.Command("sleep", "600")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(s.T, cmd.Start())
	s.Cleanup(func() { cmd.Process.Kill(); cmd.Wait() })
	return cmd.Process.Pid
}

func (s site) listen(network, address string) net.Listener {
	l, err := net.Listen(network, address)
	must(s.T, err)
	s.Cleanup(func() { l.Close() })
	return l
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func isAlive(pid any) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%v/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

// The supervisor is the test process, so another user needs another run of the tests.
func TestAsAnotherUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("this is not root, so the other tests cover it")
	}
	s := newSite(t)
	must(t, s.shell(`cp "$self" ../program && chmod 755 .. ../program && chmod 777 .`).Run())
	cmd := exec.Command(s.top+"/program", "-test.run=^TestConfined", "-test.v")
	cmd.Dir, cmd.SysProcAttr = s.in, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	cmd.Env = []string{"PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", "TMPDIR=" + s.in}
	output, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: TestConfinedAttemptsFailAtEveryABI") {
		t.Errorf("%v\n%s", err, output)
	}
}
