package repl

import (
	"strings"
	"time"

	"crucible/agent"
	"crucible/agent/term"
)

const (
	tallestPrompt = 10
	echoedLines   = 20
	echoedCells   = 2000
	exitWindow    = 3 * time.Second // for the second Ctrl+C
)

func promptMark() string { return term.Bold.Paint("> ") }

func (r *repl) promptView() term.Block {
	width, height := r.room()
	footer := r.footerRows()
	block := r.draft.View(promptMark(), width, max(1, min(tallestPrompt, height-len(footer))))
	if r.draft.Text() == "" && !r.draft.Searching() {
		block.Rows[0] += term.Dim.Paint(r.placeholder())
		if r.cancelWork != nil {
			block.Plain = ""
		}
	}
	block.Rows = append(append(block.Rows, r.suggestionRows()...), footer...)
	if live := r.liveRows(); live != nil {
		live = append(live[len(live)-max(1, min(len(live), height-len(block.Rows)-1)):], "")
		block.Rows, block.Row = append(live, block.Rows...), block.Row+len(live)
	}
	block.Parked = r.cancelWork != nil && r.draft.Text() == "" && !r.draft.Searching()
	return block
}

func (r *repl) placeholder() string {
	switch {
	case r.cancelWork != nil:
		return ""
	case time.Since(r.interrupted) < exitWindow:
		return r.t("Press Ctrl+C again to exit")
	case r.flow.offers():
		return r.t("Enter runs %s", r.nextStep())
	}
	return ""
}

// promptKey handles a key at the prompt, whether or not the agent is busy.
func (r *repl) promptKey(key term.Key) {
	busy, empty := r.cancelWork != nil, r.draft.Text() == ""
	again := time.Since(r.interrupted) < exitWindow
	r.suggestions, r.interrupted, r.draftOpen = nil, time.Time{}, key.Name != "enter"
	defer r.suggestCommands()
	switch name := key.Name; {
	case r.draft.Searching() && r.draft.Handle(key):
	case busy && key.Cancels():
		r.cancel()
	case busy && (name == "ctrl+b" || name == "ctrl+t") && r.agent.Detach():
	case name == "ctrl+c" && again, name == "ctrl+d" && empty && !busy:
		r.leave("")
	case name == "ctrl+c":
		r.draft.AddHistory(r.draft.Text()) // so that Up brings it back
		r.draft.SetText("")
		if r.interrupted = time.Now(); r.tty.Mode == term.Dumb {
			r.remark("%s", r.placeholder())
		}
	case name == "shift+tab":
		r.cycleMode()
	case name == "tab":
		r.complete()
	case name == "ctrl+g":
		r.editDraft()
	case r.draft.Handle(key):
		r.draftOpen = true
	case name == "enter" && empty && !busy && r.flow.offers():
		r.takeStep()
	case name == "enter":
		r.submit()
	}
}

func (r *repl) submit() {
	line := strings.TrimSpace(r.draft.Text())
	r.draft.SetText("")
	if line == "" {
		return
	}
	r.draft.AddHistory(line)
	r.agent.Remember(line)
	r.echo(line)
	switch command, args, builtin := findCommand(line); {
	case r.cancelWork == nil, command.runsAtOnce(args):
		r.execute(line)
	case command.when == cancelFirst:
		r.cancel()
		r.queue = append(r.queue, line)
	case !builtin && !agent.LooksLikeCommand(line) && !isShellLine(line) && !r.cancelled && r.agent.Interject(line):
		r.detail("The model gets this at its next step.")
	default:
		r.queue = append(r.queue, line)
		r.detail("This runs when the turn ends.")
	}
}

// echo moves a line from the prompt into the scrollback. Of a long paste it shows the start.
func (r *repl) echo(text string) {
	r.gap()
	margin, shown := promptMark(), 0
	for line := range strings.Lines(text) {
		if shown++; shown > echoedLines {
			r.detail("… %s in all", r.lines(strings.Count(text, "\n")+1))
			break
		}
		line = term.Clean(strings.TrimSuffix(line, "\n"))
		r.say(strings.TrimRight(margin+term.Bold.Paint(term.Clip(line, echoedCells)), " "))
		margin = "  "
	}
}

// execute runs a line that the user entered.
func (r *repl) execute(line string) {
	if command, args, builtin := findCommand(line); builtin {
		command.run(r, args)
	} else if isShellLine(line) {
		r.runShell(line[1:])
	} else if agent.LooksLikeCommand(line) {
		r.runNamedPrompt(line)
	} else {
		r.send(line)
	}
}
