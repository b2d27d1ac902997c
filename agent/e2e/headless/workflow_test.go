package headless

import (
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

const workflowOfThree = `name: review
steps:
  - type: explore
    prompt: look
  - type: plan
    prompt: think
  - type: general
    prompt: act
`

// workflowScript tries to write a file named after each prompt.
func workflowScript(request llmtest.Request) llmtest.Reply {
	switch last := request.Last(); {
	case last.Role == "tool":
		return llmtest.Text("finished")
	case last.Content == "fail":
		return llmtest.Fail(400, "no")
	default:
		return llmtest.Call("write_file", `{"path": "`+last.Content+`.txt", "content": "x"}`)
	}
}

func TestWorkflowStepsShareASessionUnderTheirCeilings(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, workflowScript)
	w.Write(".crucible/workflows/review.yaml", workflowOfThree)
	result := w.Stream("workflow", "run", "review", "--auto-approve").Succeeded().Result()
	if result.Turns != 3 || w.Exists("look.txt") || w.Exists("think.txt") || !w.Exists("act.txt") {
		t.Errorf("only the general step may write: %+v", result)
	}
	requests := w.Server.Requests()
	for i, request := range requests {
		if general := i >= 4; slices.Contains(request.Tools, "bash") != general || !slices.Contains(request.Tools, "grep") {
			t.Errorf("request %d offers %q", i, request.Tools)
		}
	}
	harness.Contains(t, string(requests[5].Body), `"look\n`, `"think\n`, `"act\n`)
	harness.Contains(t, w.Stream("workflow", "run", "review", "--inspect").FailedWith("usage").Message, "the project's are not loaded")
}

func TestWorkflowStopsAtAFailedStep(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, workflowScript)
	w.Write(w.Home+"/workflows/w.yaml", harness.WorkflowOf("a", "fail", "b"))
	r := w.Stream("workflow", "run", "w", "--allow", "write(*)")
	harness.Contains(t, r.FailedWith("provider").Message, "step 2 of 3")
	harness.Contains(t, r.Stderr, "starts at its first step")
	if !w.Exists("a.txt") || w.Exists("b.txt") {
		t.Error("only the first step should have written")
	}
}

func TestAutoIsStrictAndWorkflowRunIsNot(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, workflowScript)
	w.Write(".crucible/workflows/only.json", `{"steps": [{"prompt": "a"}, {"prompt": "b"},]}`)
	if result := w.Stream("--auto").FailedWith("incomplete"); result.Turns != 1 {
		t.Errorf("went on after a refusal: %+v", result)
	}
	if r := w.Run("workflow", "run", "only").Succeeded(); r.Stdout != "finished\n" || w.Exists("a.txt") {
		t.Errorf("stdout: %q", r.Stdout)
	}
}

func TestBrokenWorkflowRunsNoStep(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, workflowScript)
	w.Write(".crucible/workflows/bad.yml", harness.WorkflowOf("a", "*alias"))
	w.Write(w.Home+"/workflows/good.yaml", harness.WorkflowOf("a"))
	harness.Contains(t, w.Stream("workflow", "run", "bad").FailedWith("config").Message, "bad.yml:3:")
	harness.Contains(t, w.Stream("workflow", "run", "none").FailedWith("usage").Message, `"none"`, "bad, good")
	harness.Contains(t, w.Run("workflow", "list").Succeeded().Stdout, "bad.yml:3:", "good", "user")
	if requests := w.Server.Requests(); len(requests) > 0 {
		t.Errorf("%d requests were made", len(requests))
	}
}

func TestWhichWorkflowRunsUnnamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ user, project, flags, runs, says string }{
		{user: "default other", flags: "--auto --allow write(*)", runs: "user-default"},
		{user: "default", project: "default", flags: "--auto --allow write(*)", runs: "project-default"},
		{user: "only", flags: "--auto --auto-approve", runs: "user-only"},
		{user: "a b", flags: "--auto", says: "a, b"},
		{flags: "--auto", says: "workflows/"},
		{user: "default", flags: "--yolo", runs: "user-default"},
		{user: "default", flags: "--yolo --auto", runs: "user-default", says: "--yolo wins"},
		{user: "only", flags: "--yolo", says: "--workflow"},
		{user: "default", project: "default", flags: "--yolo", says: "--workflow default"},
		{project: "only", flags: "--auto --permission-mode allow-all", says: "--workflow only"},
		{project: "default", flags: "--yolo --workflow default", runs: "project-default"},
		{project: "default", flags: "--auto --inspect", says: "nothing to run"},
	} {
		w := harness.NewWorld(t, workflowScript)
		for _, name := range strings.Fields(c.user) {
			w.Write(w.Home+"/workflows/"+name+".yaml", harness.WorkflowOf("user-"+name))
		}
		for _, name := range strings.Fields(c.project) {
			w.Write(".crucible/workflows/"+name+".yaml", harness.WorkflowOf("project-"+name))
		}
		r := w.Run(strings.Fields(c.flags)...)
		harness.Contains(t, r.Stderr, c.says)
		ran := r.Code == 0 && w.Exists(c.runs+".txt")
		refused := r.Code == 1 && len(w.Server.Requests()) == 0
		if c.runs != "" && !ran || c.runs == "" && !refused {
			t.Errorf("%+v: exit status %d: %s", c, r.Code, r.Stderr)
		}
	}
}

func TestHeadlessYoloObeysADeny(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, workflowScript)
	w.Write(w.Home+"/workflows/default.yaml", harness.WorkflowOf("a", "b", "c"))
	result := w.Stream("--yolo", "--deny", "write(b.txt)").Succeeded().Result()
	if len(result.Denied) != 1 || !w.Exists("a.txt") || w.Exists("b.txt") || !w.Exists("c.txt") {
		t.Errorf("%+v", result)
	}
}

func TestTheCheckFollowsTheLastStepThatMayWrite(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		if strings.Contains(r.Last().Content, "test -e made") {
			return harness.CallWith("write_file", "path", "made", "content", "")
		}
		return llmtest.Text("finished")
	})
	w.Write(".crucible/workflows/review.yaml", workflowOfThree+"  - type: explore\n    prompt: review\n")
	r := w.Stream("workflow", "run", "review", "--allow", "write(made)", "--check", "test -e made").Succeeded()
	if harness.Contains(t, r.Stderr, "step 3 of 4\ncrucible: the check failed"); w.LastRequest().Last().Content != "review" {
		t.Errorf("the last step did not run:\n%s", r.Stderr)
	}
}
