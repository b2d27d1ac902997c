package repl

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
	"crucible/agent/term/termtest"
	"crucible/perm"
)

// printed returns what an emulated terminal shows after print has run.
func printed(width int, print func(*repl)) string {
	seen := termtest.New(width, 24)
	r := &repl{tty: new(term.TTY), transcript: transcript{screen: term.NewScreen(seen, term.Colour, width, 24)}}
	print(r)
	r.screen.Release()
	return seen.Text()
}

func TestEventsBecomeATranscript(t *testing.T) {
	call := func(r *repl, start agent.Event, result string, change *agent.Change) {
		start.Kind, start.ID = agent.ToolStarted, start.Tool
		r.show(start)
		start.Kind, start.Text, start.Shown, start.Change = agent.ToolEnded, result+" and advice", result, change
		r.show(start)
	}
	got := printed(80, func(r *repl) {
		r.show(agent.Event{Kind: agent.TextDelta, Text: "Let me **lo"})
		r.show(agent.Event{Kind: agent.TextDelta, Text: "ok**."})
		call(r, agent.Event{Tool: "read_file", Target: "a\x1b[2J.go"}, "1\ta\n2\tb", nil)
		call(r, agent.Event{Tool: "edit_file", Target: "a.go"}, "ok", &agent.Change{Old: "a\nb\n", New: "a\nc\x07\n"})
		call(r, agent.Event{Tool: "bash", ToolKind: perm.Bash, Target: "make\nmake test", Status: "exit status 0", Lines: 4}, "2\n3\n\x1b]0;x\a4", nil)
		r.show(agent.Event{Kind: agent.TextDelta, Text: "Fixed."})
		r.endReply()
	})
	want := `Let me look.

▸ read_file a\x1b[2J.go
  2 lines
▸ edit_file a.go
     1   a
     2 - b
     2 + c\x07
  changed, +1 -1
▸ $ make …
  … 1 more line (/output 3)
  2
  3
  4
  [exit status 0]

Fixed.`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestOutcomesSayWhatHappened(t *testing.T) {
	for result, want := range map[string]string{
		"7\ta\n8\tb\n[cut: lines 7-8 of 90]": "  2 lines",
		"a.png is a binary file":             "  a.png is a binary file",
	} {
		if got := printed(80, func(r *repl) { r.showOutcome(agent.Event{Tool: "read_file", Text: result}) }); got != want {
			t.Errorf("%q is shown as %q, want %q", result, got, want)
		}
	}
	var sent strings.Builder
	r := &repl{tty: new(term.TTY), transcript: transcript{screen: term.NewScreen(&sent, term.Colour, 80, 24)}}
	r.showOutcome(agent.Event{ID: "1", ToolKind: perm.Bash, Shown: "output", Status: "exit status 3", Failed: true})
	r.screen.Release()
	if got := sent.String(); !strings.Contains(got, term.Dim.Paint("output")) || !strings.Contains(got, term.Red.Paint("[exit status 3]")) {
		t.Errorf("a failed command is shown as %q", got)
	}
}

func TestShellLines(t *testing.T) {
	for line, want := range map[string]bool{
		"!ls": true, "! ls": true, "![ -f a ] && ls": true, "![[ -f a ]]": true,
		"ls!": false, "![logo](a.png)\nmake clean": false, "![](a.png)": false,
	} {
		if isShellLine(line) != want {
			t.Errorf("isShellLine(%q) is not %v", line, want)
		}
	}
}

func TestQuestionHidesNothing(t *testing.T) {
	command := "echo " + strings.Repeat("x", 500) + "\nrm -r a\r\x1b[Kls \u202e"
	got := printed(80, func(r *repl) {
		r.showRequest(agent.Question{Call: agent.Event{ID: "1", ToolKind: perm.Bash, Target: command}, Target: command})
		r.showRequest(agent.Question{Call: agent.Event{ID: "2", ToolKind: perm.Write, Target: "a"}, Target: "/real/a"})
	})
	for _, want := range []string{strings.Repeat("x", 500), `rm -r a\r\x1b[Kls \u202e`, "/real/a"} {
		if !strings.Contains(got, want) {
			t.Errorf("the questions lack %q", want)
		}
	}
}

func TestLongLinesLoseOnlyWhatDidNotChange(t *testing.T) {
	around, added := strings.Repeat("same ", 100_000), strings.Repeat("é", 3000)
	rows := slices.Collect(diffRows(around+"old "+around, around+added+" "+around))
	got := strings.Join(rows, "\n")
	if len(got) > 10_000 || strings.Count(got, "é") != 3000 || !strings.Contains(got, string(term.Reverse)+"old\x1b[m") {
		t.Errorf("%d bytes: %.500q", len(got), got)
	}
}

func TestTheFirstPageOfALongChangeShowsBothSides(t *testing.T) {
	rows := slices.Collect(diffRows(strings.Repeat("a filler line\n", 500), strings.Repeat("a better line\n", 500)))
	if page := term.Clean(strings.Join(rows[:diffLines], "\n")); len(rows) != 1000 || !strings.Contains(page, "20 + a better line") {
		t.Errorf("%d rows, which start with\n%s", len(rows), page)
	}
}

func TestNarrowWindowsCutNoResultAndBreakNoCommand(t *testing.T) {
	const result, command = "Runs in the background as task t12.", "crucible skill install SOURCE"
	var sent strings.Builder
	r := &repl{tty: new(term.TTY), transcript: transcript{screen: term.NewScreen(&sent, term.Colour, 24, 24)}}
	r.showOutcome(agent.Event{Shown: result})
	r.list(nil, "Run: "+command)
	r.screen.Release()
	if got := sent.String(); !strings.Contains(got, result) || !strings.Contains(got, command) {
		t.Errorf("got %q", got)
	}
}

func TestFooter(t *testing.T) {
	f := footer{place: "shop/api", user: "ana", tokens: 120_000}
	full := agent.Status{Model: "gpt-5", Auto: true, Plan: true, ApproveAll: true, Used: 34, Window: 100, Cost: 0.12, Priced: true}
	const first = "shop/api · ana · 5h: 0.12M tkn\n"
	for _, c := range []struct {
		status agent.Status
		action string
		width  int
		want   string
	}{
		{full, "$ make", 79, first + "● working · AUTO→gpt-5 · ctx 34% · $0.12 · [plan] [auto] · yolo off\n↳ $ make"},
		{full, "", 40, first + "● your turn · AUTO→gpt-5 · [plan] [auto]"},
		{full, "", 27, "shop/api · 5h: 0.12M tkn\n● your turn · [plan] [auto]"},
		{full, "a long action", 4, "sho…\n● w…\n↳ a…"},
		{agent.Status{Model: "m", Next: "ship\nit"}, "", 79, first + "● your turn · m · ctx 0% · yolo off\n↳ ship it"},
		{agent.Status{Auto: true, Next: "x", Tasks: []string{"t1: make", "t2: up"}}, "", 79, first + "● waiting · AUTO · ctx 0% · yolo off\n↳ t1: make (+1)"},
	} {
		r := &repl{action: c.action, footer: f}
		if c.action != "" {
			r.cancelWork = func() {}
		}
		if got := term.Clean(strings.Join(r.footerRows(c.status, false, c.width), "\n")); got != c.want {
			t.Errorf("got\n%s\nwant\n%s", got, c.want)
		}
	}
}

func TestPickerNarrowsTwoThousandItems(t *testing.T) {
	p := &picker{title: "Model"}
	for i := 2000; i > 0; i-- {
		p.items = append(p.items, item{label: fmt.Sprint("Vendor/model-", i)})
	}
	p.narrow()
	printed(80, func(r *repl) {
		if rows := r.pickerView(p).Rows; len(rows) != pickerRows+2 {
			t.Errorf("%d rows", len(rows))
		}
	})
	for filter, want := range map[string]string{"vendor/model-19": "Vendor/model-19", "199 VEND": "Vendor/model-1999"} {
		p.filter.SetText(filter)
		p.narrow()
		if got := p.matches[p.selected].label; got != want {
			t.Errorf("%q selects %s, want %s", filter, got, want)
		}
	}
}

func TestNearestCommand(t *testing.T) {
	var items []item
	for _, c := range commands() {
		items = append(items, item{label: "/" + c.name})
	}
	for typed, want := range map[string]string{
		"/modle": "/model", "/hlep": "/help", "/perm": "/permissions", "/Clear": "/clear", "/rewnid": "/rewind", "/banana": "", "/zz": "",
	} {
		if got := text.Nearest(typed, labels(items)); got != want {
			t.Errorf("nearest(%s) = %q, want %q", typed, got, want)
		}
	}
}

func TestEveryCommandIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/repl.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range commands() {
		if !strings.Contains(string(manual), "`/"+c.name) {
			t.Errorf("docs/repl.md lacks /%s", c.name)
		}
	}
}

