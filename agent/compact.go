package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"crucible/llm"
	"crucible/llm/route"
)

// Shares of the window, in percent.
const (
	warnAt    = 80
	compactAt = 90
)

// smallHistory is a size in bytes that cannot be what fills a window, whatever the endpoint says.
const smallHistory = 4000

const (
	summaryRules = "You summarise a coding session, so that an agent can go on with it from your summary alone. Keep: what the user " +
		"asked for and ruled out; decisions and their reasons; files read or changed, and what matters in them; commands and their " +
		"results; open errors; what is left to do. Give names, paths and numbers exactly. Write at most %d words, and only the summary."
	summaryHeading = "The conversation was compacted. This is a summary of it so far; do not redo what it reports as done.\n\n"
)

var (
	errNothingToCompact = errors.New("there is nothing to compact yet")
	errTooFull          = errors.New("too much is left after compacting")
)

// makeRoom runs before each model call, and compacts a window that is nearly full. After a failed
// summary the turn goes on for as long as the history still fits.
func (w *worker) makeRoom(ctx context.Context) error {
	percent := w.fullness(ctx)
	if percent < compactAt || w.cannotShrink {
		w.warnIfFilling(percent)
		return nil
	}
	err := w.compact(ctx, false)
	switch {
	case err == nil || err == errNothingToCompact || ctx.Err() != nil:
		return Stopped(ctx)
	case percent >= 100 || errors.Is(err, errTooFull):
		return asContextError(errors.New("the context is full"), err)
	}
	w.cannotShrink = true
	w.noticef("the history stays as it was: %v", err)
	return nil
}

// fullness is the percentage of the window that the next prompt takes.
func (w *worker) fullness(ctx context.Context) int {
	used, _ := w.history.used(w.fixed)
	percent := func() int { return int(int64(used) * 100 / int64(w.window(w.model))) }
	if percent() >= warnAt && w.settings().ContextWindow == 0 {
		w.AwaitCatalogue(ctx) // the real window may be larger than the default
	}
	return percent()
}

func (w *worker) warnIfFilling(percent int) {
	if percent >= warnAt && w.isMain() && w.history.firstWarning() {
		w.noticef("the context is %d%% full; from %d%% on it is compacted", percent, compactAt)
	}
}

// asContextError explains a full window, unless the cause is one that less context would not mend.
func asContextError(full, cause error) error {
	if code := Code(cause); code != CodeContext && code != CodeProvider {
		return cause
	}
	return fail(CodeContext, "%v; %w. Send less at once, start a new session, choose a larger model, or correct contextWindow", full, cause)
}

// Compact summarises the conversation now.
func (a *Agent) Compact(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := a.mainWorker(&turn{stop: stop}, false)
	w.model = cmp.Or(a.Status().Model, defaultModel)
	return w.compact(ctx, false)
}

// compact replaces the older history with a summary. Any failure leaves the history as it was.
// overflowed says that the endpoint has just refused it as too long.
func (w *worker) compact(ctx context.Context, overflowed bool) error {
	summarised, kept, err := w.planCompaction(overflowed)
	if err != nil {
		return err
	}
	if w.isMain() {
		w.report(w.session.BackUpState())
	}
	w.observe(preCompact)
	if len(summarised) > 0 {
		w.progress("compacting the conversation", false)
		summary, err := w.summarise(ctx, summarised)
		if err != nil {
			return err
		}
		if running := w.tasks.Running(); running != nil {
			summary += "\n\nBackground tasks still running:\n" + shorten(strings.Join(running, "\n"), 4000)
		}
		kept = slices.Concat([]llm.Message{nudge(summaryHeading + summary)}, kept)
		if err := w.checkFit(kept); err != nil {
			return err
		}
	}
	// Signed reasoning is tied to the messages before it, which have just changed.
	kept = withoutReasoning(kept)
	if w.isMain() {
		if err := w.stored(w.session.AddCompaction(kept)); err != nil {
			return err
		}
		before, _ := w.history.used(w.fixed)
		w.noticef("compacted the conversation from about %d tokens to %d", before, estimate(w.fixed, kept))
	}
	w.history.replace(kept)
	w.repeats.reads = nil
	return nil
}

// planCompaction divides the history. It fails at once if no summary could make that worthwhile.
func (w *worker) planCompaction(overflowed bool) (summarised, kept []llm.Message, err error) {
	messages := w.history.all()
	total := size(messages...)
	space := int(float64(w.usableWindow()-w.fixed/charsPerToken) * w.history.density(w.fixed))
	if overflowed {
		space = min(space, max(total, smallHistory))
	}
	freesNothing := func() bool { return len(summarised) == 0 && size(kept...) == total }
	summarised, kept = divide(messages, space)
	if freesNothing() && (overflowed || total > smallHistory) {
		// It seems to fit, and yet the endpoint or the user finds it too much.
		summarised, kept = divide(messages, total)
	}
	if err = w.checkFit(kept); err == nil && freesNothing() {
		err = errNothingToCompact
	}
	return summarised, kept, err
}

// usableWindow is the number of tokens at which a compaction is due.
func (w *worker) usableWindow() int { return int(int64(w.window(w.model)) * compactAt / 100) }

func (w *worker) checkFit(messages []llm.Message) error {
	if tokens := estimate(w.fixed, messages); tokens >= w.usableWindow() {
		return fmt.Errorf("%w: about %d tokens, in a window of %d", errTooFull, tokens, w.window(w.model))
	}
	return nil
}

// summarise sends the messages as plain text, which every route takes without a tool list.
func (w *worker) summarise(ctx context.Context, messages []llm.Message) (string, error) {
	text, model, words := flatten(messages), w.model, min(w.window(w.model)/16, 1500)
	if w.isAuto() {
		if cheap, err := w.Router().Pick(ctx, route.Fast, len(text)/charsPerToken); err == nil && w.checkPriced(ctx, cheap) == nil {
			model = cheap
		}
	}
	limit, density := len(text), w.history.density(w.fixed)
	for attempt := 1; ; attempt++ {
		limit = min(limit, int(float64(w.window(model))*density*warnAt/100))
		reply, err := w.chat(ctx, int(float64(limit+len(summaryRules))/density), false, llm.Request{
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
