package e2e

import (
	"bufio"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"crucible/llm/llmtest"
)

func TestTextOutputIsTheAnswerAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(
		llmtest.Reply{Text: "Looking.", Calls: []llmtest.ToolCall{{Name: "ls", Arguments: "{}"}}}, llmtest.Text("It is empty.")))
	if r := w.run("-p", "what is here?").succeeded(); r.Stdout != "It is empty.\n" || r.Stderr != "" {
		t.Errorf("stdout %q, stderr %q", r.Stdout, r.Stderr)
	}
}

func TestStreamJSONEvents(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(
		llmtest.Reply{Text: "First this.", Calls: []llmtest.ToolCall{
			{Name: "read_file", Arguments: `{"path":"long.txt"}`}, {Name: "bash", Arguments: `{"command":"npm test"}`},
		}},
		llmtest.Text("Done.")))
	w.write("long.txt", strings.Repeat("ééé ééé\n", 1000))
	r := w.stream("-p", "go", "--model=m1").succeeded()
	events := r.events()
	var types []string
	for _, e := range events {
		types = append(types, e.Type)
	}
	if want := strings.Fields("system text tool_use tool_result tool_use tool_result text result"); !slices.Equal(types, want) {
		t.Fatalf("events %v, want %v", types, want)
	}
	init, result := events[0], r.result()
	if init.Subtype != "init" || init.Model != "m1" || init.Cwd != w.Project || init.SessionID == "" || init.SessionID != result.SessionID {
		t.Errorf("init: %+v", init)
	}
	if events[2].ID != events[3].ID || events[2].ID == events[4].ID || len([]rune(events[3].Output)) != 2000 || events[3].IsError || !events[5].IsError {
		t.Errorf("calls and results: %+v", events[2:6])
	}
	if result.Text != "Done." || result.Turns != 1 || result.StopReason != "end_turn" || result.Usage.InputTokens == 0 || result.CostUSD != nil {
		t.Errorf("result: %+v", result)
	}
	contains(t, r.Stdout, `"denied":[{"name":"bash","target":"npm test"}]`, `"costUsd":null`)
	contains(t, r.Stderr, "--allow 'bash(npm test:*)'")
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
			w := newWorld(t, always(llmtest.Text("hello")))
			w.Env = append(w.Env, c.env...)
			if c.config != "" {
				w.config(c.config)
			}
			r := w.stream(append(c.args, "-p", "hi")...)
			contains(t, r.failedWith(c.code).Message, c.message)
			if len(r.events()) != 1 || len(w.Server.Requests()) != 0 {
				t.Errorf("the turn started: %s", r.Stdout)
			}
		})
	}
}

func TestFlagsBeatEnvironmentBeatsFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, always(llmtest.Text("ok")))
	w.config("\ufeff{\r\n// mine\r\n\"baseUrl\": \"" + w.Server.URL + "/v1/\", \"apiKey\": \"sk-from-the-file\", \"model\": \"file\", \"colour\": 1,\r\n" +
		`"headers": {"X-Team": "${TEAM}-$1"}, "extraBody": {"reasoning_effort": "low"},}`)
	w.Env = append(w.Env, "CRUCIBLE_BASE_URL=", "TEAM=blue")
	contains(t, w.run("-p", "hi").succeeded().Stderr, "colour")
	request := w.lastRequest()
	if request.Model != "file" || request.Header.Get("Authorization") != "Bearer "+testKey || request.Header.Get("X-Team") != "blue-$1" {
		t.Errorf("model %s, headers %v", request.Model, request.Header)
	}
	contains(t, string(request.Body), `"reasoning_effort":"low"`)
	w.Env = append(w.Env, "CRUCIBLE_MODEL=env")
	for want, args := range map[string][]string{"env": nil, "flag": {"--model", "flag"}} {
		if w.run(append(args, "-p", "hi")...).succeeded(); w.lastRequest().Model != want {
			t.Errorf("model %s, want %s", w.lastRequest().Model, want)
		}
	}
}