func TestMentionedWords(t *testing.T) {
	got := mentionedWords("@a.go, me@example.com (@b) @my\\ file\n@\"c d\" @ @")
	if want := []string{"a.go,", "b)", "my file", "c d"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEndsOnQuestion(t *testing.T) {
	for reply, want := range map[string]bool{
		"Which one?":       true,
		"**Which one?**\n": true,
		"Why? Because.":    false,
		"Which one?\n\n**Done:** read it\n**Next:** wait": true,
		"**Feito:** li\n**Próximo:** seguir?":             true,
		"**Done:** all\n**Next:** ship":                   false,
	} {
		if endsOnQuestion(reply) != want {
			t.Errorf("endsOnQuestion(%q) is not %v", reply, want)
		}
	}
}

func TestTableFoldsInANarrowWindow(t *testing.T) {
	rows := [][]string{{"/model", "choose the model, or let the price choose"}, {"/exit", "leave"}}
	for width, want := range map[int]string{
		80: "  /model  choose the model, or let the price choose\n  /exit   leave",
		30: "  /model\n    choose the model, or let\n    the price choose\n  /exit   leave",
	} {
		if got := printed(width, func(r *repl) { r.table(rows) }); got != want {
			t.Errorf("in %d columns:\n%s", width, got)
		}
	}
}

func FuzzDiffRows(f *testing.F) {
	f.Add("a\n\nb c\n", "a\n\nb \x1b[2Jd\r\n")
	f.Fuzz(func(t *testing.T, old, new string) {
		rows := slices.Collect(diffRows(old, new))
		if (rows == nil) != (old == new) || strings.ContainsAny(strings.Join(rows, ""), "\r\n\a") {
			t.Errorf("%q to %q is shown as %q", old, new, rows)
		}
	})
}
