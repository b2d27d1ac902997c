package e2e

import (
	"slices"
	"strings"
	"testing"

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

func workflowOf(prompts ...string) string {
	return "steps:\n- prompt: " + strings.Join(prompts, "\n- prompt: ") + "\n"
}

func TestWorkflowStepsShareASessionUnderTheirCeilings(t *testing.T) {
	t.Parallel()
	w := newWorld(t, workflowScript)
	w.write(".crucible/workflows/review.yaml", workflowOfThree)
	result := w.stream("workflow", "run", "review", "--auto-approve").succeeded().result()
	if result.Turns != 3 || w.exists("look.txt") || w.exists("think.txt") || !w.exists("act.txt") {
		t.Errorf("only the general step may write: %+v", result)
	}
	requests := w.Server.Requests()
	for i, request := range requests {
		if general := i >= 4; slices.Contains(request.Tools, "bash") != general || !slices.Contains(request.Tools, "grep") {
			t.Errorf("request %d offers %q", i, request.Tools)
		}
	}
	contains(t, string(requests[5].Body), `"look"`, `"think"`, `"act"`)
	contains(t, w.stream("workflow", "run", "review", "--inspect").failedWith("usage").Message, "the project's are not loaded")
}

func TestWorkflowStopsAtAFailedStep(t *testing.T) {
	t.Parallel()
	w := newWorld(t, workflowScript)
	w.write(w.Home+"/workflows/w.yaml", workflowOf("a", "fail", "b"))
	r := w.stream("workflow", "run", "w", "--allow", "write(*)")
	contains(t, r.failedWith("provider").Message, "step 2 of 3")
	contains(t, r.Stderr, "starts at its first step")
	if !w.exists("a.txt") || w.exists("b.txt") {
		t.Error("only the first step should have written")
	}
}

func TestAutoIsStrictAndWorkflowRunIsNot(t *testing.T) {
	t.Parallel()
	w := newWorld(t, workflowScript)
	w.write(".crucible/workflows/only.json", `{"steps": [{"prompt": "a"}, {"prompt": "b"},]}`)
	if result := w.stream("--auto").failedWith("incomplete"); result.Turns != 1 {
		t.Errorf("went on after a refusal: %+v", result)
	}
	if r := w.run("workflow", "run", "only").succeeded(); r.Stdout != "finished\n" || w.exists("a.txt") {
		t.Errorf("stdout: %q", r.Stdout)
	}
}

func TestBrokenWorkflowRunsNoStep(t *testing.T) {
	t.Parallel()
	w := newWorld(t, workflowScript)
	w.write(".crucible/workflows/bad.yml", workflowOf("a", "*alias"))
	w.write(w.Home+"/workflows/good.yaml", workflowOf("a"))
	contains(t, w.stream("workflow", "run", "bad").failedWith("config").Message, "bad.yml:3:")
	contains(t, w.stream("workflow", "run", "none").failedWith("usage").Message, `"none"`, "bad, good")
	contains(t, w.run("workflow", "list").succeeded().Stdout, "bad.yml:3:", "good", "user")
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
		w := newWorld(t, workflowScript)
		for _, name := range strings.Fields(c.user) {
			w.write(w.Home+"/workflows/"+name+".yaml", workflowOf("user-"+name))
		}
		for _, name := range strings.Fields(c.project) {
			w.write(".crucible/workflows/"+name+".yaml", workflowOf("project-"+name))
		}
		r := w.run(strings.Fields(c.flags)...)
		contains(t, r.Stderr, c.says)
		ran := r.Code == 0 && w.exists(c.runs+".txt")
		refused := r.Code == 1 && len(w.Server.Requests()) == 0
		if c.runs != "" && !ran || c.runs == "" && !refused {
			t.Errorf("%+v: exit status %d: %s", c, r.Code, r.Stderr)
		}
	}
}

func TestHeadlessYoloObeysADeny(t *testing.T) {
	t.Parallel()
	w := newWorld(t, workflowScript)
	w.write(w.Home+"/workflows/default.yaml", workflowOf("a", "b", "c"))
	result := w.stream("--yolo", "--deny", "write(b.txt)").succeeded().result()
	if len(result.Denied) != 1 || !w.exists("a.txt") || w.exists("b.txt") || !w.exists("c.txt") {
		t.Errorf("%+v", result)
	}
}
