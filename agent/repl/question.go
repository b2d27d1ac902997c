package repl

import (
	"context"
	"errors"
	"strings"
	"time"

	"crucible/agent/term"
)

// silence is how long the keyboard must rest, with a question on the screen,
// before a key can answer it.
const silence = 500 * time.Millisecond

// An option is one answer to a question.
type option struct {
	key, label string
	saves      []string // the rules or the folder that it would save
}

// choose asks a question that one key answers, with the reason for it if there is one.
// It returns that key, "esc" or "ctrl+c", or "" if ctx ends first. Whatever else is
// typed goes to the draft.
func (r *repl) choose(ctx context.Context, question, reason string, options ...option) string {
	width, height := r.room()
	legend, keys := legendOf(options, width)
	if reason != "" {
		for _, row := range fold(term.Clip(term.Visible(reason), longestCallLine), width-2) {
			legend = append(legend, "  "+term.Dim.Paint(row))
		}
	}
	if r.tty.Mode == term.Dumb || len(term.WrapAll(legend, width)) > height-6 { // no option may be cut off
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
		case key.Cancels():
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

// typeAhead handles a key that was not meant for the open question.
func (r *repl) typeAhead(key term.Key) {
	switch {
	case r.draft.Handle(key), r.cancelWork == nil:
	case key.Name == "enter":
		r.submit()
	case key.Name == "shift+tab":
		r.cycleMode()
	}
}

func (o option) String() string {
	if len(o.saves) == 0 {
		return o.label
	}
	return o.label + ": " + term.Visible(strings.Join(o.saves, ", "))
}

// legendOf gives each option a line, and its rules lines of their own if they do not fit there.
func legendOf(options []option, width int) (legend []string, keys string) {
	for _, o := range options {
		keys += "/" + o.key
		margin := "  " + term.Bold.Paint(o.key) + "  "
		if line := margin + o.String(); len(o.saves) == 0 || term.Width(line) <= width {
			legend = append(legend, line)
			continue
		}
		legend = append(legend, margin+o.label+":")
		for _, rule := range o.saves {
			legend = append(legend, "       "+term.Visible(rule))
		}
	}
	return legend, keys[1:]
}

// questionView adds the keys to the question once they count.
func (r *repl) questionView(question, keys string, legend []string, ready bool) term.Block {
	width, _ := r.room()
	line := term.Yellow.Paint("? ") + term.Bold.Paint(question) + " "
	if ready {
		line += "[" + keys + "] "
	}
	block := term.Block{Rows: term.Wrap(line, width), Plain: line}
	block.Row = len(block.Rows) - 1
	block.Col = term.Width(block.Rows[block.Row])
	block.Rows = append(block.Rows, term.WrapAll(legend, width)...)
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
