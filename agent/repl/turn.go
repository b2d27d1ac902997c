package repl

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
)

// longTurn is the time after which the end of a turn rings the bell.
const longTurn = 10 * time.Second

// busy runs work beside the keyboard, and reports whether it was left to finish.
// Esc and Ctrl+C end its context. work must not touch the repl's state.
func (r *repl) busy(action text.Phrase, work func(context.Context)) bool {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	r.cancelWork, r.cancelled, r.action = cancel, false, r.t(action)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() { // carry a panic to the goroutine that can restore the terminal
			if cause := recover(); cause != nil {
				report := fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
				r.post(func() { panic(report) })
			}
		}()
		work(ctx)
	}()
	for key, ok := r.nextKey(r.promptView, done); ok; key, ok = r.nextKey(r.promptView, done) {
		r.promptKey(key)
	}
	<-done
	r.runPosted()
	r.cancelWork = nil
	r.watch("")
	return ctx.Err() == nil
}

// attempt is busy for work that may fail. It tells the user of a failure or a cancel.
func (r *repl) attempt(action text.Phrase, work func(context.Context) error) bool {
	var err error
	finished := r.busy(action, func(ctx context.Context) { err = work(ctx) })
	if !finished {
		r.remark("Cancelled.")
	}
	return finished && !r.failed(err)
}

func (r *repl) cancel() {
	r.cancelWork()
	r.cancelled = true
	r.flow.stopChaining()
}

// send runs a turn for text that the user wrote.
func (r *repl) send(text string) {
	r.turn(agent.Prompt{Text: text, Mentions: r.mentions(text)})
}

func (r *repl) turn(prompt agent.Prompt) (err error) {
	var outcome agent.Outcome
	started := time.Now()
	r.gap()
	r.began = false
	finished := r.busy(thinking, func(ctx context.Context) { outcome, err = r.agent.Turn(ctx, prompt) })
	r.endReply()
	if time.Since(started) > longTurn {
		r.ring()
	}
	r.countTokens()
	if outcome.Done != "" {
		r.gap()
		r.label("Done:", r.language.Message(outcome.Done))
	}
	switch {
	case err == nil:
	case !finished || agent.Code(err) == agent.CodeInterrupted:
		r.remark("Cancelled.")
		err = context.Canceled
	case errors.Is(err, agent.ErrNoModel):
		r.fail(err)
		if r.letDraftRest(r.ctx); r.chooseModel("") {
			return r.turn(prompt)
		}
	default:
		if r.fail(err); agent.Code(err) == agent.CodeAuth {
			r.remark("/login sets another key.")
		}
	}
	if r.flow != nil {
		r.flow.awaitsAnswer = err != nil || endsOnQuestion(outcome.Text)
	}
	if late := strings.Join(outcome.Unsent, "\n"); late != "" && err == nil {
		r.queue = append(r.queue, late)
	} else if late != "" {
		r.remark("The model never got your last line; it is back in the prompt.")
		r.draft.SetText(strings.TrimSpace(late + "\n" + r.draft.Text()))
	}
	return err
}

// label prints one line of the model's behind a label.
func (r *repl) label(label text.Phrase, words string) {
	r.hang("", 0, term.Bold.Paint(r.t(label))+" "+r.reply.inline(oneLine(words)))
}

// endsOnQuestion reports whether a reply's last line is a question, or the last
// one before its closing labels.
func endsOnQuestion(reply string) bool {
	asks := func(text string) bool {
		text = strings.TrimRight(text, " \t\r\n*_`)\"'-")
		return strings.HasSuffix(text, "?") || strings.HasSuffix(text, "？")
	}
	for _, label := range []string{"**Done", "**Feito", "**Next", "**Próximo"} {
		if i := strings.LastIndex(reply, label); i >= 0 && asks(reply[:i]) {
			return true
		}
	}
	return asks(reply)
}
