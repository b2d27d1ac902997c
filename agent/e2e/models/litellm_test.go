//go:build interop

package models

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm"
	"crucible/llm/llmtest"
)

// A proxy has the cases that share one LiteLLM process, which is slow to start.
type proxy struct{ *harness.LiteLLM }

// TestInteropLiteLLM runs the binary through a real proxy. The model behind the proxy is a script.
func TestInteropLiteLLM(t *testing.T) {
	p := proxy{harness.StartLiteLLM(t)}
	for _, model := range []string{"gpt", "claude"} {
		t.Run(model, func(t *testing.T) {
			t.Run("repair", func(t *testing.T) { p.testRepair(t, model) })
			t.Run("rate limit", func(t *testing.T) { p.testRateLimit(t, model) })
			t.Run("death inside arguments", func(t *testing.T) { p.testDeathInsideArguments(t, model) })
			t.Run("last word", func(t *testing.T) { p.testLastWord(t, model) })
			t.Run("overflow", func(t *testing.T) { p.testOverflow(t, model) })
			t.Run("cached cost", func(t *testing.T) { p.testCachedCost(t, model) })
		})
	}
	t.Run("responses", p.testResponses)
	t.Run("effort and images", p.testEffortAndImages)
	t.Run("refusals", p.testRefusals)
	t.Run("tiers", p.testTiers)
	t.Run("probe", p.testProbe)
	t.Run("change of model", p.testChangeOfModel)
	t.Run("fifty runs", p.testFiftyRuns)
}

func (p proxy) testRepair(t *testing.T, model string) {
	// Each step is taken only if the result before it says what the step relies on.
	steps := []struct {
		needs string
		reply llmtest.Reply
	}{
		{"fix the failing test", harness.Shell("go test ./...")},
		{"Sum(2, 3) = -1", llmtest.Call("grep", `{"pattern":"func Sum"}`)},
		{"sum.go", llmtest.Call("read_file", `{"path":"sum.go"}`)},
		{"return a - b", llmtest.Call("edit_file", `{"path":"sum.go","old_string":"a - b","new_string":"a + b"}`)},
		{"sum.go", harness.Shell("go test ./...")},
		{"ok  \tshop", llmtest.Text("Sum subtracted. The test passes now.")},
	}
	w := p.Use(t, func(r llmtest.Request) llmtest.Reply {
		step := steps[min(repliesIn(r), len(steps)-1)]
		if !strings.Contains(r.Last().Content, step.needs) {
			return llmtest.Text("Unexpected: " + r.Last().Content)
		}
		return step.reply
	})
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	w.Env = append(w.Env, "GOCACHE="+strings.TrimSpace(string(cache)), "GOTOOLCHAIN=local", "CGO_ENABLED=0")
	const source = "package shop\n\nfunc Sum(a, b int) int {\n\treturn a %s b\n}\n"
	w.Write("go.mod", "module shop\n")
	w.Write("sum.go", fmt.Sprintf(source, "-"))
	w.Write("sum_test.go", `package shop

import "testing"

func TestSum(t *testing.T) {
	if got := Sum(2, 3); got != 5 {
		t.Errorf("Sum(2, 3) = %d", got)
	}
}
`)

	r := w.Run("--model", model, "--strict", "--allow", "bash(go test:*)", "--allow", "write(**)", "-p", "fix the failing test").Succeeded()
	if r.Stdout != "Sum subtracted. The test passes now.\n" || w.Read("sum.go") != fmt.Sprintf(source, "+") {
		t.Errorf("stdout: %s\nsum.go: %s", r.Stdout, w.Read("sum.go"))
	}
	verify := exec.Command("go", "test", "-count=1", "./...")
	verify.Dir, verify.Env = w.Project, w.Env
	if output, err := verify.CombinedOutput(); err != nil {
		t.Errorf("the repository's test still fails: %s", output)
	}
	if marks := strings.Count(string(p.Seen()[1].Body), `"cache_control"`); model == "claude" && marks != 3 {
		t.Errorf("%d cache marks reached the upstream, want 3", marks)
	}
}

func repliesIn(r llmtest.Request) (n int) {
	for _, m := range r.Messages {
		if m.Role == llm.Assistant {
			n++
		}
	}
	return n
}

