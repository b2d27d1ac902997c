package repl

import (
	"cmp"
	"iter"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
	"crucible/perm"
)

const (
	thinking text.Phrase = "thinking" // the action while the model has shown nothing

	longestCallLine = 200 // cells; a question shows the whole target
	liveCells       = 100 // of each live line, so that a flood costs little in a wide window too
	outcomeLines    = 5
	longCommand     = 2 * time.Second // a command that takes longer is shown with its time
	keptCalls       = 100
	largestFrame    = 32 << 10 // bytes of a long output that are sent before the keys are looked at
)

func (r *repl) show(event agent.Event) {
	switch event.Kind {
	case agent.TurnStarted:
		r.sayEach("", term.Dim, r.language.Message(event.Text))
	case agent.TextDelta:
		r.began, r.action = true, r.t("writing")
		r.showReply(event.Text)
	case agent.TextDone:
		r.endReply()
	case agent.ToolStarted:
		r.began, r.action = true, oneLine(callText(event))
		if r.showCall(event); event.ToolKind == perm.Bash || event.Tool == "await_task" {
			r.live = running{id: event.ID, started: time.Now()}
		}
	case agent.ToolOutput:
		if event.ID == r.live.id {
			r.live.output = event.Text
		}
	case agent.ToolEnded:
		if r.action = r.t(thinking); event.ID == r.live.id {
			r.live = running{}
		}
		r.showOutcome(event)
	case agent.TaskEnded:
		r.say(term.Yellow.Paint("● ") + term.Clip(oneLine(r.language.Message(event.Text)), 2*longestCallLine))
	case agent.Progress:
		if r.action = oneLine(r.language.Message(event.Text)); event.Ended {
			r.sayEach("  ", term.Dim, r.action)
		}
	case agent.Notice, agent.Refused:
		r.notice(event.Text)
	}
}

// showReply prints what a piece of the reply completes. The last word waits to learn its row, and is shown meanwhile.
func (r *repl) showReply(piece string) {
	if r.tty.Mode != term.Dumb {
		r.reply.width, _ = r.room()
	}
	first := !r.reply.started
	styled := r.reply.write(piece)
	if first && r.reply.started {
		r.gap()
	}
	r.write(styled)
	if r.screen.Preview(r.reply.wrap.held()); r.reply.wrap.held() != "" {
		r.owed = midLine
	}
}

func (r *repl) endReply() {
	r.showReply("\n\n") // this ends any line and any table
	if r.reply = (markdown{keepTicks: r.reply.keepTicks}); r.owed == midLine {
		r.gap()
	}
}

// callText names a call in plain text.
func callText(call agent.Event) string {
	switch {
	case call.ToolKind == perm.Bash:
		return "$ " + call.Target
	case call.ToolKind == perm.MCP, call.ToolKind == perm.Spawn, call.Tool == "ask_user":
		return call.Tool
	}
	return strings.TrimSpace(call.Tool + " " + call.Target)
}

// showCall prints a call's line, unless that is the last one printed. It reports whether the line has the whole target.
func (r *repl) showCall(call agent.Event) (whole bool) {
	name, target, _ := strings.Cut(callText(call), " ")
	first, _, more := strings.Cut(target, "\n")
	shown := term.Clip(term.Visible(first), longestCallLine)
	if whole = shown == term.Visible(call.Target); more {
		shown += " …"
	}
	if r.lastCall != call.ID {
		r.endReply()
		r.say(strings.TrimSpace(term.Magenta.Paint("▸ ") + term.Bold.Paint(term.Visible(name)) + " " + shown))
	}
	r.lastCall = call.ID
	return whole
}

// searchSummary matches a first line that a search has worded itself. Any other comes from a file, and is not translated.
const searchSummary = `^No matches\.$|: \d+ matching lines?$`

func (r *repl) showOutcome(call agent.Event) {
	r.showCall(call)       // calls that run side by side end in any order
	if call.Status == "" { // a command that printed nothing has nothing to show
		call.Shown = cmp.Or(call.Shown, call.Text)
	}
	kept := call
	kept.Text, kept.Input, kept.Change = "", nil, nil // these may be large
	r.results, r.calls = append(slices.Delete(r.results, 0, max(0, len(r.results)+1-keptCalls)), kept), r.calls+1
	command, text := "/output "+strconv.Itoa(r.calls), strings.Trim(call.Shown, "\n")
	switch numbered := regexp.MustCompile(`(?m)^\d+\t`); { // a file's lines, as against the notes beside them
	case call.Status != "":
		r.showTail(call, command)
	case call.Failed:
		lines := strings.Split(r.language.Message(text), "\n")
		r.resultLines(term.Red, lines[:min(len(lines), outcomeLines)]...)
		r.leftOut(len(lines)-outcomeLines, command)
	case call.Change != nil:
		r.showChange(call)
	case call.Tool == "ask_user", call.ToolKind == perm.Spawn: // the answer, or each task's end, is on the screen
	case call.Tool == "read_file" && numbered.MatchString(text):
		r.detail("%s", r.lines(len(numbered.FindAllStringIndex(text, -1))))
	case !strings.Contains(text, "\n"):
		r.detail("%s", term.Clip(oneLine(r.language.Message(text)), longestCallLine))
	default:
		first, _, _ := strings.Cut(text, "\n")
		if regexp.MustCompile(searchSummary).MatchString(first) {
			first = r.language.Message(first)
		}
		more := " (+" + r.lines(strings.Count(text, "\n")) + ")"
		width, _ := r.room()
		r.detail("%s%s", term.Clip(oneLine(first), max(20, min(longestCallLine, width-2-len(more)))), more)
	}
}

