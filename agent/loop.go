package agent

import (
	"cmp"
	"context"
	"errors"

	"crucible/llm"
)

const (
	maxCuts = 2

	lastWord = "You can make no more tool calls. Give your best conclusion now. " +
		"Keep what you verified apart from what you only suppose, and say what is left to do."
	goOnInParts = "Your reply was cut at the output limit, and no unfinished call was run. " +
		"Go on from where it stopped, in smaller parts; write a long file in pieces, with append."
	callAsText = "You wrote a tool call as text, so it was not run. Make it as a real tool call, or answer in words."
)

// loop calls the model and runs its calls, until it answers or a limit is reached.
func (w *worker) loop(ctx context.Context) (Outcome, error) {
	var text string // with the earlier parts of an answer that was cut
	cuts, toldOff := 0, false
	for step := 1; ; step++ {
		last := step > w.settings().MaxSteps || w.repeats.stuck()
		err := w.hearUser()
		if err == nil && last {
			err = w.record(nudge(lastWord))
		}
		if err != nil {
			return Outcome{}, err
		}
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
			err = w.record(nudge(goOnInParts))
		case called:
		case !w.isWrittenCall(text):
			return Outcome{Text: text, StopReason: EndTurn}, nil
		case toldOff:
			err = fail(CodeProvider, "%s writes tool calls as text, which are never run; choose a model, or a server setting, that supports tool calling", w.model)
		default:
			toldOff = true
			err = w.record(nudge(callAsText))
		}
		if err != nil {
			return Outcome{}, err
		}
		if called || !reply.Cut {
			text = ""
		}
	}
}

// step makes room, calls the model and records its message. After an overflow it compacts and
// tries once more. Text that was shown before a failure is recorded too.
func (w *worker) step(ctx context.Context, noCalls bool) (reply llm.Reply, err error) {
	if err := w.makeRoom(ctx); err != nil {
		return reply, err
	}
	reply, err = w.converse(ctx, noCalls)
	if remote, ok := errors.AsType[*llm.Error](err); ok && remote.Kind == llm.Overflow {
		if failure := w.compact(ctx, true); failure != nil {
			return reply, cmp.Or(Stopped(ctx), asContextError(err, failure))
		}
		reply, err = w.converse(ctx, noCalls)
	}
	if err != nil {
		reply.Message = llm.Message{Role: llm.Assistant, Content: reply.Message.Text(), Model: w.model}
	}
	if reply.Message.Content != "" || len(reply.Message.Calls) > 0 {
		err = cmp.Or(err, w.record(reply.Message))
	}
	if text := reply.Message.Text(); text != "" {
		w.emit(Event{Kind: TextDone, Text: text})
	}
	return reply, err
}

func (w *worker) converse(ctx context.Context, noCalls bool) (llm.Reply, error) {
	used, _ := w.history.used(w.fixed)
	reply, err := w.chat(ctx, used, true, llm.Request{
		Model: w.model, System: w.system, Messages: w.history.all(), Tools: w.offered, NoCalls: noCalls,
		OnText: func(text string) { w.emit(Event{Kind: TextDelta, Text: text}) },
	})
	if reply.Usage.Input > 0 {
		w.history.measure(reply.Usage.Input)
	}
	return reply, err
}

// runCalls gives every call exactly one result, also after a cancel.
func (w *worker) runCalls(ctx context.Context, calls []llm.Call) error {
	for _, call := range calls {
		event := w.dispatch(ctx, call)
		if event.Failed {
			event.Text = FailurePrefix + event.Text
		}
		w.stored(w.record(llm.Message{Role: llm.ToolResult, CallID: call.ID, Content: event.Text}))
	}
	return Stopped(ctx)
}
