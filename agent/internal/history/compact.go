package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"crucible/agent/internal/event"
	"crucible/agent/internal/models"
	"crucible/agent/internal/shorten"
	"crucible/llm"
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

// A Window keeps one agent's history inside its model's window, during one turn.
type Window struct {
	History *History
	Model   *models.Caller
	Owner   Owner
	Out     *event.Sink

	cannotShrink bool // a compaction failed in this turn
}

// An Owner is the agent whose history it is.
type Owner interface {
	BeforeCompaction(summarising bool)
	RunningTasks() []string
	// Compacted records the new history. If that fails, the old one stays.
	Compacted(kept []llm.Message) error
}

// MakeRoom runs before each model call, and compacts a window that is nearly full. After a failed
// summary the turn goes on for as long as the history still fits.
func (w *Window) MakeRoom(ctx context.Context) error {
	percent := w.fullness(ctx)
	if percent < compactAt || w.cannotShrink {
		w.warnAt(percent)
		return nil
	}
	err := w.Compact(ctx, false)
	switch {
	case err == nil || err == errNothingToCompact || ctx.Err() != nil:
		return event.Stopped(ctx)
	case percent >= 100 || errors.Is(err, errTooFull):
		return AsContextError(errors.New("the context is full"), err)
	}
	w.cannotShrink = true
	w.Out.Noticef("the history stays as it was: %v", err)
	return nil
}

// fullness is the percentage of the window that the next prompt takes.
func (w *Window) fullness(ctx context.Context) int {
	used, _ := w.History.Used(w.Model.Fixed)
	percent := func() int { return int(int64(used) * 100 / int64(w.Model.Window())) }
	if percent() >= warnAt {
		w.Model.Models.AwaitWindows(ctx) // the real window may be larger than the default
	}
	return percent()
}

// WarnIfFilling tells the user, once, that a compaction is near.
func (w *Window) WarnIfFilling(ctx context.Context) { w.warnAt(w.fullness(ctx)) }

func (w *Window) warnAt(percent int) {
	if percent >= warnAt && w.Model.Main && w.History.firstWarning() {
		w.Out.Noticef("the context is %d%% full; from %d%% on it is compacted", percent, compactAt)
	}
}

// AsContextError explains a full window, unless the cause is one that less context would not mend.
func AsContextError(full, cause error) error {
	if code := event.Code(cause); code != event.CodeContext && code != event.CodeProvider {
		return cause
	}
	return event.Fail(event.CodeContext, "%v; %w. Send less at once, start a new session, choose a larger model, or correct contextWindow", full, cause)
}

// Compact replaces the older history with a summary. Any failure leaves the history as it was.
// overflowed says that the endpoint has just refused it as too long.
func (w *Window) Compact(ctx context.Context, overflowed bool) error {
	summarised, kept, err := w.planCompaction(overflowed)
	if err != nil {
		return err
	}
	w.Owner.BeforeCompaction(len(summarised) > 0)
	if len(summarised) > 0 {
		summary, err := w.summarise(ctx, summarised)
		if err != nil {
			return err
		}
		if running := w.Owner.RunningTasks(); running != nil {
			summary += "\n\nBackground tasks still running:\n" + shorten.To(strings.Join(running, "\n"), 4000)
		}
		kept = slices.Concat([]llm.Message{Note(summaryHeading + summary)}, kept)
		if err := w.checkFit(kept); err != nil {
			return err
		}
	}
	// Signed reasoning is tied to the messages before it, which have just changed.
	kept = withoutReasoning(kept)
	if err := w.Owner.Compacted(kept); err != nil {
		return err
	}
	if w.Model.Main {
		before, _ := w.History.Used(w.Model.Fixed)
		w.Out.Noticef("compacted the conversation from about %d tokens to %d", before, estimate(w.Model.Fixed, kept))
	}
	w.History.replace(kept)
	return nil
}

// planCompaction divides the history. It fails at once if no summary could make that worthwhile.
func (w *Window) planCompaction(overflowed bool) (summarised, kept []llm.Message, err error) {
	messages := w.History.All()
	total := Size(messages...)
	space := int(float64(w.usableWindow()-w.Model.Fixed/models.CharsPerToken) * w.History.density(w.Model.Fixed))
	if overflowed {
		space = min(space, max(total, smallHistory))
	}
	freesNothing := func() bool { return len(summarised) == 0 && Size(kept...) == total }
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
func (w *Window) usableWindow() int { return int(int64(w.Model.Window()) * compactAt / 100) }

func (w *Window) checkFit(messages []llm.Message) error {
	if tokens := estimate(w.Model.Fixed, messages); tokens >= w.usableWindow() {
		return fmt.Errorf("%w: about %d tokens, in a window of %d", errTooFull, tokens, w.Model.Window())
	}
	return nil
}

// summarise sends the messages as plain text, which every route takes without a tool list.
func (w *Window) summarise(ctx context.Context, messages []llm.Message) (string, error) {
	text, words := flatten(messages), min(w.Model.Window()/16, 1500)
	model := w.Model.ForSummary(ctx, len(text)/models.CharsPerToken)
	limit, density := len(text), w.History.density(w.Model.Fixed)
	for attempt := 1; ; attempt++ {
		limit = min(limit, int(float64(w.Model.Models.Window(model))*density*warnAt/100))
		reply, err := w.Model.Chat(ctx, int(float64(limit+len(summaryRules))/density), false, llm.Request{
			Model: model, System: fmt.Sprintf(summaryRules, words),
			Messages: []llm.Message{{Role: llm.User, Content: shorten.To(text, limit) + "\n\nWrite the summary now."}},
		})
		summary := strings.TrimSpace(reply.Message.Text())
		switch {
		case err != nil && event.Code(err) == event.CodeContext && attempt < 3:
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
			message.Content = shorten.To(message.Content, 3000)
		}
		if content := message.Text(); content != "" {
			fmt.Fprintf(&text, "%s: %s\n\n", message.Role, content)
		}
		for _, call := range message.Calls {
			fmt.Fprintf(&text, "assistant called %s %s\n\n", call.Name, shorten.To(string(call.Arguments), 1000))
		}
	}
	return text.String()
}
