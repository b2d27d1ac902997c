package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"crucible/llm"
	"crucible/llm/route"
)

// Shares of the window, in percent.
const (
	warnAt    = 80
	compactAt = 90
	keepUpTo  = 65 // what stays word for word, with the system message and the tools
)

const (
	summaryRules = "You summarise a coding session, so that an agent can go on with it from your summary alone. Keep: what the user " +
		"asked for and ruled out; decisions and their reasons; files read or changed, and what matters in them; commands and their " +
		"results; open errors; what is left to do. Give names, paths and numbers exactly. Write at most %d words, and only the summary."
	summaryHeading = "The conversation was compacted. This is a summary of it so far; do not redo what it reports as done.\n\n"
)

var errNothingToCompact = errors.New("there is nothing to compact yet")

// makeRoom runs before each model call. It warns of a filling window, and compacts a full one.
func (w *worker) makeRoom(ctx context.Context) error {
	if w.fullness() < warnAt {
		return nil
	}
	w.AwaitCatalogue(ctx) // the real window may be larger than the default
	percent := w.fullness()
	if percent < compactAt || w.cannotShrink {
		if percent >= warnAt && w.history.firstWarning() && w.isMain() {
			w.noticef("the context is %d%% full; at %d%% it will be compacted", percent, compactAt)
		}
		return nil
	}
	err := w.compact(ctx, false)
	estimate := (w.fixed + size(w.history.all()...)) / charsPerToken
	switch {
	case ctx.Err() != nil:
		return Stopped(ctx)
	case err != nil && err != errNothingToCompact && percent < 100:
		w.cannotShrink = true
		w.noticef("the history stays as it was: %v", err)
	case err != nil && err != errNothingToCompact:
		return asContextError(errors.New("the context is full"), err)
	case estimate*100 >= w.window(w.model)*compactAt:
		return fail(CodeContext, "about %d tokens are left after compacting, too many for the window of %d; "+
			"send less at once, choose a larger model, or correct contextWindow", estimate, w.window(w.model))
	}
	return nil
}

func (w *worker) fullness() int {
	used, _ := w.history.used(w.fixed)
	return int(int64(used) * 100 / int64(w.window(w.model)))
}

func asContextError(full, cause error) error {
	if code := Code(cause); code == CodeBudget || code == CodeStorage {
		return cause
	}
	return fail(CodeContext, "%w, and compacting did not help: %w; send less at once, start a new session, or choose a larger model", full, cause)
}

// Compact summarises the conversation now.
func (a *Agent) Compact(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := a.mainWorker(&turn{stop: stop}, false)
	w.model = cmp.Or(a.Status().Model, defaultModel)
	return w.compact(ctx, true)
}

// compact replaces the older history with a summary. Any failure leaves the history as it was.
// With insist it frees something even though the history seems to fit.
func (w *worker) compact(ctx context.Context, insist bool) error {
	messages := w.history.all()
	window := w.window(w.model)
	room := window/100*keepUpTo*charsPerToken - w.fixed
	summarised, kept := divide(messages, room, insist)
	if len(summarised) == 0 && size(kept...) == size(messages...) {
		return errNothingToCompact
	}
	before, _ := w.history.used(w.fixed)
	if w.isMain() {
		w.report(w.session.BackUpState())
	}
	w.observe(preCompact)
	if len(summarised) > 0 {
		w.progress("compacting the conversation", false)
		summary, err := w.summarise(ctx, summarised, min(window/16, 1500))
		if err != nil {
			return err
		}
		if running := w.tasks.Running(); running != nil {
			summary += "\n\nBackground tasks still running:\n" + shorten(strings.Join(running, "\n"), 4000)
		}
		kept = append([]llm.Message{nudge(summaryHeading + summary)}, kept...)
	}
	// Signed reasoning is tied to the messages before it, which have just changed.
	kept = withoutReasoning(kept)
	if w.isMain() {
		if err := w.stored(w.session.AddCompaction(kept)); err != nil {
			return err
		}
	}
	w.history.replace(kept)
	w.repeats.reads = nil
	if after, _ := w.history.used(w.fixed); w.isMain() {
		w.noticef("compacted the conversation from about %d tokens to %d", before, after)
	}
	return nil
}

// summarise sends the messages as plain text, which every route takes without a tool list.
func (w *worker) summarise(ctx context.Context, messages []llm.Message, words int) (string, error) {
	text, model := flatten(messages), w.model
	if w.isAuto() {
		if cheap, err := w.Router().Pick(ctx, route.Fast, len(text)/charsPerToken); err == nil && w.checkPriced(ctx, cheap) == nil {
			model = cheap
		}
	}
	limit := min(len(text), w.window(model)/100*keepUpTo*charsPerToken)
	for attempt := 1; ; attempt++ {
		reply, err := w.chat(ctx, limit/charsPerToken, false, llm.Request{
			Model: model, System: fmt.Sprintf(summaryRules, words),
			Messages: []llm.Message{{Role: llm.User, Content: shorten(text, limit) + "\n\nWrite the summary now."}},
		})
		summary := strings.TrimSpace(reply.Message.Text())
		switch {
		case err != nil && Code(err) == CodeContext && attempt < 3:
			limit /= 3
		case err != nil:
			return "", fmt.Errorf("the summary failed: %w", err)
		case summary == "":
			return "", errors.New("the summary came back empty")
		default:
			return summary, nil
		}
	}
}

func flatten(messages []llm.Message) string {
	var text strings.Builder
	for _, message := range messages {
		if message.Role == llm.ToolResult {
			message.Content = shorten(message.Content, 3000)
		}
		if content := message.Text(); content != "" {
			fmt.Fprintf(&text, "%s: %s\n\n", message.Role, content)
		}
		for _, call := range message.Calls {
			fmt.Fprintf(&text, "assistant called %s %s\n\n", call.Name, shorten(string(call.Arguments), 1000))
		}
	}
	return text.String()
}
