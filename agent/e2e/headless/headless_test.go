package headless

import (
	"bufio"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestTextOutputIsTheAnswerAlone(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(
		llmtest.Reply{Text: "Looking.", Calls: []llmtest.ToolCall{{Name: "ls", Arguments: "{}"}}}, llmtest.Text("It is empty.")))
	if r := w.Run("-p", "what is here?").Succeeded(); r.Stdout != "It is empty.\n" || r.Stderr != "" {
		t.Errorf("stdout %q, stderr %q", r.Stdout, r.Stderr)
	}
}

func TestStreamJSONEvents(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(
		llmtest.Reply{Text: "First this.", Calls: []llmtest.ToolCall{
			{Name: "read_file", Arguments: `{"path":"long.txt"}`}, {Name: "bash", Arguments: `{"command":"npm test"}`},
		}},
		llmtest.Text("Done.")))
	w.Write("long.txt", strings.Repeat("ééé ééé\n", 1000))
	r := w.Stream("-p", "go", "--model=m1").Succeeded()
	events := r.Events()
	var types []string
	for _, e := range events {
		types = append(types, e.Type)
	}
	if want := strings.Fields("system text tool_use tool_result tool_use tool_result text result"); !slices.Equal(types, want) {
		t.Fatalf("events %v, want %v", types, want)
	}
	init, result := events[0], r.Result()
	if init.Subtype != "init" || init.Model != "m1" || init.Cwd != w.Project || init.SessionID == "" || init.SessionID != result.SessionID {
		t.Errorf("init: %+v", init)
	}
	if events[2].ID != events[3].ID || events[2].ID == events[4].ID || len([]rune(events[3].Output)) != 2000 || events[3].IsError || !events[5].IsError {
		t.Errorf("calls and results: %+v", events[2:6])
	}
	if result.Text != "Done." || result.Turns != 1 || result.StopReason != "end_turn" || result.Usage.InputTokens == 0 || result.CostUSD != nil {
		t.Errorf("result: %+v", result)
	}
	harness.Contains(t, r.Stdout, `"denied":[{"name":"bash","target":"npm test"}]`, `"costUsd":null`)
	harness.Contains(t, r.Stderr, "--allow 'bash(npm test:*)'")
}

func TestFailureBeforeTheTurnPrintsTheResultAlone(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, config, code, message string
		args, env                   []string
	}{
		{name: "no endpoint", env: []string{"CRUCIBLE_BASE_URL=", "CRUCIBLE_API_KEY="}, code: "auth", message: "CRUCIBLE_BASE_URL"},
		{name: "unknown flag", args: []string{"--frobnicate"}, code: "usage", message: "--frobnicate"},
		{name: "unknown tool", args: []string{"--tools", "ls,teleport"}, code: "usage", message: "teleport"},
		{name: "missing folder", args: []string{"--cwd", "nowhere"}, code: "usage", message: "nowhere"},
		{name: "malformed deny", args: []string{"--deny", "bash(rm"}, code: "usage", message: "bash(rm"},
		{name: "unknown session", args: []string{"--resume-session", "nope"}, code: "unknown_session", message: "nope"},
		{name: "path as session", args: []string{"--resume-session", "../../x"}, code: "unknown_session", message: "../../x"},
		{name: "broken config", config: "{\n\"model\": \"m\"\n\"deny\": []}", code: "config", message: "config.json:3"},
		{name: "wrong type", config: "{\n\"deny\": \"bash(rm:*)\"}", code: "config", message: `config.json:2: "deny" must be a list`},
		{name: "no steps", config: "{\n\n\"maxSteps\": 0}", code: "config", message: "config.json:3"},
		{name: "no home", env: []string{"CRUCIBLE_HOME=", "HOME="}, code: "storage", message: "--no-session"},
		{name: "unwritable home", env: []string{"CRUCIBLE_HOME=/dev/null/home"}, code: "storage", message: "CRUCIBLE_HOME"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := harness.NewWorld(t, harness.Always(llmtest.Text("hello")))
			w.Env = append(w.Env, c.env...)
			if c.config != "" {
				w.Config(c.config)
			}
			r := w.Stream(append(c.args, "-p", "hi")...)
			harness.Contains(t, r.FailedWith(c.code).Message, c.message)
			if len(r.Events()) != 1 || len(w.Server.Requests()) != 0 {
				t.Errorf("the turn started: %s", r.Stdout)
			}
		})
	}
}

func TestFlagsBeatEnvironmentBeatsFile(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(llmtest.Text("ok")))
	w.Config("\ufeff{\r\n// mine\r\n\"baseUrl\": \"" + w.Server.URL + "/v1/\", \"apiKey\": \"sk-from-the-file\", \"model\": \"file\", \"colour\": 1,\r\n" +
		`"headers": {"X-Team": "${TEAM}-$1"}, "extraBody": {"reasoning_effort": "low"},}`)
	w.Env = append(w.Env, "CRUCIBLE_BASE_URL=", "TEAM=blue")
	harness.Contains(t, w.Run("-p", "hi").Succeeded().Stderr, "colour")
	request := w.LastRequest()
	if request.Model != "file" || request.Header.Get("Authorization") != "Bearer "+harness.Key || request.Header.Get("X-Team") != "blue-$1" {
		t.Errorf("model %s, headers %v", request.Model, request.Header)
	}
	harness.Contains(t, string(request.Body), `"reasoning_effort":"low"`)
	w.Env = append(w.Env, "CRUCIBLE_MODEL=env")
	for want, args := range map[string][]string{"env": nil, "flag": {"--model", "flag"}} {
		if w.Run(append(args, "-p", "hi")...).Succeeded(); w.LastRequest().Model != want {
			t.Errorf("model %s, want %s", w.LastRequest().Model, want)
		}
	}
}

