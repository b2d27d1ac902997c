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
	return out.String() + m.write("\n\n")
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

func TestABarInACodeSpanEndsNoCell(t *testing.T) {
	got := term.Clean(render(markdown{}, "| a | b |\n|-|-|\n| nginx | `ps aux|grep x` |"))
	if !strings.HasSuffix(got, "\nnginx  ps aux|grep x") {
		t.Errorf("got %q", got)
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

func TestProseWrapsBetweenWordsAndCodeNever(t *testing.T) {
	const command = "systemctl restart nginx --now --quiet"
	for in, want := range map[string]string{
		"one two three four five six seven":         "one two three four\nfive six seven",
		"- one two three four five six":             "• one two three four\n  five six",
		"10. one two three four five":               "10. one two three\n    four five",
		"> one two three four five":                 "│ one two three four\n│ five",
		"# one two three four five":                 "one two three four\nfive",
		"one two **three four five** six":           "one two three four\nfive six",
		"run `" + command + "` now":                 "run\n" + command + "\nnow",
		"see /etc/nginx/sites-enabled/default, too": "see\n/etc/nginx/sites-enabled/default,\ntoo",
		"```\n" + command + "\n```":                 "```\n" + command + "\n```",
		"    " + command + "\n$ " + command:         "    " + command + "\n$ " + command,
	} {
		for _, pieces := range [][]string{{in}, strings.Split(in, "")} {
			if got := term.Clean(render(markdown{width: 20}, pieces...)); got != want {
				t.Errorf("%q in %d pieces became\n%s", in, len(pieces), got)
			}
		}
	}
}

func TestTablesAlignOrBecomeLists(t *testing.T) {
	const table = "Disks:\n| Mount | Used | Note |\n|:--|--:|:-:|\n| `/var` | 9% | a \\| b |\n| /home/ana | 100% |\nDone."
	for width, want := range map[int]string{
		40: "Disks:\nMount      Used  Note\n─────────  ────  ─────\n/var         9%  a | b\n/home/ana  100%\nDone.",
		20: "Disks:\n• Mount: /var\n  Used: 9%\n  Note: a | b\n• Mount: /home/ana\n  Used: 100%\nDone.",
	} {
		if got := term.Clean(render(markdown{width: width}, strings.Split(table, "")...)); got != want {
			t.Errorf("in %d columns:\n%s", width, got)
		}
	}
	if got := render(markdown{width: 40}, "| sort\n| uniq"); got != "| sort\n| uniq" {
		t.Errorf("lines that are no table became %q", got)
	}
	long := render(markdown{width: 40}, "|n|\n|-|\n"+strings.Repeat("|row|\n", 3*mostHeldRows))
	if strings.Count(long, "row") != 3*mostHeldRows || strings.Contains(long, "|") {
		t.Errorf("a long table became %q", long)
	}
}

func TestNoLineIsHeldWithoutBound(t *testing.T) {
	for _, piece := range []string{"----", "****", "    ", "````", "|a|b", "1111", "\u0301\u0301", "`a b", "####"} {
		m := markdown{width: 79}
		for range 2 * longestCode {
			if m.write(piece); len(m.held)+len(m.wrap.word) > longestCode+longestHold {
				t.Fatalf("a line of %q holds %d bytes back", piece, len(m.held)+len(m.wrap.word))
			}
		}
	}
}

func FuzzMarkdown(f *testing.F) {
	for _, seed := range []string{"# a **b `c`** d\n```\n*\n```", "- *a* ``b`", "> \x1b[1mx\n~~~", "|a|b|\n|-:|-|\n|1|\n2. b a c"} {
		f.Add(seed, uint(4))
	}
	f.Fuzz(func(t *testing.T, in string, at uint) {
		runes := []rune(in)
		at %= uint(len(runes) + 1)
		whole := term.Clean(render(markdown{width: 6}, string(runes)))
		if split := term.Clean(render(markdown{width: 6}, string(runes[:at]), string(runes[at:]))); split != whole && len(string(runes)) < longestHold {
			t.Errorf("%q became %q, but split at %d %q", in, whole, at, split)
		}
		if strings.Count(whole, "a") < strings.Count(term.Clean(in), "a") && !strings.Contains(in, "|") {
			t.Errorf("%q lost text: %q", in, whole)
		}
	})
}
