package repl

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"crucible/agent"
	"crucible/agent/diff"
	"crucible/agent/term"
	"crucible/perm"
)

const (
	// silence is how long the keyboard must rest, with a question on the screen,
	// before a key can answer it.
	silence = 500 * time.Millisecond
	// removedLines bounds the old text in a question's diff. New text is always shown whole.
	removedLines = 200
)

// An option is one answer to a question.
type option struct {
	key, label string
	saves      string // the rule or folder that it would save
}

// choose asks a question that one key answers, with the reason for it if there is one.
// It returns that key, "esc" or "ctrl+c", or "" if ctx ends first. Whatever else is
// typed goes to the draft.
func (r *repl) choose(ctx context.Context, question, reason string, options ...option) string {
	legend, keys := legendOf(options)
	if reason != "" {
		legend = append(legend, "  "+term.Dim.Paint(term.Clip(term.Visible(reason), longestCallLine)))
	}
	_, height := r.room()
	if r.tty.Mode == term.Dumb || len(r.wrapAll(legend)) > height-6 { // no option may be cut off
		r.say(legend...)
		legend = nil
	}
	quietSince := time.Now()
	ready := func() bool { return time.Since(quietSince) >= silence }
	view := func() term.Block { return r.questionView(question, keys, legend, ready()) }
	redraw := time.AfterFunc(silence, func() { r.post(func() {}) })
	defer redraw.Stop()
	for {
		key, ok := r.nextKey(view, ctx.Done())
		answer := strings.ToLower(key.Text)
		partOfText := len(r.keys) > 0 && r.keys[0].Name == ""
		switch {
		case !ok:
			return ""
		case key.Name == "esc" || key.Name == "ctrl+c":
			return key.Name
		case key.Name == "" && ready() && !partOfText && answer != "/" && strings.Contains(keys, answer):
			if len(r.keys) > 0 && r.keys[0].Name == "enter" { // a habit from other programs
				r.keys = r.keys[1:]
			}
			return answer
		}
		r.typeAhead(key)
		quietSince = time.Now()
		redraw.Reset(silence)
	}
}

// typeAhead gives the draft a key that was not meant for the open question.
func (r *repl) typeAhead(key term.Key) {
	switch {
	case r.draft.Handle(key):
	case key.Name == "enter" && r.cancelWork != nil:
		r.submit()
	}
}

func legendOf(options []option) (legend []string, keys string) {
	width := 0
	for _, o := range options {
		if o.saves != "" {
			width = max(width, term.Width(o.label))
		}
	}
	for _, o := range options {
		line := "  " + term.Bold.Paint(o.key) + "  " + o.label
		if o.saves != "" {
			line += pad("", width-term.Width(o.label)+2) + term.Cyan.Paint(term.Visible(o.saves))
		}
		legend, keys = append(legend, line), keys+"/"+o.key
	}
	return legend, keys[1:]
}

func (r *repl) wrapAll(lines []string) (rows []string) {
	width, _ := r.room()
	for _, line := range lines {
		rows = append(rows, term.Wrap(line, width)...)
	}
	return rows
}

// questionView adds the keys to the question once they count.
func (r *repl) questionView(question, keys string, legend []string, ready bool) term.Block {
	width, _ := r.room()
	line := term.Yellow.Paint("? ") + term.Bold.Paint(question) + " "
	if ready {
		line += "[" + keys + "] "
	}
	block := term.Block{Rows: r.wrapAll([]string{line}), Plain: line}
	block.Row = len(block.Rows) - 1
	block.Col = term.Width(block.Rows[block.Row])
	block.Rows = append(block.Rows, r.wrapAll(legend)...)
	if r.draft.Text() != "" {
		block.Rows = append(block.Rows, r.draft.View(promptMark(), width, 1).Rows...)
	}
	block.Rows = append(append(block.Rows, ""), r.footerRows()...)
	return block
}

// confirm asks a question whose answer is yes or no.
func (r *repl) confirm(question, yes, no string) bool {
	return r.choose(r.ctx, question, "", option{key: "y", label: yes}, option{key: "n", label: no}) == "y"
}

// fromTerminal has the terminal's goroutine work out an answer, and waits for it or for ctx.
func fromTerminal[T any](ctx context.Context, r *repl, ask func() T) (answer T) {
	answers := make(chan T, 1)
	r.post(func() {
		if ctx.Err() == nil {
			action := r.action
			r.action = "needs your answer"
			answers <- ask()
			r.action = action
		}
	})
	select {
	case answer = <-answers:
	case <-ctx.Done():
	}
	return answer
}

