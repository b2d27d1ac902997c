package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"crucible/llm/llmtest"
)

func hookSettings(commands map[string]string) string {
	hooks := map[string][]map[string]string{}
	for event, command := range commands {
		hooks[event] = []map[string]string{{"command": command}}
	}
	text, _ := json.Marshal(hooks)
	return `{"hooks": ` + string(text) + `}`
}

func (w *world) recaps(folderPattern string) (text string) {
	files, _ := filepath.Glob(folderPattern + "/????-??.md")
	for _, file := range files {
		text += w.read(file)
	}
	return text
}

func (w *world) sh(script string) {
	w.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = w.Project
	cmd.Env = append(w.Env, "GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com")
	if output, err := cmd.CombinedOutput(); err != nil {
		w.t.Fatalf("%v: %s", err, output)
	}
}

func TestEveryHookEventFires(t *testing.T) {
	t.Parallel()
	const name = "a $(touch x).txt"
	w := newWorld(t, llmtest.Sequence(
		llmtest.Call("write_file", `{"path":"`+name+`","content":"text"}`), shell("cat ../home/projects/*/*.state.json >../busy"),
		llmtest.Fail(400, "maximum context length"), llmtest.Text("summary"), llmtest.Text("**Feito:** tudo\n\n**Próximo:**\n- rodar os testes")))
	commands := map[string]string{}
	for _, event := range strings.Fields("pre-bash post-write PostToolUse SessionStart UserPromptSubmit Stop PreCompact") {
		commands[event] = `echo "$CRUCIBLE_EVENT,$CRUCIBLE_SESSION_ID,$CRUCIBLE_TOOL,${CRUCIBLE_FILE#"$PWD"/},$CRUCIBLE_COMMAND" >>../log`
	}
	w.config(hookSettings(commands))
	id := w.stream("-p", "go", "--auto-approve").succeeded().result().SessionID
	contains(t, strings.ReplaceAll(w.read("../log"), id, "ID"),
		"SessionStart,ID,,,\n", "UserPromptSubmit,ID,,,\n", "post-write,ID,,"+name+",\n", "PostToolUse,ID,write_file,"+name+",\n",
		"pre-bash,ID,,,cat ../home", "PostToolUse,ID,bash,,\n", "PreCompact,ID,,,\n", "Stop,ID,,,\n")
	contains(t, w.read("../busy"), `"status":"busy"`)
	contains(t, w.read(strings.TrimSuffix(w.sessionFile(), ".jsonl")+".state.json"), `{"status":"idle","next":"rodar os testes"}`)
	if copies, _ := filepath.Glob(w.Tmp + "/*.state.json"); len(copies) != 1 || w.exists("x") {
		t.Errorf("copies of the state: %v; the file name ran: %v", copies, w.exists("x"))
	}
}

func TestFailingHooks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(shell("touch ran"), llmtest.Call("ls", "{}"), llmtest.Fail(401, "bad key")))
	w.config(hookSettings(map[string]string{
		"pre-bash":    "echo not today >&2; exit 1",
		"PostToolUse": "yes flood | head -c 20000000 >&2; exit 1",
		"pos-turno":   `printf 'observer \033[31mfailed' >&2; exit 4`,
		"AfterLunch":  "true",
	}))
	r := w.stream("-p", "go", "--auto-approve")
	r.failedWith("auth")
	if contains(t, r.toolResults()[0].Output, "vetoed", "not today"); w.exists("ran") {
		t.Error("a vetoed command ran")
	}
	if flooded := w.lastRequest().Last().Content; !strings.Contains(flooded, "flood") || len(flooded) > 3000 {
		t.Errorf("the result has %d bytes: %.200s", len(flooded), flooded)
	}
	contains(t, r.Stderr, "observer failed", "exit status 4", "AfterLunch")
	contains(t, w.run("audit").succeeded().Stdout, "vetoed")
	lacks(t, w.run("rewind").succeeded().Stdout, "touch ran")
}

func TestPostWriteFinishesBeforeTheFileIsUsed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(
		llmtest.Call("write_file", `{"path":"a","content":"raw"}`), llmtest.Call("read_file", `{"path":"a"}`), llmtest.Text("ok")))
	w.config(hookSettings(map[string]string{"pos-escrita": `sleep 0.2; echo formatted >"$CRUCIBLE_FILE"`}))
	contains(t, w.stream("-p", "go", "--auto-approve").succeeded().toolResults()[1].Output, "formatted")
	if w.run("rewind").succeeded(); w.exists("a") {
		t.Error("the formatted file was not rewound")
	}
}

func TestRecapRunsNothingThatTheRepositoryConfigures(t *testing.T) {
	t.Parallel()
	w := newWorld(t, always(llmtest.Text("**Done:** it **Next:** ship it")))
	w.sh(`git init -q -b work .; echo '* filter=evil' >.gitattributes; echo one >tracked; git add .; git commit -qm 'The subject'
		echo two >tracked; touch -t 200101010000 tracked; touch 'a $(touch x).txt'
		for key in core.fsmonitor filter.evil.clean filter.evil.process core.pager gpg.program; do git config $key 'touch ../pwned; cat'; done
		git config filter.evil.required true; git config log.showSignature true; cp .git/index ../index`)
	id := w.stream("-p", "go").succeeded().result().SessionID
	contains(t, w.recaps(w.Home+"/projects/*/recaps"), id, "Branch: work", "The subject", "tracked", "a $(touch x).txt", "Next: ship it")
	if w.exists("../pwned") || w.exists("x") || w.read(".git/index") != w.read("../index") {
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
			w := newWorld(t, always(llmtest.Text("ok")))
			w.config(c.config)
			w.sh("mkdir -p meta/context/handoff; : >$HOME/.bashrc; " + c.setup)
			id := w.stream(append(c.args, "-p", "go")...).succeeded().result().SessionID
			contains(t, w.recaps(w.path(c.want)), id)
			if files, _ := os.ReadDir(w.UserHome); c.want == beside && (len(files) != 1 || w.read(w.UserHome+"/.bashrc") != "") {
				t.Error("the recap followed a link")
			}
		})
	}
}

func TestCancelDuringAHookIsNoVeto(t *testing.T) {
	t.Parallel()
	w := newWorld(t, always(shell("touch ran")))
	w.config(hookSettings(map[string]string{"pre-bash": "echo $$ >pid; sleep 300"}))
	cmd := w.command("-p", "go", "--auto-approve", "--output-format", "stream-json")
	wait := w.start(cmd)
	hook := w.pidIn("pid")
	cmd.Process.Signal(os.Interrupt)
	wait().failedWith("interrupted")
	if contains(t, w.run("audit").succeeded().Stdout, "interrupted"); isAlive(hook) || w.exists("ran") {
		t.Error("the hook outlived the run, or the command ran")
	}
}
