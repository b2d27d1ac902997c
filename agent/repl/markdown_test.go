package repl

import (
	"strings"
	"testing"

	"crucible/agent/term"
)

func render(m markdown, pieces ...string) string {
	var out strings.Builder
	for _, piece := range pieces {
		out.WriteString(m.write(piece))
	}
	return out.String() + m.end()
}

func TestMarkdown(t *testing.T) {
	bold, code, dim := term.Bold.Paint, term.Cyan.Paint, term.Dim.Paint
	for in, want := range map[string]string{
		"\n\nplain\n\ntext\n\n":        "plain\n\ntext",
		"**Done:** ran `go test`.":     bold("Done:") + " ran " + code("go test") + ".",
		"**see `a`** and *this*":       bold("see "+code("a")) + " and " + term.Italic.Paint("this"),
		"## Title\n- one\n  * two":     bold("Title") + "\n• one\n  • two",
		"> quoted\n#hash\n---":         dim("│ ") + "quoted\n#hash\n---",
		"``a`b`` `**x**`":              code("a`b") + " " + code("**x**"),
		"2*3*4, f(**kw), *.go or *.c":  "2*3*4, f(**kw), *.go or *.c",
		"**/a/** and a * b * c `open":  "**/a/** and a * b * c `open",
		"```sh\n# a **b**\n\t- c\n```": dim("```sh") + "\n# a **b**\n\t- c\n" + dim("```"),
		"````\n```\n````\n- x":         dim("````") + "\n```\n" + dim("````") + "\n• x",
		"a\x1b[2Jb\x1b]0;t\ac\r\n":     "abc",
	} {
		if got := render(markdown{}, in); got != want {
			t.Errorf("%q became %q, want %q", in, got, want)
		}
		if got := render(markdown{}, strings.Split(in, "")...); term.Clean(got) != term.Clean(want) {
			t.Errorf("%q, a character at a time, became %q", in, got)
		}
	}
}

func TestMarkdownKeepsBackticksWithoutColour(t *testing.T) {
	if got := render(markdown{keepTicks: true}, "run `make`"); got != "run `make`" {
		t.Errorf("got %q", got)
	}
}

func TestMarkdownShowsTextBeforeItsLineEnds(t *testing.T) {
	var m markdown
	if got := m.write("Hello **wor"); got != "Hello " {
		t.Errorf("got %q", got)
	}
	if got := m.write(strings.Repeat("d", longestHold)); !strings.HasPrefix(got, "**word") {
		t.Errorf("a span that never closes is still held: %q", got)
	}
}

func FuzzMarkdown(f *testing.F) {
	for _, seed := range []string{"# a **b `c`** d\n```\n*\n```", "- *a* ``b`", "> \x1b[1mx\n~~~"} {
		f.Add(seed, uint(4))
	}
	f.Fuzz(func(t *testing.T, in string, at uint) {
		runes := []rune(in)
		at %= uint(len(runes) + 1)
		whole := term.Clean(render(markdown{}, string(runes)))
		if split := term.Clean(render(markdown{}, string(runes[:at]), string(runes[at:]))); split != whole && len(string(runes)) < longestHold {
			t.Errorf("%q became %q, but split at %d %q", in, whole, at, split)
		}
		if strings.Count(whole, "a") != strings.Count(term.Clean(in), "a") {
			t.Errorf("%q lost text: %q", in, whole)
		}
	})
}