func (r *repl) askPermission(ctx context.Context, q agent.Question) agent.Answer {
	return fromTerminal(ctx, r, func() agent.Answer {
		r.showRequest(q)
		options := permissionOptions(q.Choices)
		key := r.choose(ctx, permissionQuestion(q.Call.ToolKind), "Esc cancels the turn. Asked because "+q.Reason, options...)
		for _, o := range options {
			if o.key == key {
				r.remark(strings.TrimSuffix("  → "+o.label+": "+term.Visible(o.saves), ": "))
			}
		}
		if key == "esc" || key == "ctrl+c" {
			r.flow.stopChaining()
			return agent.Cancel
		}
		return map[string]agent.Answer{ // n and a lost terminal both give the zero value, which refuses
			"y": agent.Once, "a": agent.Always, "c": agent.AlwaysBase, "s": agent.Everything, "d": agent.Never,
		}[key]
	})
}

// showRequest prints whatever the call's line has not already shown. Nothing is cut or hidden.
func (r *repl) showRequest(q agent.Question) {
	if r.lastCall != q.Call.ID {
		r.showCall(q.Call)
	}
	details := q.Target
	if _, whole := callLine(q.Call); whole && q.Target == q.Call.Target {
		details = ""
	}
	if kind := q.Call.ToolKind; kind == perm.MCP || kind == perm.Spawn {
		details = strings.TrimSpace(details + " " + string(q.Call.Input))
	}
	if q.Call.ToolKind != perm.Bash {
		details = term.Visible(details)
	}
	for line := range strings.Lines(details) {
		r.say(term.Dim.Paint("  │ ") + term.Visible(expandTabs(strings.TrimSuffix(line, "\n"))))
	}
	if q.Change != nil {
		r.previewed = q.Call.ID
		removed := 0
		for _, line := range diff.Unified(q.Change.Old, q.Change.New, 2) {
			if line.Op == '-' {
				removed++
			}
			if line.Op != '-' || removed <= removedLines {
				r.say(diffRow(line, math.MaxInt))
			}
		}
		if removed > removedLines {
			r.remark("  … and " + count(removed-removedLines, "more removed line"))
		}
	}
}

func permissionQuestion(kind perm.Kind) string {
	return cmp.Or(map[perm.Kind]string{
		perm.Bash:  "Allow this command?",
		perm.Write: "Allow this change?",
		perm.Read:  "Allow this read?",
		perm.Fetch: "Allow this download?",
		perm.Spawn: "Allow these sub-agents?",
	}[kind], "Allow this call?")
}

func permissionOptions(choices perm.Choices) []option {
	options := []option{{key: "y", label: "allow once"}}
	offer := func(key, label string, saves ...string) {
		if joined := strings.Join(saves, ", "); joined != "" {
			options = append(options, option{key, label, joined})
		}
	}
	if choices.Dir != "" {
		offer("a", "always allow the folder", choices.Dir)
	} else {
		offer("a", "always allow", choices.Always...)
	}
	offer("c", "always allow", choices.Base...)
	options = append(options, option{key: "s", label: "allow everything this session"}, option{key: "n", label: "refuse"})
	offer("d", "always refuse", choices.Never...)
	return options
}

// letDraftRest leaves the keyboard to a draft under way, until it falls silent.
func (r *repl) letDraftRest(ctx context.Context) {
	for r.draft.Text() != "" && (len(r.keys) > 0 || time.Since(r.lastKey) < silence) && ctx.Err() == nil {
		rested, cancel := context.WithTimeout(ctx, silence)
		if key, ok := r.nextKey(r.promptView, rested.Done()); ok {
			r.promptKey(key)
		}
		cancel()
	}
}

// askUser takes an answer in words.
func (r *repl) askUser(ctx context.Context, question string) (string, error) {
	answer := fromTerminal(ctx, r, func() string {
		r.say(term.Yellow.Paint("? ") + term.Bold.Paint(term.Clean(question)))
		r.letDraftRest(ctx)
		for {
			if text, ok := r.readLine(ctx, "answer> ", new(term.Editor)); !ok {
				r.cancel()
				return ""
			} else if text != "" {
				return text
			}
		}
	})
	if answer == "" {
		return "", errors.New("the user gave no answer")
	}
	return answer, nil
}

func (r *repl) askTrust() {
	grants := r.agent.Untrusted()
	if grants == "" || r.ctx.Err() != nil {
		return
	}
	r.gap()
	r.say("This project's .crucible/settings.json grants:")
	for line := range strings.Lines(grants) {
		r.say("  " + term.Visible(strings.TrimSuffix(line, "\n")))
	}
	switch r.choose(r.ctx, "Trust this project?", "",
		option{key: "y", label: "trust it, until these grants change"},
		option{key: "s", label: "the same (sim)"},
		option{key: "n", label: "go on without them"}) {
	case "y", "s":
		if err := r.agent.Trust(); err != nil {
			r.fail(err)
		} else {
			r.remark("Trusted.")
		}
	case "ctrl+c":
		r.stop(errQuit)
	default:
		r.remark("Not trusted: going on without these grants.")
	}
}
