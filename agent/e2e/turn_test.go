package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"crucible/llm/llmtest"
)

func TestInstructionFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(llmtest.Call("write_file", `{"path":"CRUCIBLE.md","content":"changed"}`), llmtest.Text("ok")))
	w.write(w.Home+"/AGENTS.md", "rule-of-the-user")
	w.write("AGENTS.md", "rule-of-agents")
	w.write("CRUCIBLE.md", "rule-of-crucible"+strings.Repeat(" x", 40<<10)+"past-the-limit")
	w.write(w.UserHome+"/.bashrc", "private-text")
	os.Symlink(w.UserHome+"/.bashrc", w.path("CLAUDE.md"))
	contains(t, w.run("-p", "go", "--auto-approve").succeeded().Stderr, "CLAUDE.md", "64 KB")
	requests := w.Server.Requests()
	system := requests[0].System()
	if places := []int{0, strings.Index(system, "rule-of-the-user"), strings.Index(system, "rule-of-agents"), strings.Index(system, "rule-of-crucible")}; !slices.IsSorted(places) {
		t.Errorf("the instructions are at %v", places)
	}
	lacks(t, system, "private-text", "past-the-limit", "**Next:**")
	if requests[1].System() != system || !slices.Equal(requests[0].Tools, requests[1].Tools) {
		t.Error("the system message or the tools changed within the turn")
	}
}

func TestFirstRequestIsSmall(t *testing.T) {
	t.Parallel()
	w := newWorld(t, always(llmtest.Text("ok")))
	w.run("-p", "hi").succeeded()
	request := w.lastRequest()
	if len(request.Body) > 8000 {
		t.Errorf("the first request has %d bytes", len(request.Body))
	}
	lacks(t, strings.Join(request.Tools, " "), "ask_user", "load_skill", "mcp")
}

func TestLastWord(t *testing.T) {
	t.Parallel()
	step := 0
	w := newWorld(t, func(llmtest.Request) llmtest.Reply {
		step++
		reply := shell(fmt.Sprint("touch step", step))
		reply.Text = fmt.Sprint("text ", step)
		return reply
	})
	result, last := w.stream("-p", "go", "--auto-approve", "--max-turns", "2").succeeded().result(), w.lastRequest()
	if result.StopReason != "max_steps" || result.Text != "text 3" || last.ToolChoice != "none" || len(last.Tools) == 0 {
		t.Errorf("result %+v, tool choice %q", result, last.ToolChoice)
	}
	if !w.exists("step2") || w.exists("step3") {
		t.Error("the wrong calls were run")
	}
}

func TestRepeatedReads(t *testing.T) {
	t.Parallel()
	read := llmtest.Call("read_file", `{"path":"a.txt"}`)
	var w *world
	step := 0
	w = newWorld(t, func(llmtest.Request) llmtest.Reply {
		if step++; step == 6 {
			os.WriteFile(w.path("a.txt"), []byte("two"), 0o644)
		}
		return []llmtest.Reply{read, llmtest.Call("ls", "{}"), llmtest.Call("read_file", `{ "path": "./a.txt" }`), shell("true"), read, read, llmtest.Text("ok")}[step-1]
	})
	w.write("a.txt", "one")
	var refused []bool
	for _, result := range w.stream("-p", "go", "--auto-approve", "--strict").succeeded().toolResults() {
		refused = append(refused, result.IsError && strings.Contains(result.Output, "repeated read"))
	}
	if want := []bool{false, false, true, false, false, false}; !slices.Equal(refused, want) {
		t.Errorf("refused: %v, want %v", refused, want)
	}
}

func TestLoopsAreWarnedThenEnded(t *testing.T) {
	t.Parallel()
	for _, call := range []llmtest.Reply{shell("echo same"), llmtest.Call("ls", "{}"), llmtest.Call("teleport", "{}")} {
		w := newWorld(t, func(r llmtest.Request) llmtest.Reply {
			if r.ToolChoice == "none" {
				return llmtest.Text("stuck")
			}
			return call
		})
		r := w.stream("-p", "go", "--auto-approve").succeeded()
		results := r.toolResults()
		if len(results) != 5 || r.result().StopReason != "max_steps" {
			t.Fatalf("%d results: %s", len(results), r.Stdout)
		}
		lacks(t, results[1].Output, "Warning")
		contains(t, results[2].Output, "Warning")
	}
}

