package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"crucible/llm/llmtest"
)

func (w *world) sessionFiles() []string {
	files, _ := filepath.Glob(w.Home + "/projects/*/*.jsonl")
	return files
}

// sessionFile returns the path of the only session.
func (w *world) sessionFile() string {
	w.t.Helper()
	files := w.sessionFiles()
	if len(files) != 1 {
		w.t.Fatalf("session files: %v", files)
	}
	return files[0]
}

func echoPrompt(r llmtest.Request) llmtest.Reply { return llmtest.Text("re: " + r.Last().Content) }

func conversation(r llmtest.Request) string {
	var parts []string
	for _, message := range r.Messages[1:] {
		parts = append(parts, message.Content)
	}
	return strings.Join(parts, "|")
}

func TestResume(t *testing.T) {
	t.Parallel()
	w := newWorld(t, echoPrompt)
	first := w.stream("-p", "a", "--continue").succeeded()
	contains(t, first.Stderr, "no earlier session")
	w.run("-p", "b").succeeded()
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"-p", "c", "--continue"}, "b|re: b|c"},
		{[]string{"-p", "d", "--resume-session", first.result().SessionID}, "a|re: a|d"},
		{[]string{"-p", "e", "--resume", first.result().SessionID}, "a|re: a|d|re: d|e"},
	} {
		if turns := w.stream(c.args...).succeeded().result().Turns; conversation(w.lastRequest()) != c.want || turns != 1 {
			t.Errorf("%v sent %q in %d turns, want %q", c.args, conversation(w.lastRequest()), turns, c.want)
		}
	}
	filepath.WalkDir(w.Home, func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v, %v", path, info, err)
		}
		return nil
	})
}

func TestDamagedSessionResumesTwice(t *testing.T) {
	t.Parallel()
	for _, damage := range []string{`{"type":"message","message":{"ro`, strings.Repeat("\x00", 5000)} {
		w := newWorld(t, echoPrompt)
		w.run("-p", "a").succeeded()
		w.write(w.sessionFile(), w.read(w.sessionFile())+damage)
		contains(t, w.run("-p", "b", "--continue").succeeded().Stderr, "damaged")
		if w.run("-p", "c", "--continue").succeeded(); conversation(w.lastRequest()) != "a|re: a|b|re: b|c" {
			t.Errorf("sent %q", conversation(w.lastRequest()))
		}
	}
}

func TestNewerFormatIsLeftUntouched(t *testing.T) {
	t.Parallel()
	w := newWorld(t, echoPrompt)
	w.run("-p", "a").succeeded()
	newer := strings.Replace(w.read(w.sessionFile()), `"version":1`, `"version":2`, 1)
	w.write(w.sessionFile(), newer)
	contains(t, w.stream("-p", "b", "--continue").failedWith("storage").Message, "newer")
	if w.run("rewind").Code != 1 || w.read(w.sessionFile()) != newer {
		t.Error("the session was changed")
	}
}

func TestOneProcessHoldsASession(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(shell("echo ran >>log; echo $$ >pid; exec sleep 300"), llmtest.Text("ok")))
	holder := w.command("-p", "a", "--auto-approve")
	wait := w.start(holder)
	w.pidIn("pid")
	id := strings.TrimSuffix(filepath.Base(w.sessionFile()), ".jsonl")
	contains(t, w.stream("-p", "b", "--continue").failedWith("session_locked").Message, id)
	contains(t, w.run("audit", "--json").succeeded().Stdout, `"verdict":"allow"`)
	holder.Process.Kill()
	wait()
	w.run("-p", "b", "--continue", "--auto-approve").succeeded()
	if contains(t, conversation(w.lastRequest()), "interrupted"); w.read("log") != "ran\n" {
		t.Errorf("the command ran again: %q", w.read("log"))
	}
}

func TestNoSessionSavesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, llmtest.Sequence(llmtest.Call("write_file", `{"path":"a","content":"x"}`), llmtest.Text("ok"), llmtest.Text("ok")))
	w.write("meta/context/handoff/notes.md", "")
	if w.run("-p", "go", "--no-session", "--auto-approve").succeeded(); w.exists(w.Home) || w.exists("meta/context/handoff/recaps") || w.read("a") != "x" {
		t.Error("something was saved, or the write was not made")
	}
	w.Env = append(w.Env, "CRUCIBLE_HOME=", "HOME=")
	w.run("-p", "go", "--no-session").succeeded()
}

func TestTwentyRunsAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(r llmtest.Request) llmtest.Reply {
		if prompt := r.Last(); prompt.Role == "user" {
			return llmtest.Call("write_file", `{"path":"`+prompt.Content+`","content":"new"}`)
		}
		return llmtest.Text("**Next:** after-" + r.Messages[1].Content + ".")
	})
	var waits []func() run
	for i := range 20 {
		w.write(fmt.Sprint("f", i), "the same old bytes")
		waits = append(waits, w.start(w.command("-p", fmt.Sprint("f", i), "--auto-approve", "--output-format", "stream-json")))
	}
	for i, wait := range waits {
		id := wait().succeeded().result().SessionID
		contains(t, w.recaps(w.Home+"/projects/*/recaps"), id, fmt.Sprint("after-f", i, "."))
		if r := w.run("rewind", id).succeeded(); r.Stderr != "" || w.read(fmt.Sprint("f", i)) != "the same old bytes" {
			t.Errorf("run %d lost a record: %s", i, r.Stderr)
		}
	}
	if blobs, _ := filepath.Glob(w.Home + "/projects/*/snapshots/*"); len(blobs) != 1 {
		t.Errorf("equal content is stored as %v", blobs)
	}
}

func TestRewind(t *testing.T) {
	t.Parallel()
	var script []llmtest.Reply
	w := newWorld(t, func(r llmtest.Request) (reply llmtest.Reply) {
		if len(script) == 0 {
			return llmtest.Text("ok")
		}
		reply, script = script[0], script[1:]
		return reply
	})
	turn := func(prompt string, calls ...llmtest.Reply) {
		script = calls
		w.run("-p", prompt, "--continue", "--auto-approve").succeeded()
	}
	outside := w.UserHome + "/notes/outside.txt"
	w.write("a.txt", "one")
	w.write(outside, "far")
	os.Chmod(w.path("a.txt"), 0o751)
	turn("first", llmtest.Call("edit_file", `{"path":"a.txt","old_string":"one","new_string":"two"}`), shell("chmod 600 a.txt"))
	turn("second", llmtest.Call("write_file", `{"path":"new/deep/b.txt","content":"b"}`),
		llmtest.Call("write_file", `{"path":"`+outside+`","content":"ther","append":true}`))

	w.write("new/deep/b.txt", "a person's work")
	if r := w.run("rewind"); r.Code != 1 || w.read(outside) != "farther" {
		t.Fatalf("a rewind over someone's change: %+v", r)
	} else {
		contains(t, r.Stderr, "new/deep/b.txt", "--force")
	}
	report := w.run("rewind", "--force", "--only", "files").succeeded().Stdout
	_, kept, _ := strings.Cut(report, "kept in ")
	kept, _, _ = strings.Cut(kept, ")")
	if w.exists("new") || w.read(outside) != "far" || w.read("a.txt") != "two" || w.read(kept) != "a person's work" {
		t.Errorf("after the forced rewind: %s", report)
	}
	turn("third")
	contains(t, conversation(w.lastRequest()), "second")

	w.run("rewind", "--turn", "2", "--only", "conversation").succeeded()
	turn("fourth")
	lacks(t, conversation(w.lastRequest()), "second", "third")
	contains(t, w.run("rewind", "--turn", "7").Stderr, "has 2")

	contains(t, w.run("rewind", "--turn=1").succeeded().Stdout, "a.txt", "not undone", "chmod 600 a.txt")
	if info, _ := os.Stat(w.path("a.txt")); w.read("a.txt") != "one" || info.Mode().Perm() != 0o751 {
		t.Errorf("a.txt is %q with mode %v", w.read("a.txt"), info.Mode())
	}
	if turn("fifth"); conversation(w.lastRequest()) != "fifth" {
		t.Errorf("sent %q", conversation(w.lastRequest()))
	}
}
