package tools

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// resultsOf makes the calls in turn, and returns what the model was told of each.
func resultsOf(t *testing.T, calls ...llmtest.Reply) (*harness.World, []string) {
	t.Helper()
	w := harness.NewWorld(t, llmtest.Sequence(append(calls, llmtest.Text("ok"))...))
	w.Env = append(w.Env, "EDITOR=vi", "PAGER=less")
	w.Run("-p", "go", "--auto-approve").Succeeded()
	var results []string
	for _, message := range w.LastRequest().Messages {
		if message.Role == "tool" {
			results = append(results, message.Content)
		}
	}
	return w, results
}

func TestEverydayCommands(t *testing.T) {
	t.Parallel()
	cases := []struct{ command, want string }{
		{"git init -q . && git -c user.name=n -c user.email=n@example.com commit --allow-empty", "exit status 1"},
		{"cat", "(no output)\n[exit status 0]"},
		{"read -r password </dev/tty || echo no terminal", "no terminal"},
		{`printf '10%%\r99%%\033[K\n\033[8mhi'`, "99%\nhi\n[exit status 0]"},
		{`printf 'a\r\nb\r\n'`, "a\nb\n["},
		{`printf 'p\343o'`, "p"},
		{"echo out; echo err >&2; exit 3", "out\nerr\n[exit status 3]"},
		{"cd /", "exit status 0"},
		{`basename "$PWD"`, "project\n"},
		{"sh -c 'kill -9 $$'; exit $?", "SIGKILL"},
		{"kill -SEGV $$", "SIGSEGV"},
	}
	if runtime.GOOS == "linux" {
		cases = append(cases, []struct{ command, want string }{
			{"grep -c job-3979 /proc/$$/cmdline; env | grep -c job-3979", "0\n0\n"},
			{"cat /proc/self/oom_score_adj", "1000"},
		}...)
	}
	var calls []llmtest.Reply
	for _, c := range cases {
		calls = append(calls, harness.Shell(c.command))
	}
	_, results := resultsOf(t, calls...)
	for i, c := range cases {
		if !strings.Contains(results[i], c.want) || !utf8.ValidString(results[i]) || strings.ContainsAny(results[i], "\r\x1b") {
			t.Errorf("%s gave %q, want %q", c.command, results[i], c.want)
		}
	}
}

func TestWhatACommandLeavesRunningIsLeftAlone(t *testing.T) {
	t.Parallel()
	w, results := resultsOf(t,
		harness.Shell("nohup sleep 60 >/dev/null 2>&1 & echo $! >quiet"),
		harness.Shell("(until [ -e go ]; do sleep 0.02; done; echo log line; touch logged) & echo $! >chatty; echo ok"))
	quiet, chatty := w.PidIn("quiet"), w.PidIn("chatty")
	defer syscall.Kill(quiet, syscall.SIGKILL)
	if harness.Contains(t, results[1], "ok"); !harness.IsAlive(quiet) || !harness.IsAlive(chatty) {
		t.Fatal("a service was ended")
	}
	w.Write("go", "")
	harness.Eventually(t, "the service to outlive its next log line", func() bool { return w.Exists("logged") })
}

func TestTimeoutEndsTheWholeGroup(t *testing.T) {
	t.Parallel()
	w, results := resultsOf(t, llmtest.Call("bash",
		`{"command":"echo so far; timeout 300 sleep 300 & echo $! >own-group; sh -c 'trap \"\" TERM; echo $$ >stubborn; sleep 300' | cat","timeout_sec":1}`))
	harness.Contains(t, results[0], "so far", "timed out")
	stubborn, ownGroup := w.PidIn("stubborn"), w.PidIn("own-group")
	harness.Eventually(t, "the children to end", func() bool { return !harness.IsAlive(stubborn) && !harness.IsAlive(ownGroup) })
}

func TestLongOutputIsKeptInAPrivateFileUntilExit(t *testing.T) {
	t.Parallel()
	spill := regexp.MustCompile(`/\S+output-\d+\.txt`)
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		switch len(r.Messages) {
		case 2:
			return harness.Shell("seq 1 100000")
		case 4:
			path := spill.FindString(r.Last().Content)
			if info, err := os.Stat(filepath.Dir(path)); err != nil || info.Mode().Perm() != 0o700 {
				t.Errorf("the folder of %q: %v, %v", path, info, err)
			}
			return llmtest.Call("read_file", `{"path":"`+path+`","offset":50000,"limit":1}`)
		}
		return llmtest.Text("ok")
	})
	w.Run("-p", "go", "--allow", "bash(seq:*)", "--strict").Succeeded()
	messages := w.LastRequest().Messages
	if first := messages[3].Content; len(first) > 31_000 || !strings.HasPrefix(first, "1\n2\n") || !strings.Contains(first, "\n100000\n") {
		t.Errorf("the result has %d bytes: %.100q", len(first), first)
	}
	harness.Contains(t, messages[5].Content, "50000")
	if left, _ := os.ReadDir(w.Tmp); len(left) > 0 {
		t.Errorf("left in the temporary folder: %v", left)
	}
}

func TestBackgroundTasks(t *testing.T) {
	t.Parallel()
	look := llmtest.Call("await_task", `{"task_id":"t2","timeout_sec":0}`)
	_, results := resultsOf(t,
		llmtest.Call("bash", `{"command":"echo built; exit 2","background":true}`), llmtest.Call("await_task", `{"task_id":"t1"}`),
		llmtest.Call("bash", `{"command":"sleep 300","background":true}`), look, look, look, look, look,
		llmtest.Call("await_task", `{"task_id":"t2","kill":true}`))
	harness.Contains(t, results[0], "t1")
	harness.Contains(t, results[1], "built", "exit status 2")
	harness.Contains(t, results[7], "still running")
	harness.Lacks(t, results[7], "Warning")
	harness.Contains(t, results[8], "killed")
}

func TestRemovedProjectRunsNothing(t *testing.T) {
	t.Parallel()
	_, results := resultsOf(t, harness.Shell(`rmdir "$PWD"`), harness.Shell("echo ran"))
	harness.Contains(t, results[1], "project folder no longer exists")
}
