//go:build interop && linux

package release

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func releaseRun(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, output)
	}
	return string(output)
}

// releaseClone clones the last commit, so that a file that was never committed is missed.
func releaseClone(t *testing.T, name string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), name)
	releaseRun(t, "", "git", "clone", "--quiet", "file://"+harness.Checkout(), dir)
	return dir
}

// releaseScript is a turn that writes, runs a command, and searches what both made.
func releaseScript() func(llmtest.Request) llmtest.Reply {
	return llmtest.Sequence(
		llmtest.Call("write_file", `{"path": "a.txt", "content": "one\n"}`),
		harness.Shell("sed s/one/two/ a.txt | tee b.txt; id -u"),
		llmtest.Call("grep", `{"pattern": "one|two"}`),
		llmtest.Text("done"))
}

func releaseCheckTurn(t *testing.T, r harness.Run) (shellOutput string) {
	t.Helper()
	results := r.Succeeded().ToolResults()
	if len(results) != 3 || results[0].IsError || results[1].IsError || r.Result().Text != "done" {
		t.Fatalf("stdout: %s\nstderr: %s", r.Stdout, r.Stderr)
	}
	harness.Contains(t, results[2].Output, "a.txt", "one", "b.txt", "two")
	return results[1].Output
}

func TestInteropDist(t *testing.T) {
	clone := releaseClone(t, "first")
	releaseRun(t, clone, "make", "dist")
	w := harness.NewWorld(t, nil)
	sums := w.Read(clone + "/.dist/SHA256SUMS")
	for target := range strings.FieldsSeq("linux-amd64 linux-arm64 linux-armv7 linux-386 linux-riscv64 darwin-amd64 darwin-arm64 freebsd-amd64") {
		path := clone + "/.dist/crucible-" + target
		harness.Contains(t, sums, fmt.Sprintf("%x  crucible-%s\n", sha256.Sum256([]byte(w.Read(path))), target))
		if strings.HasPrefix(target, "darwin") {
			continue
		}
		file, err := elf.Open(path)
		if err != nil || file.Section(".interp") != nil {
			t.Fatalf("%s is not a static binary: %v", target, err)
		}
		file.Close()
	}
	if changed := releaseRun(t, clone, "git", "status", "--porcelain"); changed != "" {
		t.Errorf("git does not ignore:\n%s", changed)
	}

	t.Run("dpkg installs the packages", func(t *testing.T) { checkDebs(t, clone) })

	for target, emulator := range map[string]string{"arm64": "qemu-aarch64", "armv7": "qemu-arm"} {
		t.Run("a turn on "+target, func(t *testing.T) {
			w := harness.NewWorld(t, releaseScript())
			cmd := exec.Command(emulator, clone+"/.dist/crucible-linux-"+target, "-p", "go", "--auto-approve", "--output-format", "stream-json")
			cmd.Dir, cmd.Env = w.Project, w.Env
			releaseCheckTurn(t, w.Start(cmd)())
		})
	}

	t.Run("the same bytes from another folder", func(t *testing.T) {
		other := filepath.Join(t.TempDir(), "a second/place")
		releaseRun(t, "", "git", "clone", "--quiet", clone, other)
		releaseRun(t, other, "make", "dist")
		if again := w.Read(other + "/.dist/SHA256SUMS"); again != sums {
			t.Errorf("first:\n%s\nsecond:\n%s", sums, again)
		}
		// Those two shared Go's build cache. One target is also compiled from nothing.
		releaseRun(t, other, "env", "GOCACHE="+t.TempDir(), "make", "dist", "TARGETS=linux-arm64")
		harness.Contains(t, sums, strings.Split(w.Read(other+"/.dist/SHA256SUMS"), "\n")...)
	})
}

