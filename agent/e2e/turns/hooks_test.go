package turns

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestEveryHookEventFires(t *testing.T) {
	t.Parallel()
	const name = "a $(touch x).txt"
	w := harness.NewWorld(t, llmtest.Sequence(
		llmtest.Call("write_file", `{"path":"`+name+`","content":"text"}`), harness.Shell("cat ../home/projects/*/*.state.json >../busy"),
		llmtest.Fail(400, "maximum context length"), llmtest.Text("summary"), llmtest.Text("**Feito:** tudo\n\n**Próximo:**\n- rodar os testes")))
	commands := map[string]string{}
	for _, event := range strings.Fields("pre-bash post-write PostToolUse SessionStart UserPromptSubmit Stop PreCompact") {
		commands[event] = `echo "$CRUCIBLE_EVENT,$CRUCIBLE_SESSION_ID,$CRUCIBLE_TOOL,${CRUCIBLE_FILE#"$PWD"/},$CRUCIBLE_COMMAND" >>../log`
	}
	w.Config(harness.HookSettings(commands))
	id := w.Stream("-p", "go", "--auto-approve").Succeeded().Result().SessionID
	harness.Contains(t, strings.ReplaceAll(w.Read("../log"), id, "ID"),
		"SessionStart,ID,,,\n", "UserPromptSubmit,ID,,,\n", "post-write,ID,,"+name+",\n", "PostToolUse,ID,write_file,"+name+",\n",
		"pre-bash,ID,,,cat ../home", "PostToolUse,ID,bash,,\n", "PreCompact,ID,,,\n", "Stop,ID,,,\n")
	harness.Contains(t, w.Read("../busy"), `"status":"busy"`)
	harness.Contains(t, w.Read(strings.TrimSuffix(w.SessionFile(), ".jsonl")+".state.json"), `{"status":"idle","next":"rodar os testes"}`)
	if copies, _ := filepath.Glob(w.Tmp + "/*.state.json"); len(copies) != 1 || w.Exists("x") {
		t.Errorf("copies of the state: %v; the file name ran: %v", copies, w.Exists("x"))
	}
}

func TestFailingHooks(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(harness.Shell("touch ran"), llmtest.Call("ls", "{}"), llmtest.Fail(401, "bad key")))
	w.Config(harness.HookSettings(map[string]string{
		"pre-bash":    "echo not today >&2; exit 1",
		"PostToolUse": "yes flood | head -c 20000000 >&2; exit 1",
		"pos-turno":   `printf 'observer \033[31mfailed' >&2; exit 4`,
		"AfterLunch":  "true",
	}))
	r := w.Stream("-p", "go", "--auto-approve")
	r.FailedWith("auth")
	if harness.Contains(t, r.ToolResults()[0].Output, "vetoed", "not today"); w.Exists("ran") {
		t.Error("a vetoed command ran")
	}
	if flooded := w.LastRequest().Last().Content; !strings.Contains(flooded, "flood") || len(flooded) > 3000 {
		t.Errorf("the result has %d bytes: %.200s", len(flooded), flooded)
	}
	harness.Contains(t, r.Stderr, "observer failed", "exit status 4", "AfterLunch")
	harness.Contains(t, w.Run("audit").Succeeded().Stdout, "vetoed")
	harness.Lacks(t, w.Run("rewind").Succeeded().Stdout, "touch ran")
}

func TestPostWriteFinishesBeforeTheFileIsUsed(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(
		llmtest.Call("write_file", `{"path":"a","content":"raw"}`), llmtest.Call("read_file", `{"path":"a"}`), llmtest.Text("ok")))
	w.Config(harness.HookSettings(map[string]string{"pos-escrita": `sleep 0.2; echo formatted >"$CRUCIBLE_FILE"`}))
	harness.Contains(t, w.Stream("-p", "go", "--auto-approve").Succeeded().ToolResults()[1].Output, "formatted")
	if w.Run("rewind").Succeeded(); w.Exists("a") {
		t.Error("the formatted file was not rewound")
	}
}

func TestRecapRunsNothingThatTheRepositoryConfigures(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(llmtest.Text("**Done:** it **Next:** ship it")))
	w.Sh(`git init -q -b work .; echo '* filter=evil' >.gitattributes; echo one >tracked; git add .; git commit -qm 'The subject'
		echo two >tracked; touch -t 200101010000 tracked; touch 'a $(touch x).txt'
		for key in core.fsmonitor filter.evil.clean filter.evil.process core.pager gpg.program; do git config $key 'touch ../pwned; cat'; done
		git config filter.evil.required true; git config log.showSignature true; cp .git/index ../index`)
	id := w.Stream("-p", "go").Succeeded().Result().SessionID
	harness.Contains(t, w.Recaps(w.Home+"/projects/*/recaps"), id, "Branch: work", "The subject", "tracked", "a $(touch x).txt", "Next: ship it")
	if w.Exists("../pwned") || w.Exists("x") || w.Read(".git/index") != w.Read("../index") {
		t.Error("the repository's program ran, or its index was written")
	}
}

func TestRecapFolder(t *testing.T) {
	t.Parallel()
	const handoff, beside = "meta/context/handoff/recaps", "../home/projects/*/recaps"
	for _, c := range []struct {
		name, setup, config, want string
		args                      []string
	}{
		{name: "handoff", want: handoff},
		{name: "configured", config: `{"recapDir": "~/notes"}`, want: "../user/notes"},
		{name: "plan mode", args: []string{"--permission-mode", "plan"}, want: beside},
		{name: "inspect", args: []string{"--inspect"}, config: `{"recapDir": "notes"}`, want: beside},
		{name: "only read tools", args: []string{"--tools", "read_file,grep,ls"}, want: beside},
		{name: "linked folder", setup: "ln -s ../../../../user " + handoff, want: beside},
		{name: "linked file", setup: "mkdir " + handoff + "; ln -s $HOME/.bashrc " + handoff + "/$(date +%Y-%m).md", want: beside},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := harness.NewWorld(t, harness.Always(llmtest.Text("ok")))
			w.Config(c.config)
			w.Sh("mkdir -p meta/context/handoff; : >$HOME/.bashrc; " + c.setup)
			id := w.Stream(append(c.args, "-p", "go")...).Succeeded().Result().SessionID
			harness.Contains(t, w.Recaps(w.Path(c.want)), id)
			if files, _ := os.ReadDir(w.UserHome); c.want == beside && (len(files) != 1 || w.Read(w.UserHome+"/.bashrc") != "") {
				t.Error("the recap followed a link")
			}
		})
	}
}

func TestCancelDuringAHookIsNoVeto(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(harness.Shell("touch ran")))
	w.Config(harness.HookSettings(map[string]string{"pre-bash": "echo $$ >pid; sleep 300"}))
	cmd := w.Command("-p", "go", "--auto-approve", "--output-format", "stream-json")
	wait := w.Start(cmd)
	hook := w.PidIn("pid")
	cmd.Process.Signal(os.Interrupt)
	wait().FailedWith("interrupted")
	if harness.Contains(t, w.Run("audit").Succeeded().Stdout, "interrupted"); harness.IsAlive(hook) || w.Exists("ran") {
		t.Error("the hook outlived the run, or the command ran")
	}
}
