package sessions

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// command is a turn in the latest session, whose model is harness.Parrot.
func command(w *harness.World, line string, flags ...string) harness.Run {
	w.T.Helper()
	return w.Run(append([]string{"-p", "$ " + line, "--continue", "--auto-approve"}, flags...)...).Succeeded()
}

func sizeOf(dir string) (size int64) {
	filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}

func TestRewindUndoesCommands(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	for name, content := range map[string]string{"src/a": "a", "b": "b", ".env": "SECRET=1", ".gitignore": ".env\nnode_modules/\n",
		"node_modules/big": strings.Repeat("x", 3<<20), "../lib/c": "c", ".git/HEAD": "old"} {
		w.Write(name, content)
	}
	command(w, "rm -r src .env node_modules; echo B >b; echo C >../lib/c; echo x >made; printf new >.git/HEAD", "--add-dir", "../lib")
	w.Write("theirs", "a person's")
	w.Write("b", "changed by both")
	if r := w.Run("rewind"); r.Code != 1 || w.Read("b") != "changed by both" {
		t.Fatalf("a rewind over someone's change: %+v", r)
	} else {
		harness.Contains(t, r.Stderr, "since: b.")
	}
	w.Write("b", "B\n")
	harness.Contains(t, w.Run("rewind", "--only", "files").Succeeded().Stdout, "restored src/a", "removed  made", "node_modules", "not undone", "$ rm -r src")
	if got := w.Read("src/a") + w.Read("b") + w.Read("../lib/c") + w.Read(".env") + w.Read("theirs") + w.Read(".git/HEAD"); got != "abcSECRET=1a person'snew" || w.Exists("made") {
		t.Errorf("the files hold %q", got)
	}
	w.Run("-p", "next", "--continue").Succeeded()
	harness.Contains(t, harness.Conversation(w.LastRequest()), "[crucible] The user rewound", "restored src/a")
	filepath.Walk(w.Home, func(path string, info fs.FileInfo, _ error) error {
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private", path)
		}
		return nil
	})
}

func TestCheckpointsCanBeOff(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Config(`{"checkpoints": false}`)
	command(w, "echo x >made")
	harness.Contains(t, w.Run("rewind").Succeeded().Stdout, "not undone", "$ echo x >made")
	if copies, _ := filepath.Glob(w.Home + "/projects/*/snapshots"); copies != nil || !w.Exists("made") {
		t.Errorf("a checkpoint was taken: %v", copies)
	}
}

func TestAHomeDirectoryIsNamedOnce(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Project = w.UserHome
	harness.Contains(t, command(w, "echo x >made").Stderr, "rewind cannot undo", w.UserHome)
	harness.Lacks(t, command(w, "echo y >made").Stderr, "rewind cannot undo")
}

func TestRewindAfterAKillDuringACommand(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Always(harness.Shell("rm a; echo $$ >../pid; while test -e ../pid; do sleep 0.05; done")))
	w.Write("a", "old")
	cmd := w.Command("-p", "go", "--auto-approve")
	wait := w.Start(cmd)
	w.PidIn("../pid")
	cmd.Process.Kill()
	wait()
	os.Remove(w.Path("../pid"))
	if w.Run("rewind").Succeeded(); w.Read("a") != "old" {
		t.Error("a did not come back")
	}
}

func TestResumeMendsAHalfWrittenFile(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Call("edit_file", `{"path":"a","old_string":"old old","new_string":"new new"}`), llmtest.Text("ok"), llmtest.Text("ok")))
	w.Write("a", "old old")
	w.Run("-p", "go", "--auto-approve").Succeeded()
	untilTheWrite, _, _ := strings.Cut(w.Read(w.SessionFile()), `{"type":"written"`)
	w.Write(w.SessionFile(), untilTheWrite)
	w.Write("a", "new old")
	harness.Contains(t, w.Run("-p", "go on", "--continue").Succeeded().Stderr, "half written")
	if harness.Contains(t, harness.Conversation(w.LastRequest()), "half written"); w.Read("a") != "old old" {
		t.Errorf("a holds %q", w.Read("a"))
	}
}

func TestListDeleteAndPrune(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	var ids []string
	for _, prompt := range []string{"$ head -c 300000 /dev/urandom >big", "$ echo x >small", "old"} {
		ids = append(ids, w.Stream("-p", prompt, "--auto-approve").Succeeded().Result().SessionID)
		os.Remove(w.Path("big"))
	}
	w.Write("../other/f", "")
	elsewhere := w.Stream("-p", "elsewhere", "--cwd", "../other").Succeeded().Result().SessionID
	age := func(id string) {
		paths, _ := filepath.Glob(w.Home + "/projects/*/" + id + ".jsonl")
		os.Chtimes(paths[0], time.Time{}, time.Now().AddDate(0, 0, -31))
	}
	age(ids[2])
	age(elsewhere)
	list := func() string { return w.Run("sessions", "list", "--all").Succeeded().Stdout }
	harness.Contains(t, list(), append(ids, elsewhere, "echo x >small", "/other")...)
	harness.Lacks(t, w.Run("sessions", "list").Succeeded().Stdout, elsewhere)

	for _, args := range []string{"delete " + elsewhere, "delete ../x", "delete", "prune", "prune --older-than 30", "prune --older-than -1d", "prune --older-than 999999d"} {
		if r := w.Run(strings.Fields("sessions " + args)...); r.Code == 0 || r.Stderr == "" {
			t.Errorf("%s: %+v", args, r)
		}
	}
	if w.Run("sessions", "delete", ids[0]).Succeeded(); sizeOf(w.Home) > 50_000 {
		t.Errorf("%d bytes are left", sizeOf(w.Home))
	}
	w.Run("sessions", "prune", "--older-than", "30d").Succeeded()
	harness.Lacks(t, list(), ids[0], ids[2])
	harness.Contains(t, w.Run("sessions", "prune", "--older-than", "4w", "--all").Succeeded().Stdout, elsewhere)
	if w.Run("rewind").Succeeded(); w.Exists("small") || len(w.SessionFiles()) != 1 {
		t.Errorf("sessions: %v", w.SessionFiles())
	}

	age(ids[1])
	w.Config(`{"keepSessionsDays": 30}`)
	w.Run("-p", "new").Succeeded()
	harness.Lacks(t, list(), ids[1])
}