// The root has no /dev, /proc, /tmp or /etc, and the user can write only to one folder.
func TestInteropInstalledAloneWithBusyBox(t *testing.T) {
	const user = 12345
	w := harness.NewWorld(t, releaseScript())
	root := w.Tmp
	releaseRun(t, releaseClone(t, "clone"), "make", "install", "DESTDIR="+root, "PREFIX=/opt")
	releaseRun(t, root, "sh", "-ec", `mkdir -p bin home/project && cp "$(command -v busybox)" bin/
		for name in $(busybox --list); do [ -e "bin/$name" ] || ln -s busybox "bin/$name"; done
		chmod -R a+rX . && chmod 777 home home/project`)
	cmd := exec.Command("/opt/bin/crucible", "-p", "go", "--auto-approve", "--output-format", "stream-json")
	cmd.Dir, cmd.Env = "/home/project", []string{"PATH=/bin", "HOME=/home", "CRUCIBLE_BASE_URL=" + w.Server.URL}
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: root, Credential: &syscall.Credential{Uid: user, Gid: user}}
	if strings.Fields(w.Read("/proc/self/uid_map"))[2] == "1" { // only one user exists in this namespace
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Chroot: root, Cloneflags: syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getgid(), Size: 1}},
		}
	}
	harness.Contains(t, releaseCheckTurn(t, w.Start(cmd)()), fmt.Sprint("two\n", user))
	if sessions, _ := filepath.Glob(root + "/home/.config/crucible/projects/*/*.jsonl"); len(sessions) != 1 {
		t.Errorf("sessions: %q", sessions)
	}
}

// releaseTerminal runs a command in a tmux of its own. Its function presses keys, and then waits
// for the screen to show a text.
func releaseTerminal(t *testing.T, dir string, argv ...string) (until func(want string, keys ...string) string) {
	socket := filepath.Join(t.TempDir(), "s")
	tmux := func(args ...string) string {
		return releaseRun(t, dir, append([]string{"tmux", "-f", "/dev/null", "-S", socket}, args...)...)
	}
	tmux(append([]string{"new-session", "-d", "-x", "120", "-y", "200", "sh", "-c", `"$@"; echo "ended with $?"; exec cat`, "sh"}, argv...)...)
	t.Cleanup(func() { tmux("kill-server") })
	return func(want string, keys ...string) (screen string) {
		t.Helper()
		defer func() {
			if t.Failed() {
				t.Log(strings.TrimSpace(screen))
			}
		}()
		if len(keys) > 0 {
			tmux(append([]string{"send-keys"}, keys...)...)
		}
		harness.Eventually(t, want, func() bool {
			screen = tmux("capture-pane", "-p")
			return strings.Contains(screen, want)
		})
		return screen
	}
}

func TestInteropStamps(t *testing.T) {
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Text("from the stamped endpoint")))
	updates := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, `{"tag_name": "v`+r.FormValue("b")+`"}`)
	}))
	defer updates.Close()
	clone := releaseClone(t, "clone")
	releaseRun(t, clone, "make", "VERSION=v7.1.2", "DEFAULT_URL="+w.Server.URL, "UPDATE_URL="+updates.URL+"/?a=1&b=7.3.0")
	stamped := append(append([]string{"env", "-i", "TERM=xterm"}, w.Env...), "CRUCIBLE_BASE_URL=", clone+"/crucible")
	if version := releaseRun(t, w.Project, append(stamped, "--version")...); version != "7.1.2\n" {
		t.Errorf("version %q", version)
	}
	until := releaseTerminal(t, w.Project, stamped...)
	until("7.3.0")
	until("from the stamped endpoint", "hello", "Enter")
	until("ended with 0", "/exit", "Enter")
}

func TestInteropDemo(t *testing.T) {
	clone, tmp := releaseClone(t, "clone"), t.TempDir()
	releaseRun(t, clone, "sh", "-c", "make && go build -o /dev/null ./agent/e2e/demo") // so that no wait is for the compiler
	until := releaseTerminal(t, clone, "env", "TMPDIR="+tmp, "make", "demo")
	harness.Contains(t, until("your turn"), "SCRIPT", "demo-script")
	until("[plan]", "BTab")
	until("[auto]", "BTab")
	harness.Contains(t, until("brings the bug back", "fix the failing test", "Enter"), "total + price")
	until("ended with 0", "/exit", "Enter")
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