func (p proxy) testResponses(t *testing.T) {
	w := p.Use(t, func(r llmtest.Request) llmtest.Reply {
		switch {
		case !r.Responses:
			return llmtest.Fail(http.StatusBadRequest, "Function tools with reasoning_effort are not supported for this model. Use /v1/responses.")
		case r.Last().Role == llm.ToolResult:
			return llmtest.Reply{Text: "one pixel", Usage: llm.Usage{Input: 5000, Output: 800}}
		}
		reply := llmtest.Call("read_file", `{"path":"shot.gif"}`)
		reply.Reasoning, reply.Usage = "look first", llm.Usage{Input: 5000, Output: 800} // a cent, at mid's prices
		return reply
	})
	w.Write("shot.gif", pixel)
	result := w.Stream("--model", "mid", "--effort", "low", "--max-cost", "1", "-p", "what is in it?").Succeeded().Result()
	wantCost(t, result, 0.02)
	last := p.Seen()[len(p.Seen())-1]
	if harness.Contains(t, string(last.Body), "sealed:look first", `"effort"`, "prompt_cache_key"); result.Text != "one pixel" || !hasPixel(last) {
		t.Errorf("got %q after %s", result.Text, last.Body)
	}
}

func (p proxy) testEffortAndImages(t *testing.T) {
	for model, wants := range map[string][]string{"mid": {"reasoning_effort", "data:image/gif;base64,"}, "claude": {`"thinking"`, `"image/gif"`}} {
		w := p.Use(t, llmtest.Sequence(llmtest.Call("read_file", `{"path":"shot.gif"}`), llmtest.Text("one pixel")))
		w.Write("shot.gif", pixel)
		w.Run("--model", model, "--effort", "low", "-p", "what is in it?").Succeeded()
		harness.Contains(t, string(p.Seen()[0].Body)+string(p.Seen()[1].Body), wants...)
	}
}

func (p proxy) testRefusals(t *testing.T) {
	w := p.Use(t, func(llmtest.Request) llmtest.Reply {
		return llmtest.Fail(http.StatusUnauthorized, "Incorrect API key provided")
	})
	harness.Contains(t, w.Stream("--model", "nope", "-p", "hi").FailedWith("provider").Message, "nope", "crucible models")
	harness.Contains(t, w.Stream("--model", "mid", "-p", "hi").FailedWith("provider").Message, "proxy's own key")

	const wrongKey = "sk-wrong-0123456789"
	w.Env = append(w.Env, "CRUCIBLE_API_KEY="+wrongKey)
	r := w.Stream("--model", "mid", "-p", "hi")
	harness.Contains(t, r.FailedWith("auth").Message, "CRUCIBLE_API_KEY")
	harness.Lacks(t, r.Stdout+r.Stderr, wrongKey, "retry")
}

func (p proxy) testRateLimit(t *testing.T, model string) {
	limited := llmtest.Fail(http.StatusTooManyRequests, "Rate limit reached")
	r := p.Use(t, llmtest.Sequence(limited, limited, llmtest.Text("done"))).Run("--model", model, "-p", "hi").Succeeded()
	harness.Contains(t, r.Stderr, "429", "retry 1 in", "retry 2 in")
	if r.Stdout != "done\n" {
		t.Errorf("stdout: %q", r.Stdout)
	}
}

// Whether the proxy reports the death or disguises it as a normal end, the half call must not run.
func (p proxy) testDeathInsideArguments(t *testing.T, model string) {
	dying := llmtest.Call("write_file", `{"path":"half.txt","content":"the first ha`)
	dying.Drop = true
	w := p.Use(t, llmtest.Sequence(dying, llmtest.Call("write_file", `{"path":"whole.txt","content":"all of it"}`), llmtest.Text("done")))
	r := w.Stream("--model", model, "--auto-approve", "-p", "write it").Succeeded()
	if w.Exists("half.txt") || w.Read("whole.txt") != "all of it" {
		t.Errorf("the wrong file was written:\n%s", r.Stdout)
	}
	if !r.ToolResults()[0].IsError && !strings.Contains(r.Stderr, "retry 1 of 3") {
		t.Errorf("neither the model nor the user was told:\n%s%s", r.Stdout, r.Stderr)
	}
}

func (p proxy) testLastWord(t *testing.T, model string) {
	w := p.Use(t, llmtest.Sequence(llmtest.Call("ls", "{}"), llmtest.Text("so far")))
	if got := w.Stream("--model", model, "--max-turns", "1", "-p", "look").Succeeded().Result(); got.Text != "so far" || got.StopReason != "max_steps" {
		t.Errorf("got %+v", got)
	}
	harness.Contains(t, string(p.Seen()[1].Body), `"tool_choice"`, `"none"`)
}

