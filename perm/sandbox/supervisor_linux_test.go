//go:build amd64 || arm64 || riscv64

package sandbox

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestConfinedCommandsDoEverydayWork(t *testing.T) {
	oldAndNew(t, func(s site) {
		for _, c := range []struct{ needs, script, want string }{
			{"sh", `echo a > /dev/stderr; echo b > /dev/stdout; echo c 3>&1 > /dev/fd/3; echo d > /dev/null; head -c1 /dev/urandom | wc -c`, "a\nb\nc\n1"},
			{"bash", `bash -c 'cat <(echo a) <<< unread; cat <<< "$(seq 30000)" | tail -1'`, "a\n30000"},
			{"sed", `echo a > f; chmod 640 f; sed -i s/a/b/ f; cat f; stat -c %a f`, "b\n640"},
			{"tar", `mkdir -p t/d u; echo a > t/d/f; ln -s d/f t/l; chmod 750 t/d; touch -hd @99 t/d/f t/l
				tar -cf t.tar --owner 1 t; tar -xpf t.tar -C u; stat -c %a u/t/d; stat -c %Y u/t/d/f u/t/l`, "750\n99\n99"},
			{"cp", `cp -a t v; install -Dm 711 f bin/f; truncate -s 1 f; stat -c %Y v/l; stat -c %a bin/f; cat f`, "99\n711\nb"},
			{"chmod", `cp f g; chmod 6755 g; mkdir shared; chmod 2775 shared; stat -c %a g shared`, "755\n2775"},
			{"git", `git init -q r; cd r; echo a > f; git add f; git -c user.name=a -c user.email=a@example.com commit -qm one; git log --format=%s`, "one"},
			{"timeout", `timeout 0.01 sleep 600 || echo $?; sleep 600 & kill $!; wait $! 2> /dev/null || echo $?`, "124\n143"},
			{"setsid", `setsid sleep 600 & kill $!; wait $! 2> /dev/null || echo $?`, "143"},
			{"nice", `nice -n 19 nice; ulimit -n 99; ulimit -n`, "19\n99"},
			{"ps", `ps -o comm= -p $$; df . > /dev/null; ls -l / > /dev/null`, "sh"},
			{"ip", `ip addr show lo | grep -c 'inet 127.0.0.1/'`, "1"},
		} {
			if _, err := exec.LookPath(c.needs); err != nil {
				continue
			}
			if got := s.succeeds(s.work(), "set -e; "+c.script); got != c.want {
				s.Errorf("%s\ngave %q, want %q", c.script, got, c.want)
			}
		}
	})
}

func TestConfinedCommandsCannotReadWhatIsHidden(t *testing.T) {
	oldAndNew(t, func(s site) {
		hidden := []string{"out/token", "out/.ssh/id", "out/.ssh/deep/id", "out/home/config.json", "out/home/nested/key"}
		readable := []string{"out/file", "out/token2", "out/home/cache/b", "in/.env"}
		for _, name := range slices.Concat(hidden, readable) {
			s.write(name, name+"\n")
		}
		must(s.T, os.Symlink("token", s.out+"/soft"))
		must(s.T, os.Symlink("id", s.out+"/.ssh/soft.pub"))
		p := Policy{
			Writable: []string{s.in, s.out + "/home/cache"},
			Hidden:   []string{s.out + "/token", s.out + "/.ssh", s.out + "/home", s.out + "/home/nested/key", s.out + "/missing/key", s.in + "/.env"},
		}
		all := slices.Concat(hidden, []string{"out/soft", "out/.ssh/soft.pub"}, readable)
		script := "cd ..; ln out/token in/a; mv out/.ssh/id in/b; echo new > out/home/cache/c; cat in/a in/b " + strings.Join(all, " ") + " out/home/cache/c"
		got := s.sh(p, "exec 2> /dev/null; "+script).output
		if want := strings.Join(readable, "\n") + "\nnew\n"; got != want {
			s.Errorf("read %q, want %q", got, want)
		}
	})
}

func TestConfinedRefusalsAreRecorded(t *testing.T) {
	oldAndNew(t, func(s site) {
		pid, service := s.bystander(), s.listen("tcp4", "127.0.0.1:0").Addr().String()
		s.listen("unix", s.out+"/socket")
		s.write("out/old", "")
		r := s.sh(s.work(), fmt.Sprintf(`exec 2> /dev/null; cd ../out
			echo > new; echo > new; echo >> file; mkdir -p %s/dir; rm -f old missing; ln -s a link; mv ../in moved; chmod 600 file
			mkdir __pycache__ .config; echo > missing/file; echo > /dev/tty; kill -CONT %d
			"$self" dial tcp %s; "$self" dial unix socket; "$self" dial unix missing; "$self" dial udp %[3]s; true`, s.out, pid, service))
		want := []Refusal{{"write", s.out + "/new"}, {"write", s.out + "/file"}, {"write", s.out + "/dir"}, {"write", s.out + "/old"},
			{"write", s.out + "/link"}, {"write", s.out + "/moved"}, {"change", s.out + "/file"}, {"signal", fmt.Sprint("process ", pid)},
			{"connect", service}, {"connect", s.out + "/socket"}, {"network", udp}}
		if got := r.Refusals(); !r.ok || !slices.Equal(got, want) {
			s.Errorf("got  %v\nwant %v", got, want)
		}
		if r := s.sh(s.look(), `for n in $(seq 222); do true > ../out/$n; done`); len(r.Refusals()) != maxRefusals {
			s.Errorf("%d refusals were kept", len(r.Refusals()))
		}
	})
}

