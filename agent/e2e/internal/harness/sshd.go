//go:build (interop || bench) && linux

package harness

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"crucible/perm/shell"
)

// RemoteHome is the home of the server's only user.
const RemoteHome = "/home/tester"

// SSHOptions say how a server differs from an ordinary Debian one.
type SSHOptions struct {
	BusyBox  bool   // it has no program but BusyBox and sshd
	Shell    string // the login shell, in place of /bin/sh
	Config   string // more lines of sshd_config
	Prepare  string // a script that runs in the server's root folder before sshd, and may mount
	Endpoint bool   // Login can reach the world's endpoint, by a way that no cut touches
}

// An SSHServer is real OpenSSH with a root folder, processes and a network of its own. A veth pair joins
// that network to a second one, where the ssh client runs. The world's endpoint is in neither.
type SSHServer struct {
	w            *World
	options      SSHOptions
	dir, root    string
	client, init int // a process in each of the two networks
	address      int // the last part of the client's address
}

// serverScript is process 1 of the server. It waits for its end of the veth pair.
const serverScript = `cd root
for dir in $SHARED; do mkdir -p ./$dir; mount --rbind -o ro /$dir ./$dir; done
for device in null zero urandom tty; do touch dev/$device; mount --bind /dev/$device dev/$device; done
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
mount -t proc proc proc
eval "$PREPARE"
echo started; read joined
ip link set lo up; ip address add 10.0.0.1/24 dev server; ip link set server up
exec unshare --map-user=1000 --map-group=1000 --root=. /usr/sbin/sshd -D -e -f /etc/sshd_config`

// SSHServer starts a server, and makes "ssh server" log in to it for this world's commands.
func (w *World) SSHServer(options SSHOptions) *SSHServer {
	w.T.Helper()
	dir := w.T.TempDir()
	s := &SSHServer{w: w, options: options, dir: dir, root: dir + "/root", address: 2}
	shared := s.fillRoot()

	client := exec.Command("unshare", "--map-root-user", "--net", "sh", "-c", "echo started; exec cat")
	s.start(client, "client.log")
	s.client = client.Process.Pid
	server := s.beside(s.client, "unshare", "--net", "--mount", "--pid", "--kill-child", "sh", "-ec", serverScript)
	server.Env = append(server.Env, "SHARED="+shared, "PREPARE="+options.Prepare)
	joined := s.start(server, "sshd.log")
	s.init = server.Process.Pid
	s.network(s.client, "ip link add client type veth peer name server netns %d; ip address add 10.0.0.2/24 dev client; ip link set client up", s.init)
	fmt.Fprintln(joined)

	ssh, err := exec.LookPath("ssh")
	s.must(err)
	w.Write(dir+"/known", "[10.0.0.1]:2222 "+w.Read(s.root+"/etc/host.pub"))
	w.Write(dir+"/config", fmt.Sprintf("Host server\nHostName 10.0.0.1\nPort 2222\nUser tester\nIdentityFile %[1]s/user\n"+
		"IdentitiesOnly yes\nBatchMode yes\nUserKnownHostsFile %[1]s/known\n", dir))
	w.Write(dir+"/bin/ssh", fmt.Sprintf("#!/bin/sh\nexec %s %s -F %s/config \"$@\"\n", strings.Join(s.beside(s.client).Args, " "), ssh, dir))
	s.must(os.Chmod(dir+"/bin/ssh", 0o755))
	w.Env = append(w.Env, "PATH="+dir+"/bin:"+os.Getenv("PATH"))
	Eventually(w.T, "sshd to listen", func() bool { return strings.Contains(s.Log(), "Server listening") })
	return s
}