func TestPromptSources(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(llmtest.Text("ok")))
	w.Write("task.md", "\ufefffrom the file")
	for _, c := range []struct {
		args        []string
		stdin, want string
	}{
		{[]string{"-p", "review"}, "a diff", "review\n\na diff"},
		{[]string{"--prompt-file", "task.md"}, "", "from the file"},
		{nil, "only piped", "only piped"},
		{[]string{"-p=-x"}, "", "-x"},
		{[]string{"-p", "/etc/hosts is wrong"}, "", "/etc/hosts is wrong"},
	} {
		cmd := w.Command(c.args...)
		cmd.Stdin = strings.NewReader(c.stdin)
		if w.Start(cmd)().Succeeded(); w.LastRequest().Last().Content != c.want {
			t.Errorf("%v: prompt %q, want %q", c.args, w.LastRequest().Last().Content, c.want)
		}
	}
	cmd := w.Command("-p", "hi", "--output-format", "stream-json")
	cmd.Stdin = strings.NewReader(strings.Repeat("x", 4<<20+1))
	harness.Contains(t, w.Start(cmd)().FailedWith("usage").Message, "4 MB")
	w.Stream().FailedWith("usage")
}

func TestSilentStdinIsLeft(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(llmtest.Text("ok")))
	cmd := w.Command("-p", "hi")
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	harness.Contains(t, w.Start(cmd)().Succeeded().Stderr, "--stdin")
}

func TestStrictAndTimeout(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(harness.Shell("make"), llmtest.Text("I could not."), llmtest.Call("ls", "{}"), llmtest.Text("So far."), llmtest.Reply{Hang: true}))
	if result := w.Stream("-p", "go", "--strict").FailedWith("incomplete"); result.Text != "I could not." || len(result.Denied) != 1 {
		t.Errorf("%+v", result)
	}
	if result := w.Stream("-p", "go", "--strict", "--max-turns", "1").FailedWith("incomplete"); result.StopReason != "max_steps" {
		t.Errorf("%+v", result)
	}
	w.Stream("-p", "go", "--timeout", "200ms").FailedWith("timeout")
}

func TestSignalsEndChildrenAndKeepTheSession(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		w := harness.NewWorld(t, llmtest.Sequence(
			llmtest.Call("bash", `{"command":"echo $$ >task; exec sleep 300","background":true}`),
			harness.Shell("sleep 300 & echo $! >child; wait"), llmtest.Text("back")))
		cmd := w.Command("-p", "go", "--auto-approve", "--output-format", "stream-json")
		wait := w.Start(cmd)
		task, child := w.PidIn("task"), w.PidIn("child")
		cmd.Process.Signal(sig)
		wait().FailedWith("interrupted")
		harness.Eventually(t, "the children to end", func() bool { return !harness.IsAlive(task) && !harness.IsAlive(child) })
		w.Run("-p", "again", "--continue").Succeeded()
		harness.Contains(t, string(w.LastRequest().Body), "interrupted")
	}
}

func TestIgnoredHangUpStaysIgnored(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(harness.Shell("kill -HUP $PPID; sleep 0.1"), llmtest.Text("survived")))
	cmd := exec.Command("sh", "-c", `trap '' HUP; exec "$0" -p go --auto-approve`, w.Binary)
	cmd.Dir, cmd.Env = w.Project, w.Env
	harness.Contains(t, w.Start(cmd)().Succeeded().Stdout, "survived")
}

func TestClosedStdoutEndsARunningCommand(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(harness.Shell("echo $$ >child; exec sleep 300")))
	cmd := w.Command("-p", "go", "--auto-approve", "--output-format", "stream-json")
	stdout, _ := cmd.StdoutPipe()
	wait := w.Start(cmd)
	bufio.NewReader(stdout).ReadString('\n')
	child := w.PidIn("child")
	stdout.Close()
	if r := wait(); r.Code != 1 || harness.IsAlive(child) {
		t.Errorf("exit status %d, child alive: %v", r.Code, harness.IsAlive(child))
	}
}

func TestVersionHelpAndModels(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(llmtest.Text("ok")))
	w.Server.SetCatalogue(llmtest.Catalogue{Models: []llmtest.Model{{ID: "a"}, {ID: "b"}}})
	for want, args := range map[string][]string{"1.5.0\n": {"--version"}, "a\nb\n": {"models"}, `["a","b"]` + "\n": {"--json", "models"}} {
		if got := w.Run(args...).Succeeded().Stdout; got != want {
			t.Errorf("%v printed %q, want %q", args, got, want)
		}
	}
	harness.Contains(t, w.Run("--help").Succeeded().Stdout, "--prompt-file")
	harness.Contains(t, w.Run("skill", "frob").Stderr, "crucible skill install SOURCE")
}
