package guard

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"crucible/agent/internal/event"
	"crucible/perm"
)

// authorize reaches a verdict and records it. Nothing may run unless it returns nil.
func (j *job) authorize(ctx context.Context) error {
	if err := event.Interrupted(ctx); err != nil {
		return j.notRun(err.Error(), err)
	}
	gate := j.guard.Gate(j.caller)
	verdict := gate.Decide(j.request)
	if j.IsCheck {
		verdict = perm.Verdict{Decision: perm.Allow, By: "--check", Confine: gate.Confinement(j.request)}
	} else if verdict.Decision == perm.Allow && (j.NeedsTerminal || j.approved != nil) {
		verdict.Decision = perm.Ask // a write whose file has changed is shown again, even after "always"
	}
	if verdict.Decision == perm.Ask && j.caller.Front.CanAsk() {
		return j.ask(ctx, gate, verdict)
	}
	if verdict.Decision == perm.Ask {
		verdict = perm.Verdict{By: "nobody to ask", Reason: verdict.Reason + ": it needs approval, and there is nobody to ask"}
	}
	if verdict.Decision == perm.Allow {
		return j.conclude(verdict, "")
	}
	if hint := gate.Hint(j.request); hint != "" {
		verdict.Reason += "; " + hint + " would permit it"
	}
	return j.conclude(verdict, gate.Instead(j.request))
}

// conclude records the verdict, and turns a refusal into the model's result, with advice behind it.
func (j *job) conclude(verdict perm.Verdict, advice string) error {
	if err := j.recordVerdict(j.started.ID, j.request.Target, verdict); err != nil || verdict.Decision == perm.Allow {
		j.confine = verdict.Confine
		return err
	}
	j.outcome.Refusal = verdict.Reason
	return errors.New(strings.TrimSuffix("permission denied: "+verdict.Reason+". "+advice, ". "))
}

// ask lets the user decide. It holds no lock while the question is open.
func (j *job) ask(ctx context.Context, gate perm.Gate, asking perm.Verdict) error {
	question, err := j.question(ctx, gate, asking.Reason)
	if err != nil { // do not ask about an edit that cannot apply
		if j.request.Edit && ctx.Err() == nil && gate.Decide(j.request.AsRead()).Decision != perm.Allow {
			// The error would quote a file that the model may not read.
			err = fmt.Errorf("the edit does not apply to %s; read the file to see why", j.started.Target)
		}
		return j.notRun("the edit does not apply", err)
	}
	resume := j.caller.Journal.Pause()
	reply := event.Put(ctx, j.caller.Front, question)
	resume()

	isCommand := j.request.Kind == perm.Bash
	if isCommand && reply.Command != "" && reply.Answer != event.Cancel {
		if err := j.recordVerdict(j.started.ID, j.request.Target, perm.Verdict{By: "key e"}); err != nil {
			return err
		}
		j.request.Target, j.started.Target = reply.Command, reply.Command
		return j.authorize(ctx)
	}
	j.guard.Policy.Remember(reply.Answer, question.Choices)
	if isCommand && reply.Answer == event.LookMode {
		return j.authorize(ctx)
	}
	verdict := verdictOf(reply, question)
	j.onTerminal = j.NeedsTerminal || reply.Answer == event.OnTerminal
	if verdict.Decision == perm.Allow && !j.onTerminal {
		verdict.Confine = asking.Confine // a yes does not lift the confinement
	}
	if reply.Answer == event.Cancel {
		j.outcome.Stop = context.Canceled
	}
	return j.conclude(verdict, "")
}

// question words the question. For a write it works out the change, and only that may then be written.
func (j *job) question(ctx context.Context, gate perm.Gate, reason string) (q event.Question, err error) {
	if j.request.Outside {
		reason = "the model asks to run it unconfined: " + j.call.Outside
	}
	q = event.Question{Call: j.started, Target: j.request.Target, Reason: reason, NeedsTerminal: j.NeedsTerminal}
	q.OffersTerminal = j.request.Kind == perm.Bash && j.caller.Front.Terminal != nil && gate.Ceiling.Sandbox == ""
	if !j.NeedsTerminal {
		q.Choices = gate.Choices(j.request)
	}
	if j.request.Kind != perm.Write {
		return q, nil
	}
	if j.approved != nil {
		q.Reason = "the file changed while you were being asked"
	}
	if j.approved, err = j.preview(ctx); err == nil {
		q.Change = j.approved.change().Masked(j.guard.Mask)
	}
	return q, err
}

// verdictOf allows a call only for the answers that say so. The record names the key that was pressed.
func verdictOf(reply event.Reply, question event.Question) perm.Verdict {
	allowing := map[event.Answer]string{event.Once: "y", event.Always: "a", event.AlwaysBase: "c", event.Everything: "s"}
	if question.OffersTerminal {
		allowing[event.OnTerminal] = "t"
	} else if question.NeedsTerminal {
		clear(allowing)
	}
	refusal := perm.Verdict{Decision: perm.Deny, By: "key n", Reason: "the user refused this call"}
	switch key := allowing[reply.Answer]; {
	case reply.Reason != "":
		refusal.Reason += ", and said: " + reply.Reason
	case key != "":
		return perm.Verdict{Decision: perm.Allow, By: "key " + key}
	case reply.Answer == event.Cancel:
		refusal.By = "cancelled"
	case reply.Answer == event.Never:
		refusal.By = "key d"
	}
	return refusal
}
