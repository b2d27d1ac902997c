package sessions

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func echoPrompt(r llmtest.Request) llmtest.Reply { return llmtest.Text("re: " + r.Last().Content) }

func TestResume(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, echoPrompt)
	first := w.Stream("-p", "a", "--continue").Succeeded()
	harness.Contains(t, first.Stderr, "no earlier session")
	w.Run("-p", "b").Succeeded()
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"-p", "c", "--continue"}, "b|re: b|c"},
		{[]string{"-p", "d", "--resume-session", first.Result().SessionID}, "a|re: a|d"},
		{[]string{"-p", "e", "--resume", first.Result().SessionID}, "a|re: a|d|re: d|e"},
	} {
		if turns := w.Stream(c.args...).Succeeded().Result().Turns; harness.Conversation(w.LastRequest()) != c.want || turns != 1 {
			t.Errorf("%v sent %q in %d turns, want %q", c.args, harness.Conversation(w.LastRequest()), turns, c.want)
		}
	}
	filepath.WalkDir(w.Home, func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v, %v", path, info, err)
		}
		return nil
	})
}

func TestFork(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	id := w.Stream("-p", "$ echo one >f", "--auto-approve").Succeeded().Result().SessionID
	path, original := w.SessionFile(), w.Read(w.SessionFile())
	holder := w.REPL("--resume", id)
	fork := w.Stream("-p", "$ echo two >f", "--auto-approve", "--resume", id, "--fork").Succeeded().Result().SessionID
	harness.Contains(t, harness.Conversation(w.LastRequest()), "echo one", "echo two")
	if fork == id || w.Read(path) != original {
		t.Errorf("the fork %s changed the session %s", fork, id)
	}
	harness.Contains(t, w.Read(strings.Replace(path, id, fork, 1)), `"from":"`+id+`"`)
	holder.Enter("/exit")
	holder.Wait()
	w.Run("sessions", "delete", id).Succeeded()
	if w.Run("rewind", fork, "--turn", "1").Succeeded(); w.Exists("f") {
		t.Error("the fork cannot undo a turn of the original")
	}
	w.Stream("-p", "a", "--resume", id, "--fork").FailedWith("unknown_session")
}

func TestDamagedSessionResumesTwice(t *testing.T) {
	t.Parallel()
	for _, damage := range []string{`{"type":"message","message":{"ro`, strings.Repeat("\x00", 5000)} {
		w := harness.NewWorld(t, echoPrompt)
		w.Run("-p", "a").Succeeded()
		w.Write(w.SessionFile(), w.Read(w.SessionFile())+damage)
		harness.Contains(t, w.Run("-p", "b", "--continue").Succeeded().Stderr, "damaged")
		if w.Run("-p", "c", "--continue").Succeeded(); harness.Conversation(w.LastRequest()) != "a|re: a|b|re: b|c" {
			t.Errorf("sent %q", harness.Conversation(w.LastRequest()))
		}
	}
}

func TestNewerFormatIsLeftUntouched(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, echoPrompt)
	w.Run("-p", "a").Succeeded()
	newer := strings.Replace(w.Read(w.SessionFile()), `"version":2`, `"version":3`, 1)
	w.Write(w.SessionFile(), newer)
	harness.Contains(t, w.Stream("-p", "b", "--continue").FailedWith("storage").Message, "newer")
	if w.Run("rewind").Code != 1 || w.Read(w.SessionFile()) != newer {
		t.Error("the session was changed")
	}
}

func TestOneProcessHoldsASession(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(harness.Shell("echo ran >>log; echo $$ >pid; exec sleep 300"), llmtest.Text("ok")))
	holder := w.Command("-p", "a", "--auto-approve")
	wait := w.Start(holder)
	w.PidIn("pid")
	id := strings.TrimSuffix(filepath.Base(w.SessionFile()), ".jsonl")
	harness.Contains(t, w.Stream("-p", "b", "--continue").FailedWith("session_locked").Message, id)
	harness.Contains(t, w.Run("audit", "--json").Succeeded().Stdout, `"verdict":"allow"`)
	holder.Process.Kill()
	wait()
	w.Run("-p", "b", "--continue", "--auto-approve").Succeeded()
	if harness.Contains(t, harness.Conversation(w.LastRequest()), "interrupted"); w.Read("log") != "ran\n" {
		t.Errorf("the command ran again: %q", w.Read("log"))
	}
}

