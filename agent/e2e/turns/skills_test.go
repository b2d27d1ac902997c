package turns

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestModelSeesDescriptionsAndLoadsASkill(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(
		llmtest.Call("load_skill", `{"name": "review"}`), llmtest.Call("load_skill", `{"name": "../config"}`),
		llmtest.Call("load_skill", `{"name": "long"}`), llmtest.Text("done")))
	w.Write(w.Home+"/skills/review.md", harness.SkillText("the user's", "USER BODY"))
	w.Write(w.Home+"/skills/long/SKILL.md", harness.SkillText(strings.Repeat("wordy ", 300), strings.Repeat("a line of text\n", 5000)))
	w.Write(".crucible/skills/review/SKILL.md", "\ufeff---\r\ndescription: Review code: bugs first\r\n---\r\nPROJECT BODY\r\n")
	w.Write(".crucible/skills/open.md", "---\ndescription: never closed\n")
	w.Write(w.UserHome+"/.bashrc", harness.SkillText("PRIVATE", "PRIVATE"))
	if err := os.Symlink(w.UserHome+"/.bashrc", w.Path(".crucible/skills/leak.md")); err != nil {
		t.Fatal(err)
	}
	r := w.Stream("-p", "go").Succeeded()
	harness.Contains(t, r.Stderr, "open.md: the front matter is never closed", "leak.md: a link leads out", "descriptions cut to")
	requests := w.Server.Requests()
	harness.Contains(t, requests[0].System(), "- review: Review code: bugs first\n", "- long: wordy")
	harness.Lacks(t, requests[0].System(), "BODY", "the user's\n", "PRIVATE")
	harness.Contains(t, requests[1].Last().Content, "PROJECT BODY", w.Path(".crucible/skills/review"))
	harness.Contains(t, requests[2].Last().Content, "long, review")
	harness.Contains(t, requests[3].Last().Content, "The skill is cut", "long/SKILL.md, offset")
	if results := r.ToolResults(); results[0].IsError || !results[1].IsError || results[2].IsError {
		t.Errorf("results: %.300v", results)
	}
}

func TestSlashRunsASkillAndInspectIgnoresTheProjects(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, func(llmtest.Request) llmtest.Reply { return llmtest.Text("done") })
	w.Write(".crucible/skills/review.md", harness.SkillText("Reviews", "CHECKLIST"))
	harness.Lacks(t, w.Run("-p", "/review only the gate").Succeeded().Stderr, "no skill")
	harness.Lacks(t, w.Run("-p", "/etc/hosts is wrong").Succeeded().Stderr, "no skill")
	harness.Contains(t, w.Run("-p", "/review it", "--inspect").Succeeded().Stderr, "/review is no skill here")
	harness.Lacks(t, w.Run("-p", "/etc is full").Succeeded().Stderr, "no skill")
	requests := w.Server.Requests()
	harness.Contains(t, requests[0].Last().Content, "CHECKLIST", "only the gate")
	harness.Contains(t, requests[1].Last().Content, "/etc/hosts is wrong")
	if !slices.Contains(requests[1].Tools, "load_skill") || slices.Contains(requests[2].Tools, "load_skill") {
		t.Errorf("tools with a skill: %q, and with none: %q", requests[1].Tools, requests[2].Tools)
	}
	harness.Lacks(t, string(requests[2].Body), "Reviews", "CHECKLIST")
}

func TestSkillSubcommands(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, nil)
	repo := w.UserHome + "/team"
	publish := func(description string) {
		w.Write(repo+"/skills/review/SKILL.md", harness.SkillText(description, "Text"))
		git := exec.Command("sh", "-c", "git init -b main && git add . && git -c user.name=t -c user.email=t@example.com commit -m change")
		git.Dir, git.Env = repo, w.Env
		w.Start(git)().Succeeded()
	}
	fails := func(want string, args ...string) {
		t.Helper()
		r := w.Run(append([]string{"skill"}, args...)...)
		if harness.Contains(t, r.Stderr, want); r.Code != 1 {
			t.Errorf("%q: exit status %d", args, r.Code)
		}
	}
	listed := func(want string) {
		t.Helper()
		if got := strings.Join(strings.Fields(w.Run("skill", "list").Succeeded().Stdout), " "); got != want {
			t.Errorf("listed %q, want %q", got, want)
		}
	}
	w.Write(repo+"/skills/loud/SKILL.md", harness.SkillText(`"a\e[2Jb"`, "Text"))
	publish("first")
	source := "file://" + repo + "@main"
	fails("skills/loud\n  skills/review", "install", source)
	w.Run("skill", "install", source, "--path", "review").Succeeded()
	fails("--force", "install", source, "--path", "review")
	listed("review user first")

	publish("second")
	w.Run("--project", "skill", "install", "../user/team/skills/review").Succeeded()
	listed("review project second")
	fails("--inspect", "remove", "review", "--inspect")
	w.Run("skill", "update", "--project").Succeeded()
	w.Run("skill", "remove", "review", "--project").Succeeded()
	listed("review user first")
	w.Run("skill", "update").Succeeded()
	listed("review user second")

	w.Run("skill", "install", source, "--path=skills/loud").Succeeded()
	harness.Lacks(t, w.Run("skill", "list").Stdout, "\x1b")
	w.Run("skill", "remove", "loud").Succeeded()
	os.RemoveAll(repo)
	fails("stays as it was", "update", "review")
	fails(`"loud"`, "remove", "loud")
	listed("review user second")
	if left, _ := os.ReadDir(w.Tmp); len(left) > 0 {
		t.Errorf("left in the temporary folder: %v", left)
	}
}
