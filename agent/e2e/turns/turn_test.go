package turns

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestInstructionFiles(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Call("write_file", `{"path":"CRUCIBLE.md","content":"changed"}`), llmtest.Text("ok")))
	w.Write(w.Home+"/AGENTS.md", "rule-of-the-user")
	w.Write("AGENTS.md", "rule-of-agents")
	w.Write("CRUCIBLE.md", "rule-of-crucible"+strings.Repeat(" x", 40<<10)+"past-the-limit")
	w.Write(w.UserHome+"/.bashrc", "private-text")
	os.Symlink(w.UserHome+"/.bashrc", w.Path("CLAUDE.md"))
	harness.Contains(t, w.Run("-p", "go", "--auto-approve").Succeeded().Stderr, "CLAUDE.md", "64 KB")
	requests := w.Server.Requests()
	system := requests[0].System()
	if places := []int{0, strings.Index(system, "rule-of-the-user"), strings.Index(system, "rule-of-agents"), strings.Index(system, "rule-of-crucible")}; !slices.IsSorted(places) {
		t.Errorf("the instructions are at %v", places)
	}
	harness.Lacks(t, system, "private-text", "past-the-limit", "**Next:**")
	if requests[1].System() != system || !slices.Equal(requests[0].Tools, requests[1].Tools) {
		t.Error("the system message or the tools changed within the turn")
	}
}

func TestFirstRequestIsSmall(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(llmtest.Text("ok")))
	w.Run("-p", "hi").Succeeded()
	request := w.LastRequest()
	if len(request.Body) > 8000 {
		t.Errorf("the first request has %d bytes", len(request.Body))
	}
	harness.Lacks(t, strings.Join(request.Tools, " "), "ask_user", "load_skill", "mcp")
}

func TestLastWord(t *testing.T) {
	t.Parallel()
	step := 0
	w := harness.NewWorld(t, func(llmtest.Request) llmtest.Reply {
		step++
		reply := harness.Shell(fmt.Sprint("touch step", step))
		reply.Text = fmt.Sprint("text ", step)
		return reply
	})
	result, last := w.Stream("-p", "go", "--auto-approve", "--max-turns", "2").Succeeded().Result(), w.LastRequest()
	if result.StopReason != "max_steps" || result.Text != "text 3" || last.ToolChoice != "none" || len(last.Tools) == 0 {
		t.Errorf("result %+v, tool choice %q", result, last.ToolChoice)
	}
	if !w.Exists("step2") || w.Exists("step3") {
		t.Error("the wrong calls were run")
	}
}

func TestRepeatedReads(t *testing.T) {
	t.Parallel()
	read := llmtest.Call("read_file", `{"path":"a.txt"}`)
	var w *harness.World
	step := 0
	w = harness.NewWorld(t, func(llmtest.Request) llmtest.Reply {
		if step++; step == 6 {
			os.WriteFile(w.Path("a.txt"), []byte("two"), 0o644)
		}
		return []llmtest.Reply{read, llmtest.Call("ls", "{}"), llmtest.Call("read_file", `{ "path": "./a.txt" }`), harness.Shell("true"), read, read, llmtest.Text("ok")}[step-1]
	})
	w.Write("a.txt", "one")
	var refused []bool
	for _, result := range w.Stream("-p", "go", "--auto-approve", "--strict").Succeeded().ToolResults() {
		refused = append(refused, result.IsError && strings.Contains(result.Output, "repeated read"))
	}
	if want := []bool{false, false, true, false, false, false}; !slices.Equal(refused, want) {
		t.Errorf("refused: %v, want %v", refused, want)
	}
}

func TestLoopsAreWarnedThenEnded(t *testing.T) {
	t.Parallel()
	for _, call := range []llmtest.Reply{harness.Shell("echo same"), llmtest.Call("ls", "{}"), llmtest.Call("teleport", "{}")} {
		w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
			if r.ToolChoice == "none" {
				return llmtest.Text("stuck")
			}
			return call
		})
		r := w.Stream("-p", "go", "--auto-approve").Succeeded()
		results := r.ToolResults()
		if len(results) != 5 || r.Result().StopReason != "max_steps" {
			t.Fatalf("%d results: %s", len(results), r.Stdout)
		}
		requests := w.Server.Requests()
		harness.Lacks(t, harness.Conversation(requests[2]), "Warning")
		harness.Contains(t, requests[3].Last().Content, "[crucible] Warning")
	}
}