func TestNoSessionSavesNothing(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Call("write_file", `{"path":"a","content":"x"}`), llmtest.Text("ok"), llmtest.Text("ok")))
	w.Write("meta/context/handoff/notes.md", "")
	if w.Run("-p", "go", "--no-session", "--auto-approve").Succeeded(); w.Exists(w.Home) || w.Exists("meta/context/handoff/recaps") || w.Read("a") != "x" {
		t.Error("something was saved, or the write was not made")
	}
	w.Env = append(w.Env, "CRUCIBLE_HOME=", "HOME=")
	w.Run("-p", "go", "--no-session").Succeeded()
}

func TestTwentyRunsAtOnce(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		if prompt := r.Last(); prompt.Role == "user" {
			return llmtest.Call("edit_file", `{"path":"`+prompt.Content+`","old_string":"same","new_string":"new"}`)
		}
		return llmtest.Text("**Next:** after-" + r.Messages[1].Content + ".")
	})
	var waits []func() harness.Run
	for i := range 20 {
		w.Write(fmt.Sprint("f", i), "the same old bytes")
		waits = append(waits, w.Start(w.Command("-p", fmt.Sprint("f", i), "--auto-approve", "--output-format", "stream-json")))
	}
	for i, wait := range waits {
		id := wait().Succeeded().Result().SessionID
		harness.Contains(t, w.Recaps(w.Home+"/projects/*/recaps"), id, fmt.Sprint("after-f", i, "."))
		if r := w.Run("rewind", id).Succeeded(); r.Stderr != "" || w.Read(fmt.Sprint("f", i)) != "the same old bytes" {
			t.Errorf("run %d lost a record: %s", i, r.Stderr)
		}
	}
	if copies, _ := filepath.Glob(w.Home + "/projects/*/snapshots/*"); len(copies) != 2 {
		t.Errorf("the old content and the new are not stored once each in %v", copies)
	}
}

func TestRewind(t *testing.T) {
	t.Parallel()
	var script []llmtest.Reply
	w := harness.NewWorld(t, func(r llmtest.Request) (reply llmtest.Reply) {
		if len(script) == 0 {
			return llmtest.Text("ok")
		}
		reply, script = script[0], script[1:]
		return reply
	})
	turn := func(prompt string, calls ...llmtest.Reply) {
		script = calls
		w.Run("-p", prompt, "--continue", "--auto-approve").Succeeded()
	}
	outside := w.UserHome + "/notes/outside.txt"
	w.Write("a.txt", "one")
	w.Write(outside, "far")
	os.Chmod(w.Path("a.txt"), 0o751)
	turn("first", llmtest.Call("edit_file", `{"path":"a.txt","old_string":"one","new_string":"two"}`), harness.Shell("chmod 600 a.txt"))
	turn("second", llmtest.Call("write_file", `{"path":"new/deep/b.txt","content":"b"}`),
		llmtest.Call("write_file", `{"path":"`+outside+`","content":"ther","append":true}`))

	w.Write("new/deep/b.txt", "a person's work")
	if r := w.Run("rewind"); r.Code != 1 || w.Read(outside) != "farther" {
		t.Fatalf("a rewind over someone's change: %+v", r)
	} else {
		harness.Contains(t, r.Stderr, "new/deep/b.txt", "--force")
	}
	report := w.Run("rewind", "--force", "--only", "files").Succeeded().Stdout
	_, kept, _ := strings.Cut(report, "kept in ")
	kept, _, _ = strings.Cut(kept, ")")
	if w.Exists("new") || w.Read(outside) != "far" || w.Read("a.txt") != "two" || w.Read(kept) != "a person's work" {
		t.Errorf("after the forced rewind: %s", report)
	}
	turn("third")
	harness.Contains(t, harness.Conversation(w.LastRequest()), "second")

	w.Run("rewind", "--turn", "2", "--only", "conversation").Succeeded()
	turn("fourth")
	harness.Lacks(t, harness.Conversation(w.LastRequest()), "second", "third")
	harness.Contains(t, w.Run("rewind", "--turn", "7").Stderr, "has 2")

	harness.Contains(t, w.Run("rewind", "--turn=1").Succeeded().Stdout, "a.txt", "not undone", "chmod 600 a.txt")
	if info, _ := os.Stat(w.Path("a.txt")); w.Read("a.txt") != "one" || info.Mode().Perm() != 0o751 {
		t.Errorf("a.txt is %q with mode %v", w.Read("a.txt"), info.Mode())
	}
	if turn("fifth"); harness.Conversation(w.LastRequest()) != "fifth" {
		t.Errorf("sent %q", harness.Conversation(w.LastRequest()))
	}
}