func TestConfinedCommandsReachOnlyTheirOwnListeners(t *testing.T) {
	oldAndNew(t, func(s site) {
		pid := s.succeeds(s.work(), `"$self" serve tcp :0 tcp > log 2>&1 & echo $!; "$self" serve unix socket unix > log 2>&1 &`)
		_, port, err := net.SplitHostPort(s.await("tcp"))
		must(s.T, err)
		s.await("unix")
		dial := `"$self" dial tcp localhost:` + port
		s.succeeds(s.work(), dial+` && "$self" dial tcp 0.0.0.0:`+port+` && "$self" dial unix socket`)
		for _, script := range []string{dial, `"$self" dial unix socket`, `"$self" serve tcp 127.0.0.1:0 never`} {
			if r := s.sh(s.look(), script); r.ok || len(r.Refusals()) == 0 {
				s.Errorf("without Work, %s: %+v", script, r)
			}
		}
		if r := s.on(s.kernel.abi, true).sh(s.work(), dial+" || kill "+pid); r.ok {
			s.Error("another supervisor's command reached the server")
		}
		if _, err := exec.LookPath("ss"); err == nil {
			if got := s.succeeds(s.look(), "ss -ltnp sport = :"+port); !strings.Contains(got, "pid="+pid) {
				s.Errorf("ss names no process: %s", got)
			}
		}

		s.succeeds(s.work(), "kill "+pid)
		var service net.Listener
		eventually(s.T, "the port is free", func() bool { service, err = net.Listen("tcp4", "127.0.0.1:"+port); return err == nil })
		if r := s.sh(s.work(), dial); r.ok {
			s.Error("a service was reached on a port that a command once had")
		}
		service.Close()
		if r := s.sh(s.work(), `"$self" dial tcp 127.0.0.1:`+port); !strings.Contains(r.output, "connection refused") || len(r.Refusals()) > 0 {
			s.Errorf("a closed port gave %q, %v", r.output, r.Refusals())
		}
	})
}

// connectToFullBacklog leaves a connect blocked, and then makes calls that need the supervisor too.
func connectToFullBacklog() error {
	address := &unix.SockaddrUnix{Name: "full"}
	return withSocket(unix.AF_UNIX, unix.SOCK_STREAM, 0, func(server int) error {
		dial := func() error {
			return withSocket(unix.AF_UNIX, unix.SOCK_STREAM, 0, func(fd int) error { return unix.Connect(fd, address) })
		}
		unix.Bind(server, address)
		unix.Listen(server, 0)
		if err := dial(); err != nil {
			return err
		}
		blocked := make(chan error)
		go func() { blocked <- dial() }()
		for range 200 {
			if err := os.Chmod("full", 0o700); err != nil {
				return err
			}
		}
		unix.Accept(server)
		return <-blocked
	})
}

func TestConfinedCallsDoNotWaitForABlockedOne(t *testing.T) {
	s := newSite(t)
	s.succeeds(s.work(), `exec "$self" stall`)
}

// leaveTwo leaves a child, and a grandchild in a session of its own.
const leaveTwo = `exec > /dev/null 2>&1; sleep 600 & echo $! > %[1]s1; (setsid sh -c 'sleep 600 & echo $! > %[1]s2' &)`

func TestConfinedDescendantsEnd(t *testing.T) {
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip(err)
	}
	for _, listener := range []bool{true, false} {
		s := newSite(t)
		s = s.on(s.kernel.abi, listener)
		bystander := s.bystander()
		first := s.sh(s.look(), fmt.Sprintf(leaveTwo, "a"))
		s.sh(s.look(), fmt.Sprintf(leaveTwo, "b"))
		a1, a2, b1, b2 := s.await("a1"), s.await("a2"), s.await("b1"), s.await("b2")
		if !first.Alive() || s.sh(s.look(), "true").Alive() {
			t.Error("want a run to be alive only if it left something")
		}
		s.Close()
		eventually(t, "both runs have ended", func() bool { return !isAlive(a1) && !isAlive(a2) && !isAlive(b1) && !isAlive(b2) })
		if !isAlive(bystander) {
			t.Error("a process outside was ended")
		}
		if _, err := s.Start(s.look(), s.shell("true")); err == nil {
			t.Error("a command started after Close")
		}
	}
}