func TestPromptSources(t *testing.T) {
	t.Parallel()
	w := newWorld(t, always(llmtest.Text("ok")))
	w.write("task.md", "\ufefffrom the file")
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
		cmd := w.command(c.args...)
		cmd.Stdin = strings.NewReader(c.stdin)
		if w.start(cmd)().succeeded(); w.lastRequest().Last().Content != c.want {
			t.Errorf("%v: prompt %q, want %q", c.args, w.lastRequest().Last().Content, c.want)
		}
	}
	cmd := w.command("-p", "hi", "--output-format", "stream-json")
	cmd.Stdin = strings.NewReader(strings.Repeat("x", 4<<20+1))
	contains(t, w.start(cmd)().failedWith("usage").Message, "4 MB")
	w.stream().failedWith("usage")
}

func TestSilentStdinIsLeft(t *testing.T) {
	t.Parallel()
	w := newWorld(t, always(llmtest.Text("ok")))
	cmd := w.command("-p", "hi")
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	contains(t, w.start(cmd)().succeeded().Stderr, "--stdin")
}

func TestStrictAndTimeout(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(shell("make"), llmtest.Text("I could not."), llmtest.Call("ls", "{}"), llmtest.Text("So far."), llmtest.Reply{Hang: true}))
	if result := w.stream("-p", "go", "--strict").failedWith("incomplete"); result.Text != "I could not." || len(result.Denied) != 1 {
		t.Errorf("%+v", result)
	}
	if result := w.stream("-p", "go", "--strict", "--max-turns", "1").failedWith("incomplete"); result.StopReason != "max_steps" {
		t.Errorf("%+v", result)
	}
	w.stream("-p", "go", "--timeout", "200ms").failedWith("timeout")
}

func TestSignalsEndChildrenAndKeepTheSession(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		w := newWorld(t, llmtest.Sequence(
			llmtest.Call("bash", `{"command":"echo $$ >task; exec sleep 300","background":true}`),
			shell("sleep 300 & echo $! >child; wait"), llmtest.Text("back")))
		cmd := w.command("-p", "go", "--auto-approve", "--output-format", "stream-json")
		wait := w.start(cmd)
		task, child := w.pidIn("task"), w.pidIn("child")
		cmd.Process.Signal(sig)
		wait().failedWith("interrupted")
		eventually(t, "the children to end", func() bool { return !isAlive(task) && !isAlive(child) })
		w.run("-p", "again", "--continue").succeeded()
		contains(t, string(w.lastRequest().Body), "interrupted")
	}
}

func TestIgnoredHangUpStaysIgnored(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(shell("kill -HUP $PPID; sleep 0.1"), llmtest.Text("survived")))
	cmd := exec.Command("sh", "-c", `trap '' HUP; exec "$0" -p go --auto-approve`, binary)
	cmd.Dir, cmd.Env = w.Project, w.Env
	contains(t, w.start(cmd)().succeeded().Stdout, "survived")
}

func TestClosedStdoutEndsARunningCommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, always(shell("echo $$ >child; exec sleep 300")))
	cmd := w.command("-p", "go", "--auto-approve", "--output-format", "stream-json")
	stdout, _ := cmd.StdoutPipe()
	wait := w.start(cmd)
	bufio.NewReader(stdout).ReadString('\n')
	child := w.pidIn("child")
	stdout.Close()
	if r := wait(); r.Code != 1 || isAlive(child) {
		t.Errorf("exit status %d, child alive: %v", r.Code, isAlive(child))
	}
}

func TestVersionHelpAndModels(t *testing.T) {
	t.Parallel()
	w := newWorld(t, always(llmtest.Text("ok")))
	w.Server.SetCatalogue(llmtest.Catalogue{Models: []llmtest.Model{{ID: "a"}, {ID: "b"}}})
	for want, args := range map[string][]string{"1.5.0\n": {"--version"}, "a\nb\n": {"models"}, `["a","b"]` + "\n": {"--json", "models"}} {
		if got := w.run(args...).succeeded().Stdout; got != want {
			t.Errorf("%v printed %q, want %q", args, got, want)
		}
	}
	contains(t, w.run("--help").succeeded().Stdout, "--prompt-file")
	contains(t, w.run("skill", "frob").Stderr, "crucible skill install SOURCE")
}
