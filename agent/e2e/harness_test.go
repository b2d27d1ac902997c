// Package e2e drives the built binary from outside. Wherever a model takes part, it is a script.
package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"crucible/llm/llmtest"
)

const testKey = "sk-test-0123456789abcdef"

// binary is the path of the crucible under test.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "crucible-e2e-")
	if err != nil {
		panic(err)
	}
	os.Chmod(dir, 0o755) // some tests run it as another user
	binary = filepath.Join(dir, "crucible")
	// As the Makefile builds it, but for -trimpath, which would compile the standard library again.
	build := exec.Command("go", "build", "-tags", "nethttpomithttp2", "-ldflags", "-s -w", "-o", binary, "crucible")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if raceDetector {
		build = exec.Command("go", "build", "-race", "-o", binary, "crucible")
	}
	code := 1
	if output, err := build.CombinedOutput(); err != nil {
		fmt.Printf("cannot build crucible: %v\n%s", err, output)
	} else {
		code = m.Run()
	}
	os.RemoveAll(dir)
	os.Exit(code)
}

// A world is a project, a home and a scripted endpoint that belong to one test.
type world struct {
	t                            testing.TB
	Project, Home, UserHome, Tmp string
	Server                       *llmtest.Server // nil without a script
	Env                          []string        // later entries win
	// turns is touched by the test around each run and by the script around each reply. They do take
	// turns, but through a process, which the race detector cannot see.
	turns atomic.Int64
}

func newWorld(t testing.TB, script func(llmtest.Request) llmtest.Reply) *world {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, Project: root + "/project", Home: root + "/home", UserHome: root + "/user", Tmp: root + "/tmp"}
	for _, dir := range []string{w.Project, w.UserHome, w.Tmp} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	w.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.UserHome, "CRUCIBLE_HOME=" + w.Home, "TMPDIR=" + w.Tmp, "USER=tester"}
	if script != nil {
		w.Server = llmtest.Start(func(r llmtest.Request) llmtest.Reply {
			w.turns.Add(1)
			defer w.turns.Add(1)
			return script(r)
		})
		t.Cleanup(w.Server.Close)
		w.Env = append(w.Env, "CRUCIBLE_BASE_URL="+w.Server.URL, "CRUCIBLE_API_KEY="+testKey)
	}
	return w
}

func (w *world) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.Project, name)
}

func (w *world) write(name, content string) {
	w.t.Helper()
	if err := os.MkdirAll(filepath.Dir(w.path(name)), 0o755); err != nil {
		w.t.Fatal(err)
	}
	if err := os.WriteFile(w.path(name), []byte(content), 0o644); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) read(name string) string {
	w.t.Helper()
	data, err := os.ReadFile(w.path(name))
	if err != nil {
		w.t.Fatal(err)
	}
	return string(data)
}

func (w *world) exists(name string) bool {
	_, err := os.Lstat(w.path(name))
	return err == nil
}

func (w *world) config(text string) { w.write(filepath.Join(w.Home, "config.json"), text) }

func (w *world) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Env = w.Project, w.Env
	return cmd
}

// A run is a finished command.
type run struct {
	t              testing.TB
	Stdout, Stderr string
	Code           int
}

func (w *world) run(args ...string) run {
	w.t.Helper()
	return w.start(w.command(args...))()
}

func (w *world) stream(args ...string) run {
	w.t.Helper()
	return w.run(append([]string{"--output-format", "stream-json"}, args...)...)
}

// start returns a function that waits for cmd. A command that hangs is killed, and fails the test.
func (w *world) start(cmd *exec.Cmd) (wait func() run) {
	w.t.Helper()
	var stdout, stderr bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	cmd.Stderr = &stderr
	w.turns.Add(1)
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() { cmd.Process.Kill() })
	return func() run {
		w.t.Helper()
		hung := time.AfterFunc(3*time.Minute, func() { cmd.Process.Kill() })
		cmd.Wait()
		w.turns.Add(1)
		if !hung.Stop() {
			w.t.Errorf("%q hung; stderr: %s", cmd.Args, &stderr)
		}
		lacks(w.t, stderr.String(), "DATA RACE", "panic: ")
		return run{w.t, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
}

// succeeded fails the test unless the exit status is 0.
func (r run) succeeded() run {
	r.t.Helper()
	if r.Code != 0 {
		r.t.Fatalf("exit status %d\nstdout: %s\nstderr: %s", r.Code, r.Stdout, r.Stderr)
	}
	return r
}

// failedWith fails the test unless a stream-json run ended with this error code.
func (r run) failedWith(code string) event {
	r.t.Helper()
	result := r.result()
	if r.Code != 1 || result.Subtype != "error" || result.ErrorCode != code {
		r.t.Fatalf("exit status %d, want 1 and the code %q\nstdout: %s\nstderr: %s", r.Code, code, r.Stdout, r.Stderr)
	}
	return result
}

// An event is a line of stream-json.
type event struct {
	Type, Subtype, SessionID, Model, Cwd string
	Text, Name, ID, Output               string
	Input                                json.RawMessage
	IsError                              bool
	OutputTokens, Turns                  int
	Usage                                struct{ InputTokens, OutputTokens int }
	CostUSD                              *float64
	ErrorCode, Message, StopReason       string
	Denied                               []struct{ Name, Target string }
}

func (r run) events() (events []event) {
	r.t.Helper()
	for line := range strings.Lines(r.Stdout) {
		var e event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			r.t.Fatalf("stdout has a line that is not JSON: %q", line)
		}
		events = append(events, e)
	}
	return events
}

func (r run) result() event {
	r.t.Helper()
	events := r.events()
	if len(events) == 0 || events[len(events)-1].Type != "result" {
		r.t.Fatalf("stdout does not end with a result: %s\nstderr: %s", r.Stdout, r.Stderr)
	}
	return events[len(events)-1]
}

func (r run) toolResults() (results []event) {
	r.t.Helper()
	for _, e := range r.events() {
		if e.Type == "tool_result" {
			results = append(results, e)
		}
	}
	return results
}

func contains(t testing.TB, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%.4000s", want, text)
		}
	}
}

func lacks(t testing.TB, text string, unwanted ...string) {
	t.Helper()
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%.4000s", part, text)
		}
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// shell is a reply that runs one command.
func shell(command string) llmtest.Reply {
	args, _ := json.Marshal(map[string]string{"command": command})
	return llmtest.Call("bash", string(args))
}

func always(reply llmtest.Reply) func(llmtest.Request) llmtest.Reply {
	return func(llmtest.Request) llmtest.Reply { return reply }
}

func (w *world) lastRequest() llmtest.Request {
	w.t.Helper()
	requests := w.Server.Requests()
	if len(requests) == 0 {
		w.t.Fatal("the model was never called")
	}
	return requests[len(requests)-1]
}

// pidIn waits for a command to write its process id to a file.
func (w *world) pidIn(name string) (pid int) {
	w.t.Helper()
	eventually(w.t, name, func() bool {
		text, _ := os.ReadFile(w.path(name))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 1
	})
	return pid
}

// isAlive takes a process that has ended, but was not yet collected, for dead.
func isAlive(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}
