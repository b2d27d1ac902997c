package e2e

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"crucible/llm/llmtest"
)

func skillText(description, body string) string {
	return "---\ndescription: " + description + "\n---\n" + body + "\n"
}

func TestModelSeesDescriptionsAndLoadsASkill(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(
		llmtest.Call("load_skill", `{"name": "review"}`), llmtest.Call("load_skill", `{"name": "../config"}`),
		llmtest.Call("load_skill", `{"name": "long"}`), llmtest.Text("done")))
	w.write(w.Home+"/skills/review.md", skillText("the user's", "USER BODY"))
	w.write(w.Home+"/skills/long/SKILL.md", skillText(strings.Repeat("wordy ", 300), strings.Repeat("a line of text\n", 5000)))
	w.write(".crucible/skills/review/SKILL.md", "\ufeff---\r\ndescription: Review code: bugs first\r\n---\r\nPROJECT BODY\r\n")
	w.write(".crucible/skills/open.md", "---\ndescription: never closed\n")
	w.write(w.UserHome+"/.bashrc", skillText("PRIVATE", "PRIVATE"))
	if err := os.Symlink(w.UserHome+"/.bashrc", w.path(".crucible/skills/leak.md")); err != nil {
		t.Fatal(err)
	}
	r := w.stream("-p", "go").succeeded()
	contains(t, r.Stderr, "open.md: the front matter is never closed", "leak.md: a link leads out", "descriptions cut to")
	requests := w.Server.Requests()
	contains(t, requests[0].System(), "- review: Review code: bugs first\n", "- long: wordy")
	lacks(t, requests[0].System(), "BODY", "the user's\n", "PRIVATE")
	contains(t, requests[1].Last().Content, "PROJECT BODY", w.path(".crucible/skills/review"))
	contains(t, requests[2].Last().Content, "long, review")
	contains(t, requests[3].Last().Content, "The skill is cut", "long/SKILL.md, offset")
	if results := r.toolResults(); results[0].IsError || !results[1].IsError || results[2].IsError {
		t.Errorf("results: %.300v", results)
	}
}

func TestSlashRunsASkillAndInspectIgnoresTheProjects(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(llmtest.Request) llmtest.Reply { return llmtest.Text("done") })
	w.write(".crucible/skills/review.md", skillText("Reviews", "CHECKLIST"))
	lacks(t, w.run("-p", "/review only the gate").succeeded().Stderr, "no skill")
	lacks(t, w.run("-p", "/etc/hosts is wrong").succeeded().Stderr, "no skill")
	contains(t, w.run("-p", "/review it", "--inspect").succeeded().Stderr, "/review is no skill here")
	lacks(t, w.run("-p", "/etc is full").succeeded().Stderr, "no skill")
	requests := w.Server.Requests()
	contains(t, requests[0].Last().Content, "CHECKLIST", "only the gate")
	contains(t, requests[1].Last().Content, "/etc/hosts is wrong")
	if !slices.Contains(requests[1].Tools, "load_skill") || slices.Contains(requests[2].Tools, "load_skill") {
		t.Errorf("tools with a skill: %q, and with none: %q", requests[1].Tools, requests[2].Tools)
	}
	lacks(t, string(requests[2].Body), "Reviews", "CHECKLIST")
}

func TestSkillSubcommands(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	repo := w.UserHome + "/team"
	publish := func(description string) {
		w.write(repo+"/skills/review/SKILL.md", skillText(description, "Text"))
		git := exec.Command("sh", "-c", "git init -b main && git add . && git -c user.name=t -c user.email=t@example.com commit -m change")
		git.Dir, git.Env = repo, w.Env
		w.start(git)().succeeded()
	}
	fails := func(want string, args ...string) {
		t.Helper()
		r := w.run(append([]string{"skill"}, args...)...)
		if contains(t, r.Stderr, want); r.Code != 1 {
			t.Errorf("%q: exit status %d", args, r.Code)
		}
	}
	listed := func(want string) {
		t.Helper()
		if got := strings.Join(strings.Fields(w.run("skill", "list").succeeded().Stdout), " "); got != want {
			t.Errorf("listed %q, want %q", got, want)
		}
	}
	w.write(repo+"/skills/loud/SKILL.md", skillText(`"a\e[2Jb"`, "Text"))
	publish("first")
	source := "file://" + repo + "@main"
	fails("skills/loud\n  skills/review", "install", source)
	w.run("skill", "install", source, "--path", "review").succeeded()
	fails("--force", "install", source, "--path", "review")
	listed("review user first")

	publish("second")
	w.run("--project", "skill", "install", "../user/team/skills/review").succeeded()
	listed("review project second")
	fails("--inspect", "remove", "review", "--inspect")
	w.run("skill", "update", "--project").succeeded()
	w.run("skill", "remove", "review", "--project").succeeded()
	listed("review user first")
	w.run("skill", "update").succeeded()
	listed("review user second")

	w.run("skill", "install", source, "--path=skills/loud").succeeded()
	lacks(t, w.run("skill", "list").Stdout, "\x1b")
	w.run("skill", "remove", "loud").succeeded()
	os.RemoveAll(repo)
	fails("stays as it was", "update", "review")
	fails(`"loud"`, "remove", "loud")
	listed("review user second")
	if left, _ := os.ReadDir(w.Tmp); len(left) > 0 {
		t.Errorf("left in the temporary folder: %v", left)
	}
}
