package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"crucible/agent/internal/event"
	"crucible/agent/internal/models"
	"crucible/agent/internal/shorten"
	"crucible/llm"
	"crucible/store"
)

// Shares of the window, in percent.
const warnAt, compactAt = 80, 90

// smallHistory is a size in bytes that cannot be what fills a window, whatever the endpoint says.
const smallHistory = 4000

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

	isLocal      bool // the model runs on a local server
	fixedTokens  int  // the most that its counts have shown the system message and the tools to take
	waited       bool // for the catalogue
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
	w.isLocal = w.Model.Local(ctx).Server != ""
	percent := w.fullness(ctx)
	if percent < compactAt || w.cannotShrink {
		w.WarnIfFilling(ctx)
		return nil
	}
	err := w.Compact(ctx, false)
	switch {
	case err == nil || err == errNothingToCompact || ctx.Err() != nil:
		return event.Stopped(ctx)
	case percent >= 100 || errors.Is(err, errTooFull):
		return w.TooFull(ctx, errors.New("the context is full"), err)
	}
	w.cannotShrink = true
	w.Out.Noticef("the history stays as it was: %v", err)
	return nil
}

// used returns the tokens of the next prompt, and how many of them the system message and the tools take.
// A local server's window is small, and may be passed without an error, so there whatever it has not
// counted is reckoned high.
func (w *Window) used() (tokens, fixed int) {
	if !w.isLocal {
		tokens, _ = w.History.Used(w.Model.Fixed)
		return tokens, w.Model.Fixed / models.CharsPerToken
	}
	s := w.History.state()
	w.fixedTokens = max(w.fixedTokens, w.Model.Fixed/3, s.measured-mostTokens(s.messages[:s.counted]))
	return cmp.Or(s.measured, w.fixedTokens) + mostTokens(s.messages[s.counted:]), w.fixedTokens
}

func mostTokens(messages []llm.Message) (tokens int) {
	for _, message := range messages {
		text := message.Content
		for _, call := range message.Calls {
			text += string(call.Arguments)
		}
		_, most := llm.Tokens(text)
		tokens += most + (Size(message)-len(text))/models.CharsPerToken
	}
	return tokens
}

// density is how many bytes of the history make a token. Code, numbers and most scripts other than
// Latin have fewer than prose. No tokenizer has fewer than one, so only a local server is believed in that.
func (w *Window) density() float64 {
	used, fixed := w.used()
	bytes, tokens := Size(w.History.All()...), used-fixed
	if tokens <= 0 || bytes < tokens && !w.isLocal {
		return models.CharsPerToken
	}
	return min(max(float64(bytes)/float64(tokens), 1), models.CharsPerToken)
}

// fullness is the percentage of the window that the next prompt takes.
func (w *Window) fullness(ctx context.Context) int64 {
	used, _ := w.used()
	percent := func() int64 { return int64(used) * 100 / int64(w.Model.Window()) }
	if percent() >= warnAt && !w.waited {
		w.Model.Models.AwaitCatalogue(ctx) // the real window may be larger than the default
		w.waited = true
	}
	return percent()
}

// WarnIfFilling tells the user that a compaction is near, once between compactions.
func (w *Window) WarnIfFilling(ctx context.Context) {
	if percent := w.fullness(ctx); percent >= warnAt && w.Model.Main && !w.History.warned.Swap(true) {
		w.Out.Noticef("the context is %d%% full; from %d%% on it is compacted", percent, compactAt)
	}
}

