package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"crucible/agent/internal/call"
	"crucible/agent/internal/event"
	"crucible/agent/internal/guard"
	"crucible/agent/internal/history"
	"crucible/agent/internal/tools"
	"crucible/llm"
	"crucible/perm"
	"crucible/store"
)

var (
	errBrokenArguments = errors.New("the arguments were cut off or are not a valid JSON object, so nothing was run; send the call again, smaller if it was long")
	errAfterBadWrite   = errors.New("this command was not run, since a write before it in the same reply failed or was refused; deal with that first")
)

// runCalls gives every call exactly one result, also after a cancel.
func (w *worker) runCalls(ctx context.Context, calls []llm.Call) error {
	writeFailed := false
	for _, c := range calls {
		action, err := w.loop.resolve(w.tools, w.offered, c)
		if err == nil && writeFailed && action.Request().Kind == perm.Bash {
			err = errAfterBadWrite
		}
		result := w.dispatch(ctx, c, action, err)
		message := llm.Message{Role: llm.ToolResult, CallID: c.ID, Content: result.Text}
		message.Images = imagesOf(result.Images, &message.Content)
		if result.Failed {
			message.Content = history.FailurePrefix + message.Content
			writeFailed = writeFailed || w.isWrite(c.Name)
		}
		w.record(message)
	}
	w.tell(w.repeats.warning())
	return event.Stopped(ctx)
}

func (w *worker) isWrite(name string) bool {
	return slices.ContainsFunc(w.tools, func(t tools.Tool) bool { return t.Name == name && guard.KindOf(t.Op) == perm.Write })
}

// imagesOf returns the images that a model can be given, and adds a line to text for each other one.
func imagesOf(files [][]byte, text *string) (images []llm.Image) {
	for _, data := range files {
		if image, err := llm.NewImage(data); err != nil {
			*text += "\n[an image is left out: " + err.Error() + "]"
		} else {
			images = append(images, image)
		}
	}
	return images
}

// resolve has a tool decode a model's call, and the guard work out what that would touch.
func (l *Loop) resolve(all []tools.Tool, offered []llm.Tool, c llm.Call) (guard.Action, error) {
	i := slices.IndexFunc(all, func(t tools.Tool) bool { return t.Name == c.Name })
	if i < 0 {
		var names []string
		for _, t := range offered {
			names = append(names, t.Name)
		}
		return guard.Action{}, fmt.Errorf("unknown tool %q; the tools are: %s", c.Name, strings.Join(names, ", "))
	}
	if c.Broken {
		return guard.Action{}, errBrokenArguments
	}
	decoded, err := all[i].Decode(c.Arguments)
	if err != nil {
		return guard.Action{}, err
	}
	return l.Guard.Resolve(decoded)
}

// dispatch shows a call, hands it to the guard, and shows its result. If unfit is not nil, that is
// why the call cannot be run, and the guard only records it.
func (w *worker) dispatch(ctx context.Context, c llm.Call, action guard.Action, unfit error) call.Result {
	request := action.Request()
	e := w.loop.describe(c, request)
	w.current = e.ID
	w.show(e)

	var outcome guard.Outcome
	if unfit != nil {
		outcome = w.loop.Guard.Reject(w.caller, e, cmp.Or(event.Interrupted(ctx), unfit))
	} else {
		w.recallSeen(request.Kind)
		outcome = w.loop.Guard.Do(ctx, w.caller, e, action)
		w.recordSeen()
	}
	outcome.Shown = cmp.Or(outcome.Shown, tools.WithoutAdvice(outcome.Text, outcome.Err))
	if outcome.Stop != nil {
		w.turn.stop(outcome.Stop)
	}
	w.account(e, outcome)
	result := w.repeats.check(c, request, w.loop.effects.Load(), outcome.Result)
	if outcome.Report.Script != "" {
		if note := w.reviewTampering(ctx); note != "" {
			result.Text += "\n[" + w.loop.Config.Mask(note) + "]"
		}
	}

	e.Kind, e.Text, e.Shown, e.Failed, e.Refused = event.ToolEnded, result.Text, result.Shown, result.Failed, outcome.Refusal != ""
	e.Change, e.Duration = outcome.Change, outcome.Duration
	e.Status, e.Lines, e.OutputFile = outcome.Report.Status, outcome.Report.Lines, outcome.Report.File
	if request.Kind == perm.Bash {
		e.Target = w.loop.Config.Mask(cmp.Or(outcome.Report.Script, e.Target)) // the user may have edited it
	}
	w.show(e)

	if outcome.Install != "" {
		w.offerInstall(ctx, outcome.Install)
	}
	return result
}

// account adds a call to what the turn has done, or to what it was refused.
func (w *worker) account(e event.Event, outcome guard.Outcome) {
	target := e.Target
	if e.Path != "" {
		target = w.gate().Roots.Show(e.Path)
	}
	if outcome.Ran {
		w.turn.noteActivity(e.ToolKind, target)
		if e.ToolKind == perm.Write || e.ToolKind == perm.Bash || e.ToolKind == perm.MCP || e.Tool == tools.AwaitTask {
			w.loop.effects.Add(1)
		}
	}
	refusal, reason := Refusal{e.Tool, target}, outcome.Refusal
	if report := outcome.Report; report.Blocked != "" {
		refusal, reason = Refusal{"bash", report.Script}, report.Blocked
	}
	if reason == "" {
		return
	}
	w.turn.noteRefusal(refusal)
	if !w.caller.Front.CanAsk() {
		w.loop.Out.Show(event.Event{Kind: event.Refused, Text: fmt.Sprintf("refused %s %s: %s", refusal.Name, store.Abridge(refusal.Target, 200), reason)})
	}
}

// reviewTampering deals with what confined commands did to git's hooks and config, or to .crucible/,
// and returns what the model should be told of that.
func (w *worker) reviewTampering(ctx context.Context) string {
	front := w.caller.Front
	if ask := front.Undo; ask != nil {
		front.Undo = func(ctx context.Context, description, diff string) bool {
			defer w.session.Pause()()
			return ask(ctx, description, w.loop.Config.Mask(diff))
		}
	}
	return w.loop.Children.Review(ctx, front)
}

// offerInstall asks whether to finish, on the user's terminal, a write that the system refused.
func (w *worker) offerInstall(ctx context.Context, command string) {
	if gate := w.gate(); w.caller.Front.Terminal == nil || gate.Ceiling.Sandbox != "" || !w.offers("bash") || ctx.Err() != nil {
		return
	}
	action, err := w.loop.Guard.Resolve(tools.Command(command, call.Wait{}))
	result := w.dispatch(ctx, llm.Call{Name: "bash"}, action.OnTerminal(), err)
	w.tell("The user was offered to run the command that installs that content on their own terminal. The result:\n" + result.Text)
}