// fillRoot makes the server's own files, and returns the folders that it shares with this machine.
func (s *SSHServer) fillRoot() (shared string) {
	for _, dir := range []string{"etc", "dev/pts", "proc", "tmp", "usr/sbin", RemoteHome + "/project"} {
		s.must(os.MkdirAll(filepath.Join(s.root, dir), 0o755))
	}
	for _, key := range []string{s.root + "/etc/host", s.dir + "/user"} {
		s.must(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	}
	s.w.Link(s.root+"/dev/ptmx", "pts/ptmx")
	s.w.Link(s.root+"/dev/fd", "/proc/self/fd")
	s.w.Write(s.root+"/etc/passwd", "tester:*:1000:1000::"+RemoteHome+":"+cmp.Or(s.options.Shell, "/bin/sh")+"\n")
	s.w.Write(s.root+"/etc/group", "tester:*:1000:\n")
	s.w.Write(s.root+"/etc/user.pub", s.w.Read(s.dir+"/user.pub"))
	s.w.Write(s.root+"/etc/sshd_config", s.options.Config+
		"\nHostKey /etc/host\nAuthorizedKeysFile /etc/user.pub\nListenAddress 10.0.0.1:2222\nStrictModes no\nUsePAM no\nPidFile none\n")
	if shared = "lib"; s.w.Exists("/lib64") {
		shared += " lib64"
	}
	if !s.options.BusyBox {
		return shared + " usr bin etc/alternatives"
	}
	s.w.Sh(fmt.Sprintf(`cd %s; mkdir bin; cp /usr/sbin/sshd usr/sbin; cp "$(command -v busybox)" bin
		for name in $(busybox --list); do [ -e bin/$name ] || ln -s busybox bin/$name; done`, shell.Quote(s.root)))
	return shared + " usr/lib"
}

func (s *SSHServer) must(err error) {
	if s.w.T.Helper(); err != nil {
		s.w.T.Fatal(err)
	}
}

// start waits for the command's first line, and returns its input. The command is killed when the test ends.
func (s *SSHServer) start(cmd *exec.Cmd, logName string) io.Writer {
	s.w.T.Helper()
	log, err := os.Create(filepath.Join(s.dir, logName))
	s.must(err)
	defer log.Close()
	input, err := cmd.StdinPipe()
	s.must(err)
	output, err := cmd.StdoutPipe()
	s.must(err)
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = s.dir, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	s.must(cmd.Start())
	s.w.T.Cleanup(func() {
		if s.w.T.Failed() {
			s.w.T.Logf("%s: %s", logName, s.w.Read(log.Name()))
		}
		cmd.Process.Kill()
		cmd.Wait()
	})
	_, err = fmt.Fscanln(output, new(string))
	s.must(err)
	return input
}

// beside returns a command that runs in the network of a process.
func (s *SSHServer) beside(pid int, argv ...string) *exec.Cmd {
	cmd := exec.Command("nsenter", append([]string{"--preserve-credentials", "--user", "--net", "--target", strconv.Itoa(pid)}, argv...)...)
	cmd.Env = append(os.Environ(), "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	return cmd
}

func (s *SSHServer) network(pid int, format string, args ...any) {
	s.w.T.Helper()
	if output, err := s.beside(pid, "sh", "-ec", fmt.Sprintf(format, args...)).CombinedOutput(); err != nil {
		s.w.T.Fatalf("%v: %s", err, output)
	}
}

// Log returns what sshd has said so far.
func (s *SSHServer) Log() string { return s.w.Read(s.dir + "/sshd.log") }

// Path returns where the test finds a file of the server. A relative name starts at RemoteHome.
func (s *SSHServer) Path(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(RemoteHome, name)
	}
	return filepath.Join(s.root, name)
}

// SSH returns the command line of the ssh client, not yet started.
func (s *SSHServer) SSH(args ...string) *exec.Cmd {
	cmd := exec.Command(s.dir+"/bin/ssh", args...)
	cmd.Env = s.w.Env
	return cmd
}

// Sh runs a script on the server, over a connection of its own.
func (s *SSHServer) Sh(script string) Run {
	s.w.T.Helper()
	cmd := s.SSH("server", "sh")
	cmd.Stdin = strings.NewReader(script)
	return s.w.Start(cmd)()
}

// Login installs crucible in the server's ~/bin, and returns a terminal at a shell prompt in ~/project.
func (s *SSHServer) Login() *Terminal {
	s.w.T.Helper()
	if !s.w.Exists(s.Path("bin")) {
		s.w.Sh(fmt.Sprintf("mkdir %[1]s; cp %[2]s %[1]s/crucible", shell.Quote(s.Path("bin")), shell.Quote(s.w.Binary)))
		s.bridgeEndpoint()
	}
	settings := ""
	if s.options.Endpoint {
		settings = "CRUCIBLE_BASE_URL=" + s.w.Server.URL + " CRUCIBLE_API_KEY=" + Key
	}
	term := StartOnTerminal(s.w.T, s.SSH("-tt", "server", `cd project && exec env 'PS1=shell$ ' PATH="$HOME/bin:$PATH" `+settings+" sh"), 80, 24)
	term.Await("shell$ ")
	return term
}

// bridgeEndpoint joins the endpoint's port on the server's loopback to the real one, through a socket file.
func (s *SSHServer) bridgeEndpoint() {
	if !s.options.Endpoint {
		return
	}
	endpoint, err := url.Parse(s.w.Server.URL)
	s.must(err)
	dir, err := os.MkdirTemp("", "bridge")
	s.must(err)
	listener, err := net.Listen("unix", dir+"/socket")
	s.must(err)
	s.w.T.Cleanup(func() { listener.Close(); os.RemoveAll(dir) })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", endpoint.Host); err == nil {
				go func() { io.Copy(near, far); near.Close() }()
				go func() { io.Copy(far, near); far.Close() }()
			}
		}
	}()
	// This client is on the server's side of the veth pair, and dials from its loopback.
	s.start(s.beside(s.init, "ssh", "-F", s.dir+"/config", "-R", "127.0.0.1:"+endpoint.Port()+":"+dir+"/socket", "server", "echo started; cat"), "bridge.log")
}

// Close resets every open connection of the client, so that both ends learn of it at once.
func (s *SSHServer) Close() {
	s.w.T.Helper()
	s.network(s.client, "ss --kill --tcp dst 10.0.0.1")
}

// BlackHole moves the client to another address, as when a laptop changes networks. The open connections
// lose every packet, and neither end is told. New ones work.
func (s *SSHServer) BlackHole() {
	s.w.T.Helper()
	s.network(s.init, "ip neighbour replace 10.0.0.%d lladdr 02:00:00:00:00:01 dev server nud permanent", s.address)
	s.address++
	s.network(s.client, "ip address flush dev client; ip address add 10.0.0.%d/24 dev client", s.address)
}

// Processes returns the command line of each process on the server, by its id on this machine.
func (s *SSHServer) Processes() map[int]string {
	processes := map[int]string{}
	own, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid_for_children", s.init))
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if theirs, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", pid)); theirs == own && IsAlive(pid) {
			line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			processes[pid] = strings.ReplaceAll(string(line), "\x00", " ")
		}
	}
	return processes
}

// Search returns the server's files, and the arguments and environments of its processes, that hold text.
func (s *SSHServer) Search(text string) (found []string) {
	search := func(path string) {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
			found = append(found, path)
		}
	}
	filepath.WalkDir(s.root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			search(path)
		}
		return nil
	})
	for pid := range s.Processes() {
		search(fmt.Sprintf("/proc/%d/cmdline", pid))
		search(fmt.Sprintf("/proc/%d/environ", pid))
	}
	return found
}