// TooFull explains a full window, unless the cause is one that less context would not mend.
func (w *Window) TooFull(ctx context.Context, full, cause error) error {
	if code := event.Code(cause); code != event.CodeContext && code != event.CodeProvider {
		return cause
	}
	return event.Fail(event.CodeContext, "%v; %w. Send less at once, start a new session, choose a larger model, "+
		"or correct contextWindow; or %s", full, cause, w.Model.Local(ctx).Advice())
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
		if running := w.Owner.RunningTasks(); running != nil {
			summary += "\n\nBackground tasks still running:\n" + shorten.To(strings.Join(running, "\n"), 4000)
		}
		kept = slices.Concat([]llm.Message{Note(summaryHeading + summary + skillsIn(summarised))}, kept)
		if err = cmp.Or(err, w.checkFit(kept)); err != nil {
			return err
		}
	}
	for i := range kept {
		kept[i] = kept[i].Saved() // signed reasoning is tied to the messages before it, which have just changed
	}
	if err := w.Owner.Compacted(kept); err != nil {
		return err
	}
	before, _ := w.History.Used(w.Model.Fixed)
	w.History.Restore(store.Conversation{Messages: kept})
	if after, _ := w.History.Used(w.Model.Fixed); w.Model.Main {
		w.Out.Noticef("compacted the conversation from about %d tokens to %d", before, after)
	}
	return nil
}

// planCompaction divides the history. It fails at once if no summary could make that worthwhile.
func (w *Window) planCompaction(overflowed bool) (summarised, kept []llm.Message, err error) {
	messages := w.History.All()
	total := Size(messages...)
	_, fixed := w.used()
	space := int(float64(w.usableWindow()-fixed) * w.density())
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
	if tokens := (w.Model.Fixed + Size(messages...)) / models.CharsPerToken; tokens >= w.usableWindow() {
		return fmt.Errorf("%w: about %d tokens, in a window of %d", errTooFull, tokens, w.Model.Window())
	}
	return nil
}

const (
	summaryRules = "You summarise a coding session, so that an agent can go on with it from your summary alone. Keep: what the user " +
		"asked for and ruled out; decisions and their reasons; files read or changed, and what matters in them; commands and their " +
		"results; open errors; what is left to do. Give names, paths and numbers exactly. Write at most %d words, and only the summary."
	summaryHeading = "The conversation was compacted. This is a summary of it so far; do not redo what it reports as done.\n\n"
	lostSkills     = "\n\nThe text of these skills is gone from the conversation. Call load_skill again before you rely on one: "
)

// summarise sends the messages as plain text, which every route takes without a tool list.
func (w *Window) summarise(ctx context.Context, messages []llm.Message) (string, error) {
	text, words := flatten(messages), min(w.Model.Window()/16, 1500)
	model := w.Model.ForSummary(ctx, len(text)/models.CharsPerToken)
	limit, density := len(text), w.density()
	for attempt := 1; ; attempt++ {
		limit = min(limit, int(float64(w.Model.Models.Window(model))*density*warnAt/100))
		reply, err := w.Model.Chat(ctx, int(float64(limit+len(summaryRules))/density), false, llm.Request{
			Model: model, System: fmt.Sprintf(summaryRules, words),
			Messages: []llm.Message{{Role: llm.User, Content: shorten.To(text, limit) + "\n\nWrite the summary now."}},
		})
		switch summary := strings.TrimSpace(reply.Message.Text()); {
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

// skillsIn returns the end of a summary that names the skills loaded in messages, or "".
func skillsIn(messages []llm.Message) string {
	var names []string
	for _, message := range messages {
		if _, earlier, found := strings.Cut(message.Content, lostSkills); found && isNote(message) {
			names = append(names, strings.Split(earlier, ", ")...)
		}
		if rest, invoked := strings.CutPrefix(message.Content, "Follow this skill now.\nSkill "); invoked {
			name, _, _ := strings.Cut(rest, ",")
			names = append(names, name)
		}
		for _, call := range message.Calls {
			var skill struct{ Name string }
			if call.Name == "load_skill" && json.Unmarshal(call.Arguments, &skill) == nil && len(skill.Name) <= 100 {
				names = append(names, skill.Name)
			}
		}
	}
	if names == nil {
		return ""
	}
	slices.Sort(names)
	return lostSkills + strings.Join(slices.Compact(names), ", ")
}