func (p proxy) testOverflow(t *testing.T, model string) {
	const window = 60_000 // bytes
	refusal := map[string]string{
		"gpt":    "This model's maximum context length is 15000 tokens. However, your messages resulted in 17000 tokens.",
		"claude": "prompt is too long: 17000 tokens > 15000 maximum",
	}[model]
	reads := 0
	w := p.Use(t, func(r llmtest.Request) llmtest.Reply {
		switch {
		case len(r.Body) > window:
			return llmtest.Fail(http.StatusBadRequest, refusal)
		case len(r.Tools) == 0:
			return llmtest.Text("SUMMARY of the notes")
		case reads == 4:
			return llmtest.Text("all read")
		}
		reads++
		return llmtest.Call("read_file", fmt.Sprintf(`{"path":"notes%d.txt"}`, reads))
	})
	for i := 1; i <= 4; i++ {
		w.Write(fmt.Sprintf("notes%d.txt", i), strings.Repeat("a line of the notes, long enough to count\n", 400))
	}
	r := w.Run("--model", model, "-p", "read the four notes").Succeeded()
	harness.Contains(t, r.Stdout, "all read")
	harness.Contains(t, r.Stderr, "compacted")
	seen := p.Seen()
	if !slices.ContainsFunc(seen, func(r llmtest.Request) bool { return len(r.Body) > window }) {
		t.Error("no request overflowed")
	}
	harness.Contains(t, string(seen[len(seen)-1].Body), "SUMMARY of the notes", "read the four notes")
}

func (p proxy) testChangeOfModel(t *testing.T) {
	w := p.Use(t, func(r llmtest.Request) llmtest.Reply {
		if r.Last().Role == llm.ToolResult {
			return llmtest.Text("looked")
		}
		// Each provider's ids are of a form that the other refuses.
		reply := llmtest.Call("ls", "{}")
		reply.Calls[0].ID = "functions.ls:0"
		if strings.HasPrefix(r.Model, "claude") {
			reply.Calls[0].ID = fmt.Sprintf("toolu_%050d", repliesIn(r))
			reply.Reasoning = fmt.Sprint("thought ", repliesIn(r))
		}
		return reply
	})
	for turn, model := range []string{"claude", "mid", "claude", "mid", "claude"} {
		r := w.Run("--model", model, "--continue", "-p", "look again").Succeeded()
		seen := p.Seen()
		last := seen[len(seen)-1]
		if r.Stdout != "looked\n" || len(seen) != 2*(turn+1) || repliesIn(last) != 2*turn+1 {
			t.Fatalf("turn %d: %d requests, %d replies in the history\n%s%s", turn+1, len(seen), repliesIn(last), r.Stdout, r.Stderr)
		}
		harness.Lacks(t, string(seen[len(seen)-2].Body), "thought ")
		if model == "claude" {
			harness.Contains(t, string(last.Body), fmt.Sprint("signed:thought ", 2*turn))
		}
	}
}

// Fifty runners share the proxy. Every fifth never finishes by itself, so its budget has to end it.
func (p proxy) testFiftyRuns(t *testing.T) {
	p.Use(t, func(r llmtest.Request) llmtest.Reply {
		job, step := r.Messages[1].Content, repliesIn(r)
		reply := llmtest.Call("write_file", fmt.Sprintf(`{"path":"out%d.txt","content":%q}`, step, job))
		if step > 0 && !strings.HasSuffix(job, "endless") {
			reply = llmtest.Text("finished " + job)
		}
		reply.Usage = llm.Usage{Input: 5000, Output: 800} // a cent, at mid's prices
		return reply
	})
	var checks []func()
	for i := range 50 {
		w, job, endless := p.NewWorld(t), fmt.Sprint("job ", i), i%5 == 0
		if endless {
			job += " endless"
		}
		wait := w.Start(w.Command("--model", "auto", "--max-cost", "0.025", "--timeout", "2m", "--strict",
			"--allow", "write(**)", "--output-format", "stream-json", "-p", job))
		checks = append(checks, func() {
			r := wait()
			if endless {
				wantCost(t, r.FailedWith("budget"), 0.03)
			} else {
				wantCost(t, r.Succeeded().Result(), 0.02)
				harness.Contains(t, r.Result().Text, "finished "+job)
			}
			if got := w.Read("out0.txt"); got != job {
				t.Errorf("%s wrote %q", job, got)
			}
		})
	}
	for _, check := range checks {
		check()
	}
}