// showTail prints the last lines of a command's output, and how it ended.
func (r *repl) showTail(call agent.Event, command string) {
	if lines := slices.Collect(plainRows(call.Shown)); r.onTerminal != call.ID {
		lines = lines[max(0, len(lines)-outcomeLines):]
		r.leftOut(call.Lines-len(lines), command)
		r.resultLines(term.Dim, lines...)
	}
	ending, style := r.language.Message(call.Status), term.Dim
	if call.Duration >= longCommand {
		ending += " · " + clock(call.Duration)
	}
	if call.Failed {
		style = term.Red
	}
	r.sayEach("  ", style, "["+ending+"]")
}

func (r *repl) resultLines(style term.Style, lines ...string) {
	for _, line := range lines {
		r.sayEach("  ", style, term.Clip(expandTabs(term.Clean(line)), longestCallLine))
	}
}

// leftOut counts the lines that were not printed, and names the command that prints them.
func (r *repl) leftOut(n int, command string) {
	if n > 0 {
		r.detail("… %s (%s)", r.language.Count(n, "%d more line|%d more lines"), command)
	}
}

func expandTabs(text string) string { return strings.ReplaceAll(text, "\t", "    ") }

// running is the command under way.
type running struct {
	id, output string // the output is only its last lines
	started    time.Time
}

// liveRows shows the running command's last lines and its clock.
func (r *repl) liveRows() (rows []string) {
	for line := range plainRows(r.live.output) {
		rows = append(rows, term.Dim.Paint("  "+term.Clip(expandTabs(line), liveCells)))
	}
	if spent := time.Since(r.live.started); r.live.id != "" && spent >= time.Second || rows != nil {
		rows = append(rows, term.Cyan.Paint("  "+clock(spent)))
	}
	return rows
}

func clock(d time.Duration) string { return d.Truncate(time.Second).String() }

// showOutput is /output.
func (r *repl) showOutput(typed string) {
	first := r.calls - len(r.results) + 1
	if number, ok := r.number(typed, first, r.calls); ok {
		call := r.results[number-first]
		r.lastCall = ""
		if r.showCall(call); call.OutputFile != nil {
			r.printFile(call.OutputFile())
		} else {
			r.printAll(plainRows(call.Shown))
		}
	}
}

// number reads the number of a turn or a call, which by default is the last.
func (r *repl) number(typed string, first, last int) (n int, ok bool) {
	n, _ = strconv.Atoi(cmp.Or(typed, strconv.Itoa(last)))
	if last == 0 {
		r.remark("There is nothing to choose from yet.")
	} else if n < first || n > last {
		r.warn("Give a number from %d to %d.", first, last)
	}
	return n, first <= n && n <= last
}

// printFile prints a command's kept output, of which there are at most 16 MB.
func (r *repl) printFile(path string, whole bool) {
	output, err := os.ReadFile(path)
	if r.printAll(plainRows(r.agent.Mask(string(output)))); err != nil {
		r.warn("The output is no longer kept.")
	} else if !whole {
		r.warn("Only the first 16 MB were kept.")
	}
}

// plainRows yields each line as a terminal would leave it: of a progress bar, only its last state.
func plainRows(output string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(output) {
			line = strings.TrimRight(line, "\r\n")
			if !yield(term.Clean(line[strings.LastIndexByte(line, '\r')+1:])) {
				return
			}
		}
	}
}

// printAll prints any number of rows. It reports false if Esc or Ctrl+C stopped it.
func (r *repl) printAll(rows iter.Seq[string]) bool {
	for row := range rows {
		if r.say(row); r.screen.Unsent() < largestFrame {
			continue
		}
		select {
		case keys := <-r.tty.Keys:
			r.keys = append(r.keys, keys...)
		default:
		}
		if r.draw(r.promptView); slices.ContainsFunc(r.keys, term.Key.Cancels) || r.ctx.Err() != nil {
			r.keys = slices.DeleteFunc(r.keys, term.Key.Cancels)
			r.remark("Cancelled.")
			return false
		}
	}
	return true
}
