package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"crucible/agent/tool"
	"crucible/llm"
	"crucible/perm"
	"crucible/store"
)

// dispatch takes one call from the model to its result. It is the only way to a tool: prepare,
// decide, record the verdict, run, and bound the result. It returns the call's ToolEnded event.
func (w *worker) dispatch(ctx context.Context, call llm.Call) Event {
	action, err := w.prepare(call)
	event := w.describe(call, action.Request)
	w.current = event.ID
	w.emit(event)

	var result tool.Result
	if err = cmp.Or(interruption(ctx), err); err != nil {
		w.recordVerdict(event, event.Target, perm.Verdict{By: "not run: " + store.Abridge(err.Error(), 60)})
	} else if err = w.authorize(ctx, &event, action); err == nil {
		result, err = w.perform(ctx, &event, action)
	}
	if err != nil {
		result = tool.Result{Text: err.Error(), Failed: true}
	}
	result = w.repeats.check(call, action.Request, w.effects.Load(), result)

	event.Kind, event.Failed = ToolEnded, result.Failed
	event.Text = bound(w.mask(result.Text))
	w.emit(event)
	return event
}

func (w *worker) prepare(call llm.Call) (tool.Action, error) {
	i := slices.IndexFunc(w.tools, func(t tool.Tool) bool { return t.Name == call.Name })
	if i < 0 {
		var names []string
		for _, t := range w.offered {
			names = append(names, t.Name)
		}
		return tool.Action{}, fmt.Errorf("unknown tool %q; the tools are: %s", call.Name, strings.Join(names, ", "))
	}
	if call.Broken {
		return tool.Action{}, errors.New("the arguments were cut off or are not a valid JSON object, so nothing was run; send the call again, smaller if it was long")
	}
	return w.tools[i].Prepare(call.Arguments)
}

// authorize asks the gate, and the user if the gate says so. Without a nil error nothing may run.
func (w *worker) authorize(ctx context.Context, event *Event, action tool.Action) error {
	gate, request := w.gate(), action.Request
	verdict := gate.Decide(request)
	if verdict.Decision == perm.Ask && w.isMain() && w.front.Ask != nil {
		change, err := preview(action)
		if err != nil { // do not ask about an edit that cannot apply
			w.recordVerdict(*event, request.Target, perm.Verdict{By: "not run: the edit does not apply"})
			if request.Edit && gate.Decide(request.AsRead()).Decision != perm.Allow { // the error quotes the file
				return fmt.Errorf("the edit does not apply to %s; read the file to see why", event.Target)
			}
			return err
		}
		question := Question{*event, request.Target, verdict.Reason, w.maskChange(change), gate.Choices(request)}
		verdict = w.ask(ctx, question)
	} else if verdict.Decision == perm.Ask {
		verdict = perm.Verdict{Decision: perm.Deny, By: "nobody to ask", Reason: verdict.Reason + ": it needs approval, and there is nobody to ask"}
	}
	if verdict.By == "nobody to ask" || verdict.By == "--sandbox" && request.Kind == perm.Write {
		if hint := gate.Hint(request); hint != "" {
			verdict.Reason += "; " + hint + " would permit it"
		}
	}
	if err := w.recordVerdict(*event, request.Target, verdict); err != nil || verdict.Decision == perm.Allow {
		return err
	}
	event.Refused = true
	target := event.Target
	if event.Path != "" {
		target = w.Roots().Show(event.Path)
	}
	w.turn.mu.Lock()
	w.turn.denied = append(w.turn.denied, Refusal{event.Tool, target})
	w.turn.mu.Unlock()
	if w.front.Ask == nil || !w.isMain() {
		w.show(Event{Kind: Refused, Text: fmt.Sprintf("refused %s %s: %s", event.Tool, store.Abridge(target, 200), verdict.Reason)})
	}
	return fmt.Errorf("permission denied: %s", verdict.Reason)
}

// ask turns the user's answer into a verdict, and saves the rule that the answer stands for.
func (w *worker) ask(ctx context.Context, question Question) perm.Verdict {
	answer := w.front.Ask(ctx, question)
	if ctx.Err() != nil {
		answer = Cancel
	}
	verdict := perm.Verdict{Decision: perm.Deny, Reason: "the user refused this call"}
	var rules []string
	var err error
	switch answer {
	case Once:
		verdict.Decision, verdict.By = perm.Allow, "key y"
	case Always:
		verdict.Decision, verdict.By, rules = perm.Allow, "key a", question.Choices.Always
		if question.Choices.Dir != "" {
			err = w.keepDir(question.Choices.Dir)
		}
	case AlwaysBase:
		verdict.Decision, verdict.By, rules = perm.Allow, "key c", question.Choices.Base
	case Everything:
		verdict.Decision, verdict.By = perm.Allow, "key s"
		w.SetApproveAll(true)
	case Never:
		verdict.By, rules = "key d", question.Choices.Never
	case Cancel:
		verdict.By = "cancelled"
		w.turn.stop(nil)
	default:
		verdict.By = "key n"
	}
	for _, rule := range rules {
		err = cmp.Or(err, w.AddRule(rule, answer == Never))
	}
	if err != nil {
		w.noticef("the answer holds for this call only: %v", err)
	}
	return verdict
}

func (w *worker) recordVerdict(event Event, target string, verdict perm.Verdict) error {
	return w.stored(w.session.AddVerdict(event.ID, store.Decision{
		Tool: event.Tool, Kind: string(event.ToolKind), Target: w.mask(target),
		Verdict: verdict.Decision.String(), By: w.mask(verdict.By), Agent: w.name,
	}))
}

// stored ends the turn if the session cannot be written: nothing may happen off the record.
func (w *worker) stored(err error) error {
	if err = storageError(err); err != nil {
		w.turn.stop(err)
	}
	return err
}
