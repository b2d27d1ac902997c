package repl

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"crucible/agent/internal/text"
	"crucible/agent/term"
)

// silence is how long the keyboard must rest, with a question on the screen, before an answer can start.
const silence = 500 * time.Millisecond

// An option is one answer to a question.
type option struct {
	key   string
	label text.Phrase
	saves []string // the rules or the folder that it would save
}

// A question is answered by a line that ends with Enter.
type question struct {
	text, note string
	options    []option
	noGrants   bool                  // n lets something through, and y is the safe answer
	stands     func(key string) bool // if set, takes an answer's second step; false returns to the question

	line       term.Editor
	ready      bool // keys go to line, and no longer to the draft
	ownsDraft  bool // the draft was empty when the question came, so it holds the start of line
	legendSaid bool
}

// An answer is an option's key, or else some other text, or else neither if the user cancelled.
type answer struct {
	key, words string
	cancel     string // the key that cancelled; empty if the question's context ended
}

// option returns the option that a line stands for, or else the zero value.
func (q *question) option(line string) option {
	word := strings.ToLower(strings.TrimSpace(line))
	key := cmp.Or(map[string]string{"yes": "y", "sim": "y", "no": "n", "não": "n", "nao": "n", "na\u0303o": "n"}[word], word)
	if i := slices.IndexFunc(q.options, func(o option) bool { return o.key == key }); i >= 0 {
		return q.options[i]
	}
	return option{}
}

// ask waits for an answer. The same question may be asked again, and then takes keys at once.
func (r *repl) ask(ctx context.Context, q *question) answer {
	view := func() term.Block { return r.questionView(q) }
	if !q.ready {
		r.ring()
		q.ownsDraft = r.draft.Text() == ""
		r.draw(view) // the silence counts from here, however long the terminal takes
	}
	for {
		key, ok := r.questionKey(ctx, q, view)
		switch {
		case !ok:
			return answer{}
		case key.Cancels():
			return answer{cancel: key.Name}
		case !q.line.Handle(key) && key.Name == "enter":
			if a := r.takeLine(q); a != (answer{}) && (q.stands == nil || q.stands(a.key)) {
				return a
			}
		}
	}
}

// questionKey returns the next key that is meant for the question. Until the keyboard has rested,
// keys were typed for the prompt, and go there.
func (r *repl) questionKey(ctx context.Context, q *question, view func() term.Block) (term.Key, bool) {
	for !q.ready {
		rested, cancel := context.WithTimeout(ctx, silence)
		key, ok := r.nextKey(view, rested.Done())
		cancel()
		switch {
		case !ok && ctx.Err() == nil && r.ctx.Err() == nil:
			q.ready = true
		case !ok, key.Cancels():
			return key, ok
		case key.Name == "enter" && q.option(r.draft.Text()).key != "":
			r.draft.SetText("")
			r.detail("That came too early to be an answer. Type it again.")
		case !r.draft.Handle(key) && key.Name == "enter" && r.cancelWork != nil:
			r.submit()
		}
		r.draftOpen = key.Name != "enter" && (ok || r.draftOpen)
	}
	return r.nextKey(view, ctx.Done())
}

// takeLine reads the line that Enter has ended. The zero answer leaves the question open.
func (r *repl) takeLine(q *question) answer {
	typed := q.line.Text()
	line, key := strings.TrimSpace(typed), q.option(typed).key
	// After a pause in the middle of a sentence, its last letters could spell an answer.
	endsDraft := r.draftOpen && r.draft.Text() != ""
	q.line.SetText("")
	r.draftOpen = false
	command, args, builtin := findCommand(line)
	switch {
	case line == "":
	case key != "" && (key != "n" || q.noGrants) && endsDraft:
		r.detail("That may have been the end of your draft. Type it again to answer.")
	case key != "":
		return answer{key: key}
	case builtin && command.runsAtOnce(args):
		r.echo(line)
		command.run(r, args)
	case endsDraft && q.ownsDraft:
		line = strings.TrimSpace(r.draft.Text() + typed)
		r.draft.SetText("")
		fallthrough
	default:
		return answer{words: line}
	}
	return answer{}
}

func (r *repl) describe(o option) string {
	var rules []string
	for _, rule := range o.saves {
		rules = append(rules, unbroken(term.Visible(rule)))
	}
	return strings.TrimSuffix(r.t(o.label)+": "+strings.Join(rules, ", "), ": ")
}

// questionView adds the keys to the question once they count. If the window could cut an option
// off, the options go into the scrollback.
func (r *repl) questionView(q *question) term.Block {
	width, height := r.room()
	var keys, legend, above []string
	for _, o := range q.options {
		keys, legend = append(keys, o.key), append(legend, fold("  "+term.Bold.Paint(o.key)+"  "+r.describe(o), width, "     ")...)
	}
	for _, row := range fold(term.Visible(q.note), width-2, "") {
		legend = append(legend, "  "+term.Dim.Paint(row))
	}
	if q.legendSaid {
		legend = nil
	} else if r.tty.Mode == term.Dumb || len(term.WrapAll(legend, width)) > height-6 {
		r.say(legend...)
		q.legendSaid, legend = true, nil
	}
	asked, offer := term.Yellow.Paint("? ")+term.Bold.Paint(q.text), "["+strings.Join(keys, "/")+"] "
	prompt := asked + " "
	if term.Width(prompt+offer) > width*2/3 {
		above, prompt = term.WrapAll(fold(asked, width, "  "), width), ""
	}
	if q.ready {
		prompt += offer
	}
	block := q.line.View(prompt, width, 3)
	block.Rows, block.Row = slices.Concat(above, block.Rows, term.WrapAll(legend, width)), block.Row+len(above)
	if r.draft.Text() != "" {
		block.Rows = append(block.Rows, r.draft.View(promptMark, width, 1).Rows...)
	}
	block.Rows = append(append(block.Rows, ""), r.footerRows(r.agent.Status(), true, width)...)
	return block
}

// confirm asks a question whose answer is yes or no. Any other text is a no.
func (r *repl) confirm(asked string, yes, no text.Phrase) answer {
	options := []option{{key: "y", label: yes}, {key: "n", label: no}}
	return r.ask(r.ctx, &question{text: asked, note: r.t("Enter ends the answer."), options: options})
}

// fromTerminal has the terminal's goroutine work out an answer, and waits for it or for ctx.
func fromTerminal[T any](ctx context.Context, r *repl, ask func() T) (answer T) {
	answers := make(chan T, 1)
	r.post(func() {
		if ctx.Err() == nil {
			answers <- ask()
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

// noAnswer is what the model is told.
const noAnswer = "the user gave no answer"

// askUser takes an answer in words.
func (r *repl) askUser(ctx context.Context, question string) (string, error) {
	answer := fromTerminal(ctx, r, func() (line string) {
		r.ring()
		r.hang(term.Yellow.Paint("? "), "", r.reply.inline(term.Clean(question)))
		r.letDraftRest(ctx)
		for ok := true; ok && line == ""; {
			if line, ok = r.readLine(ctx, r.t("answer> "), "", new(term.Editor)); !ok {
				r.cancel()
			}
		}
		return line
	})
	if answer == "" {
		return "", errors.New(noAnswer)
	}
	return answer, nil
}