func TestConfinedDescendantsEndWithAKilledSupervisor(t *testing.T) {
	s := newSite(t)
	cmd := s.shell(`exec "$self" supervise "$PWD" 'sleep 600 & echo $! > pid; wait'`)
	must(t, cmd.Start())
	pid := s.await("pid")
	cmd.Process.Kill()
	cmd.Wait()
	eventually(t, "the leftover has ended", func() bool { return !isAlive(pid) })
}

func TestConfinedRunsFreeThemselves(t *testing.T) {
	s := newSite(t)
	listeners := func() int {
		output, _ := exec.Command("ls", "-l", fmt.Sprintf("/proc/%d/fd", os.Getpid())).Output()
		return strings.Count(string(output), "seccomp")
	}
	cmd := s.shell("echo started; read line")
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	_, err := s.Start(s.look(), cmd)
	must(t, err)
	if bufio.NewScanner(output).Scan(); listeners() == 0 {
		t.Error("a live run has no listener")
	}
	input.Close()
	cmd.Wait()
	eventually(t, "all listeners are closed", func() bool { return listeners() == 0 })
}

func TestConfinedCrucibleCanOnlyLook(t *testing.T) {
	s := newSite(t)
	r := s.sh(s.work(), `mkdir inner; "$self" supervise "$PWD/inner" 'echo a > inner/f; cat inner/f; exec 2> /dev/null; touch f || echo no; chmod 0 inner/f || echo no'`)
	if want := "no work: true\na\nno\nno\n"; r.output != want {
		t.Errorf("got %q, want %q", r.output, want)
	}
	if _, err := s.on(s.kernel.abi, false).Start(s.work(), s.shell("true")); err == nil {
		t.Error("work started with no listener")
	}
}

func TestConfinedCommandsCannotWidenALaterOne(t *testing.T) {
	s := newSite(t)
	must(t, os.Mkdir(s.in+"/added", 0o777))
	p := Policy{Writable: []string{s.in, s.in + "/added"}, Work: true}
	s.succeeds(p, "rmdir added && ln -s ../out added")
	if _, err := s.Start(p, s.shell("touch ran")); err == nil || !strings.Contains(err.Error(), s.in+"/added") {
		t.Errorf("a link as a writable folder gave %v", err)
	}
	if _, err := os.Stat(s.in + "/ran"); err == nil {
		t.Error("the command ran")
	}
}

func TestConfinedCommandsInheritNoDescriptor(t *testing.T) {
	s := newSite(t)
	fd, err := unix.Open(s.out+"/file", unix.O_WRONLY, 0)
	must(t, err)
	defer unix.Close(fd)
	leaked, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD, 100)
	must(t, err)
	defer unix.Close(leaked)
	script := fmt.Sprint("test -e /proc/self/fd/", leaked)
	if s.shell(script).Run() != nil || s.sh(s.look(), script).ok {
		t.Error("want the descriptor in a free command, and not in a confined one")
	}
}

func TestRootKeepsOnlyItsPowersOverFiles(t *testing.T) {
	s := newSite(t)
	if os.Getuid() != 0 {
		t.Skip("this is not root")
	}
	s.write("in/theirs/f", "a\n")
	must(t, s.shell("chown -R 1:1 theirs; chmod -R go= theirs").Run())
	if got := s.succeeds(s.work(), "sed -i s/a/b/ theirs/f; stat -c %u:%a theirs/f; cat theirs/f"); got != "1:600\nb" {
		t.Errorf("editing another user's file gave %q", got)
	}
	for p, powers := range map[bool]uint64{false: lookPowers, true: workPowers} {
		var held uint64
		if _, err := fmt.Sscanf(s.succeeds(Policy{Work: p}, "grep CapPrm /proc/self/status"), "CapPrm: %x", &held); err != nil || held&^powers != 0 {
			t.Errorf("a command holds the capabilities %x (%v)", held, err)
		}
	}
	const attribute = `exec "$self" attempt trusted-attribute theirs/f`
	if s.shell(attribute).Run() == nil && s.sh(s.work(), attribute).ok {
		t.Error("the supervisor lent the command its capabilities")
	}
}

func TestConfinedCommandsCannotOpenDevices(t *testing.T) {
	s := newSite(t)
	const open = "true < /dev/ptmx" // a device that is safe to open, and as closed as the disks
	if s.shell(open).Run() != nil || s.sh(s.work(), open).ok {
		t.Error("want a device to open for a free command, and not for a confined one")
	}
}

func TestConfinedProbesOfTheNetworkAreNoRefusal(t *testing.T) {
	s := newSite(t)
	s.succeeds(s.work(), `exec "$self" sort-and-listen`)
	s.succeeds(s.work(), `exec "$self" probe-ipv6`)
}
