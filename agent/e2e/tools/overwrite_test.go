package tools

import (
	"fmt"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func numbered(format string, n int) string {
	var text strings.Builder
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestOverwriting(t *testing.T) {
	t.Parallel()
	read := func(more ...any) llmtest.Reply {
		return harness.CallWith("read_file", append([]any{"path", "f"}, more...)...)
	}
	write := func(content string, more ...any) llmtest.Reply {
		return harness.CallWith("write_file", append([]any{"path", "f", "content", content}, more...)...)
	}
	edit := func(old, new string) llmtest.Reply {
		return harness.CallWith("edit_file", "path", "f", "old_string", old, "new_string", new)
	}
	type calls = []llmtest.Reply
	hundred, secret := numbered("line %d\n", 100), "key="+harness.Key+"\nn=1\n"
	for _, c := range []struct {
		name, old  string
		calls      calls
		told, want string // an empty want is the old text
	}{
		{"never read", hundred, calls{write("x")}, "set replace_unread", ""},
		{"only edited", "a\nb\n", calls{edit("a", "c"), write("x")}, "has not been read", "c\nb\n"},
		{"read in part", hundred, calls{read("limit", 60), read("offset", 70), write("x")}, "only a part", ""},
		{"a line was cut", strings.Repeat("x", 40_000), calls{read(), write("x")}, "only a part", ""},
		{"read in pieces", hundred, calls{read("offset", -50), read("limit", 50), read("limit", 1), write("x")}, "Wrote", "x"},
		{"meant", hundred, calls{write("x", "replace_unread", true)}, "Wrote", "x"},
		{"empty", "", calls{write("x")}, "Wrote", "x"},
		{"its own changes", "a\n", calls{read(), edit("a", "b"), write("c\n", "append", true), write("x")}, "Wrote", "x"},
		{"CRLF and a BOM", "\uFEFFa\r\nb\r\n", calls{read(), write("a\nx\n")}, "kept", "\uFEFFa\r\nx\r\n"},
		{"the display", "a\nb\n", calls{read(), write("1\ta\n2\tc\n")}, "line numbers", ""},
		{"a numbered table", "1\ta\n2\tb\n", calls{read(), write("1\ta\n2\tc\n")}, "Wrote", "1\ta\n2\tc\n"},
		{"a placeholder", hundred, calls{read(), write("first\n# ... rest unchanged ...\n")}, "98 lines would be lost", ""},
		{"the mask", secret, calls{read(), write("key=[API key hidden]\nn=2\n")}, "never written", ""},
		{"the mask in an edit", secret, calls{edit("n=1", "k=[API key hidden]")}, "never written", ""},
		{"the mask in a command", secret, calls{harness.Shell("echo 'key=[API key hidden]' >f")}, "never written", ""},
		{"an edit beside the key", secret, calls{edit("n=1", "n=2")}, "Edited", "key=" + harness.Key + "\nn=2\n"},
	} {
		w := filesWorld(t, c.calls...)
		w.Write("f", c.old)
		w.Run("-p", "go", "--auto-approve", "--no-session").Succeeded()
		if c.want == "" {
			c.want = c.old
		}
		if told := filesTold(w)[len(c.calls)-1]; !strings.Contains(told, c.told) || w.Read("f") != c.want {
			t.Errorf("%s: the model was told %q, and the file holds %.80q", c.name, told, w.Read("f"))
		}
	}
}

func TestWhatWasSeenSurvivesAResume(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(
		harness.CallWith("read_file", "path", "same"), harness.CallWith("read_file", "path", "changed"), llmtest.Text("read"),
		harness.CallWith("write_file", "path", "same", "content", "x"), harness.CallWith("write_file", "path", "changed", "content", "x"), llmtest.Text("done")))
	w.Write("same", "a\n")
	w.Write("changed", "a\n")
	w.Run("-p", "read").Succeeded()
	w.Write("changed", "a\ntheirs\n")
	harness.WantResults(t, w.Stream("-p", "write", "--continue", "--auto-approve"), "Wrote", "!has changed since")
}