func TestCallWrittenAsTextIsNeverRun(t *testing.T) {
	t.Parallel()
	written := llmtest.Text(`<tool_call>{"name": "bash", "arguments": {"command": "touch ran"}}</tool_call>`)
	w := harness.NewWorld(t, llmtest.Sequence(written, llmtest.Text("sorry"), written, written))
	harness.Contains(t, w.Run("-p", "go", "--auto-approve").Succeeded().Stdout, "sorry")
	w.Stream("-p", "go", "--auto-approve").FailedWith("provider")
	if w.Exists("ran") {
		t.Error("the call was run")
	}
}

func TestCutOutput(t *testing.T) {
	t.Parallel()
	half := llmtest.Reply{Calls: []llmtest.ToolCall{{Name: "write_file", Arguments: `{"path":"big","content":"abc`}}, Finish: "length"}
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Reply{Text: "one ", Finish: "length"}, llmtest.Text("two"), half, half, half))
	if got := w.Run("-p", "go").Succeeded().Stdout; got != "one two\n" {
		t.Errorf("answer %q", got)
	}
	if result := w.Stream("-p", "go", "--auto-approve").Succeeded().Result(); result.StopReason != "max_tokens" || w.Exists("big") {
		t.Errorf("result %+v", result)
	}
	harness.Contains(t, w.LastRequest().Last().Content, "smaller parts")
}

func TestBadCallsAreResults(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Reply{Calls: []llmtest.ToolCall{
		{Name: "teleport", Arguments: "{}"}, {Name: "bash", Arguments: `{"command":5}`}, {Name: "bash", Arguments: `{}`},
		{Name: "bash", Arguments: `[1]`}, {Name: "await_task", Arguments: `{"task_id":"t9"}`},
		{Name: "spawn_subagents", Arguments: `{"tasks":[{"prompt":"x","type":"boss"}]}`},
	}}, llmtest.Text("ok")))
	results := w.Stream("-p", "go", "--auto-approve").Succeeded().ToolResults()
	for i, want := range []string{"read_file", "command", "command", "JSON", "t9", "boss"} {
		if harness.Contains(t, results[i].Output, want); !results[i].IsError {
			t.Errorf("result %d is no error", i)
		}
	}
}

func TestReasoningIsNeverSavedOrSentLater(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(
		llmtest.Reply{Reasoning: "private-thought", Calls: []llmtest.ToolCall{{Name: "ls", Arguments: "{}"}}},
		llmtest.Text("<think>tagged-thought</think>answer"), llmtest.Text("again")))
	if got := w.Run("-p", "go").Succeeded().Stdout; got != "answer\n" {
		t.Errorf("answer %q", got)
	}
	harness.Contains(t, string(w.LastRequest().Body), "private-thought")
	w.Run("-p", "more", "--continue").Succeeded()
	harness.Lacks(t, string(w.LastRequest().Body)+w.Read(w.SessionFile()), "private-thought", "tagged-thought")
}

func TestKeyReachesNoChildAndNoOutput(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(harness.Shell("env >env.txt; cat leak.txt"), llmtest.Call("read_file", `{"path":"leak.txt"}`), llmtest.Text("ok")))
	w.Env = append(w.Env, "OPENAI_API_KEY="+harness.Key, "OTHER=kept")
	w.Config(`{"hooks": {"pre-bash": [{"command": "env >hook.txt"}]}}`)
	w.Write("leak.txt", "key="+harness.Key)
	r := w.Stream("-p", "go", "--auto-approve").Succeeded()
	harness.Lacks(t, r.Stdout+r.Stderr+w.Read("env.txt")+w.Read("hook.txt")+w.Read(w.SessionFile())+string(w.LastRequest().Body), harness.Key)
	harness.Contains(t, w.Read("env.txt"), "OTHER=kept")
	harness.Contains(t, r.ToolResults()[1].Output, "key=[API key hidden]")
}
