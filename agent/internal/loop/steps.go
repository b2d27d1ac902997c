package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"crucible/agent/internal/event"
	"crucible/agent/internal/history"
	"crucible/llm"
)

// maxCuts is how often a model is told to go on after its reply was cut.
const maxCuts = 2

const (
	noMoreCalls = "You can make no more tool calls. Give your best conclusion now. " +
		"Keep what you verified apart from what you only suppose, and say what is left to do."
	goOnInParts = "Your reply was cut at the output limit, and no unfinished call was run. " +
		"Go on from where it stopped, in smaller parts; write a long file in pieces, with append."
	callAsText = "You wrote a tool call as text, so it was not run. Make it as a real tool call, or answer in words."
)

// answer calls the model and runs its calls, until it answers or a limit is reached.
func (w *worker) answer(ctx context.Context) (Outcome, error) {
	var text string // with the earlier parts of an answer that was cut
	cuts, warnedOfTextCall := 0, false
	for {
		w.steps++
		last := w.steps > w.loop.Config.Get().MaxSteps || w.repeats.stuck()
		reply, err := w.step(ctx, last)
		text += reply.Message.Text()
		if err == nil {
			err = w.runCalls(ctx, reply.Message.Calls)
		}
		called := len(reply.Message.Calls) > 0
		switch {
		case err != nil:
			return Outcome{}, err
		case last:
			return Outcome{Text: text, StopReason: MaxSteps}, nil
		case reply.Cut && cuts == maxCuts:
			return Outcome{Text: text, StopReason: MaxTokens}, nil
		case reply.Cut:
			cuts++
			w.tell(goOnInParts)
		case called:
		case reply.Refused:
			return Outcome{Text: text, StopReason: EndTurn, Flaw: "the model refused, or its reply was filtered"}, nil
		case reply.Degenerate:
			return Outcome{Text: text, StopReason: EndTurn, Flaw: "the reply ends in one passage, repeated over and over"}, nil
		case !w.isWrittenCall(text):
			return Outcome{Text: text, StopReason: EndTurn}, nil
		case warnedOfTextCall:
			return Outcome{}, event.Fail(event.CodeProvider,
				"%s writes tool calls as text, which are never run; choose a model, or a server setting, that supports tool calling", w.model.Model)
		default:
			warnedOfTextCall = true
			w.tell(callAsText)
		}
		if called || !reply.Cut {
			text = ""
		}
	}
}

// step calls the model and records its message. Text that was shown before a failure is recorded too.
func (w *worker) step(ctx context.Context, last bool) (reply llm.Reply, err error) {
	if err = w.recordNotes(); w.isMain() {
		for _, line := range w.loop.takeTyped(true) {
			err = cmp.Or(err, w.record(llm.Message{Role: llm.User, Content: w.loop.Config.Mask(line)}))
		}
	}
	if err == nil && last {
		err = w.record(history.Note(noMoreCalls))
	}
	if err != nil {
		return reply, err
	}
	if reply, err = w.callInWindow(ctx, last); err != nil {
		if err = w.model.FallBack(ctx, err); err == nil {
			reply, err = w.callInWindow(ctx, last)
		}
	}
	if err != nil {
		reply.Message = llm.Message{Role: llm.Assistant, Content: reply.Message.Text(), Model: w.model.Model}
	}
	if reply.Message.Content != "" || len(reply.Message.Calls) > 0 {
		err = cmp.Or(err, w.record(reply.Message))
	}
	if text := reply.Message.Text(); text != "" {
		w.show(event.Event{Kind: event.TextDone, Text: text})
	}
	return reply, err
}

// callInWindow makes room and calls the model. After an overflow it compacts and tries once more.
func (w *worker) callInWindow(ctx context.Context, noCalls bool) (llm.Reply, error) {
	if err := w.window.MakeRoom(ctx); err != nil {
		return llm.Reply{}, err
	}
	for compacted := false; ; compacted = true {
		used, _ := w.history.Used(w.model.Fixed)
		reply, err := w.model.Chat(ctx, used, true, llm.Request{
			Model: w.model.Model, System: w.system, Messages: w.history.All(), Tools: w.offered, NoCalls: noCalls,
			OnText: func(text string) { w.show(event.Event{Kind: event.TextDelta, Text: text}) },
		})
		if reply.Usage.Input > 0 {
			w.history.Measure(reply.Usage.Input)
		}
		if remote, ok := errors.AsType[*llm.Error](err); !ok || remote.Kind != llm.Overflow {
			return reply, err
		} else if compacted {
			return reply, w.window.TooFull(ctx, errors.New("compacting was not enough"), err)
		} else if failure := w.window.Compact(ctx, true); failure != nil {
			return reply, cmp.Or(event.Stopped(ctx), w.window.TooFull(ctx, err, failure))
		}
	}
}

// maxLeadIn is how many bytes of prose may come before a call that is not in a model's own tags.
// After more, it is probably an example in an answer.
const maxLeadIn = 500

// callTags start a call in the chat templates of models.
const callTags = "<tool <function <invoke <| <｜ [TOOL_CALL"

// isWrittenCall reports whether a reply is a call in text, which is what a server without a
// tool-call parser hands on. Prose may lead up to the call, and one sentence may follow its tags.
func (w *worker) isWrittenCall(reply string) bool {
	for _, at := range regexp.MustCompile("(?:^|\n|[.:!…]) *").FindAllStringIndex(reply[:min(len(reply), maxLeadIn)], -1) {
		if w.isOnlyACall(reply[at[1]:]) {
			return true
		}
	}
	for _, tag := range strings.Fields(callTags) {
		before, _, found := strings.Cut(reply, tag)
		if !found || strings.Count(before, "`")%2 == 1 { // quoted as code
			continue
		}
		text := reply[len(before):]
		closed := regexp.MustCompile(`(?s)^.*[}>]\s*</[\w:]+>`).FindString(text)
		if w.isOnlyACall(text) || len(text)-len(closed) < maxLeadIn/4 && w.isOnlyACall(closed) {
			return true
		}
	}
	return false
}

func (w *worker) isOnlyACall(reply string) bool {
	text := strings.TrimSpace(reply)
	if fenced, ok := strings.CutPrefix(text, "```"); ok && strings.Count(text, "```") == 2 && strings.HasSuffix(text, "```") {
		_, text, _ = strings.Cut(strings.TrimSuffix(fenced, "```"), "\n")
		text = strings.TrimSpace(text)
	}
	has := func(part string) bool { return strings.Contains(text, part) }
	starts := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	ends := func(suffix string) bool { return strings.HasSuffix(text, suffix) }
	tagged := slices.ContainsFunc(strings.Fields(callTags), starts) && slices.ContainsFunc([]string{">", "}", "]"}, ends)
	withArguments := slices.ContainsFunc([]string{`"arguments"`, `"parameters"`, `"args"`, `"input"`}, has) && json.Valid([]byte(text))
	named := has(`"name"`) || has(`"tool"`) || has(`"function"`)
	return slices.ContainsFunc(w.offered, func(t llm.Tool) bool {
		asFunction := starts(t.Name+"(") && ends(")") && strings.ContainsAny(text, `="`)
		return tagged && has(t.Name) || named && withArguments && has(`"`+t.Name+`"`) || asFunction
	})
}