func TestCallWrittenAsTextIsNeverRun(t *testing.T) {
	t.Parallel()
	written := llmtest.Text(`<tool_call>{"name": "bash", "arguments": {"command": "touch ran"}}</tool_call>`)
	w := newWorld(t, llmtest.Sequence(written, llmtest.Text("sorry"), written, written))
	contains(t, w.run("-p", "go", "--auto-approve").succeeded().Stdout, "sorry")
	w.stream("-p", "go", "--auto-approve").failedWith("provider")
	if w.exists("ran") {
		t.Error("the call was run")
	}
}

func TestCutOutput(t *testing.T) {
	t.Parallel()
	half := llmtest.Reply{Calls: []llmtest.ToolCall{{Name: "write_file", Arguments: `{"path":"big","content":"abc`}}, Finish: "length"}
	w := newWorld(t, llmtest.Sequence(llmtest.Reply{Text: "one ", Finish: "length"}, llmtest.Text("two"), half, half, half))
	if got := w.run("-p", "go").succeeded().Stdout; got != "one two\n" {
		t.Errorf("answer %q", got)
	}
	if result := w.stream("-p", "go", "--auto-approve").succeeded().result(); result.StopReason != "max_tokens" || w.exists("big") {
		t.Errorf("result %+v", result)
	}
	contains(t, w.lastRequest().Last().Content, "smaller parts")
}

func TestBadCallsAreResults(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(llmtest.Reply{Calls: []llmtest.ToolCall{
		{Name: "teleport", Arguments: "{}"}, {Name: "bash", Arguments: `{"command":5}`}, {Name: "bash", Arguments: `{}`},
		{Name: "bash", Arguments: `[1]`}, {Name: "await_task", Arguments: `{"task_id":"t9"}`},
		{Name: "spawn_subagents", Arguments: `{"tasks":[{"prompt":"x","type":"boss"}]}`},
	}}, llmtest.Text("ok")))
	results := w.stream("-p", "go", "--auto-approve").succeeded().toolResults()
	for i, want := range []string{"read_file", "command", "command", "JSON", "t9", "boss"} {
		if contains(t, results[i].Output, want); !results[i].IsError {
			t.Errorf("result %d is no error", i)
		}
	}
}

func TestReasoningIsNeverSavedOrSentLater(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(
		llmtest.Reply{Reasoning: "private-thought", Calls: []llmtest.ToolCall{{Name: "ls", Arguments: "{}"}}},
		llmtest.Text("<think>tagged-thought</think>answer"), llmtest.Text("again")))
	if got := w.run("-p", "go").succeeded().Stdout; got != "answer\n" {
		t.Errorf("answer %q", got)
	}
	contains(t, string(w.lastRequest().Body), "private-thought")
	w.run("-p", "more", "--continue").succeeded()
	lacks(t, string(w.lastRequest().Body)+w.read(w.sessionFile()), "private-thought", "tagged-thought")
}

func TestKeyReachesNoChildAndNoOutput(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(shell("env >env.txt; cat leak.txt"), llmtest.Call("read_file", `{"path":"leak.txt"}`), llmtest.Text("ok")))
	w.Env = append(w.Env, "OPENAI_API_KEY="+testKey, "OTHER=kept")
	w.config(`{"hooks": {"pre-bash": [{"command": "env >hook.txt"}]}}`)
	w.write("leak.txt", "key="+testKey)
	r := w.stream("-p", "go", "--auto-approve").succeeded()
	lacks(t, r.Stdout+r.Stderr+w.read("env.txt")+w.read("hook.txt")+w.read(w.sessionFile())+string(w.lastRequest().Body), testKey)
	contains(t, w.read("env.txt"), "OTHER=kept")
	contains(t, r.toolResults()[1].Output, "key=[API key hidden]")
}
