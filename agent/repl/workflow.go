package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/skill"
)

// A flow is a workflow under way. The zero value has no steps.
type flow struct {
	skill.Workflow
	next         int
	outcomes     []text.Phrase // of the steps before next
	held         bool          // only the user may take the next step
	awaitsAnswer bool          // the last reply was a question, or never came
}

func (f *flow) offers() bool { return f.next < len(f.Steps) }

// chains reports whether yolo may take the next step by itself.
func (f *flow) chains() bool { return f.offers() && !f.held && !f.awaitsAnswer }

func (r *repl) nextStep() string {
	f := r.flow
	step := f.Steps[f.next]
	return oneLine(r.t("step %d/%d of %s (%s): %s", f.next+1, len(f.Steps), f.Name, step.Type, step.Prompt))
}

// firstWorkflow starts the workflow that the command line names, or yolo's default one.
func (r *repl) firstWorkflow(start Start) {
	if start.Workflow == "" && !start.Yolo {
		return
	}
	switch workflow, err := r.agent.Places().Workflow(cmp.Or(start.Workflow, "default")); {
	case start.Workflow == "" && errors.Is(err, fs.ErrNotExist):
	case r.failed(err):
	case start.Workflow == "" && workflow.Scope == "project":
		r.flow = flow{Workflow: workflow, held: true}
		r.warn("A project's workflow starts by itself only when --workflow names it.")
		r.listSteps()
		r.offerStep()
	default:
		r.flow = flow{Workflow: workflow}
		r.takeStep()
	}
}

// workflow is /workflow.
func (r *repl) workflow(name string) {
	places := r.agent.Places()
	if name != "" {
		if workflow, err := places.Workflow(name); !r.failed(err) {
			r.flow = flow{Workflow: workflow}
			r.takeStep()
		}
		return
	}
	names, skipped := places.Workflows()
	var rows [][]string
	for _, name := range names {
		if workflow, err := places.Workflow(name); err != nil {
			rows = append(rows, []string{name, r.t("broken"), r.language.Message(err.Error())})
		} else {
			rows = append(rows, []string{name, workflow.Scope, r.language.Count(len(workflow.Steps), "%d step|%d steps")})
		}
	}
	if r.list(rows, "No workflows. Put NAME.yaml in .crucible/workflows/.", skipped...); r.flow.Steps != nil {
		r.listSteps()
	}
}

func (r *repl) listSteps() {
	f := r.flow
	r.tell("Progress of %s: %d of %s", f.Name, f.next, r.language.Count(len(f.Steps), "%d step|%d steps"))
	var rows [][]string
	states := append(f.outcomes, "current", "to do") // the last stands for all later steps
	for i, step := range f.Steps {
		rows = append(rows, []string{fmt.Sprintf("%d.", i+1), r.t(states[min(i, f.next+1)]), step.Type, step.Prompt})
	}
	r.table(rows)
}

// takeStep runs the offered step. One that is cancelled or fails is offered again;
// but yolo parks one that never got going, or it would try that one for ever.
func (r *repl) takeStep() {
	f := &r.flow
	f.held = false
	r.echo(r.nextStep())
	switch err := r.runStep(f.Steps[f.next]); {
	case err == nil:
		r.passStep("done")
	case r.yolo && !r.began && !errors.Is(err, context.Canceled):
		r.warn("Step %d failed to start, and is parked.", f.next+1)
		f.awaitsAnswer = false
		r.passStep("parked")
	default:
		f.held = true
		r.offerStep()
	}
}

// runStep runs a step's prompt, or the skill or MCP prompt that it names, as a headless run would.
func (r *repl) runStep(step skill.Step) error {
	prompt := agent.StepPrompt(step)
	if r.began = false; agent.LooksLikeCommand(step.Prompt) {
		if expanded, known, err := r.expand(step.Prompt); err != nil {
			return err
		} else if known {
			prompt.Text = expanded
		}
	}
	return r.turn(prompt)
}

func (r *repl) skip(string) {
	if !r.flow.offers() {
		r.remark("No step is on offer.")
		return
	}
	r.remark("Skipped %s", r.nextStep())
	r.flow.awaitsAnswer = false
	r.passStep("skipped")
}

func (r *repl) passStep(outcome text.Phrase) {
	r.flow.next, r.flow.outcomes = r.flow.next+1, append(r.flow.outcomes, outcome)
	r.offerStep()
}

func (r *repl) offerStep() {
	switch f := r.flow; {
	case r.ctx.Err() != nil, r.yolo && f.chains():
	case !f.offers():
		r.remark("The workflow %s has no more steps.", f.Name)
	case r.yolo && !f.held:
		r.remark("Yolo waits for your answer. Enter alone goes on to the next step.")
	default:
		r.remark("Step %d/%d is next: Enter runs it, /skip drops it.", f.next+1, len(f.Steps))
	}
}

func (r *repl) toggleYolo(args string) {
	if on, known := map[string]bool{"": !r.yolo, "on": true, "off": false}[args]; known {
		r.setYolo(on)
	} else {
		r.warn("Use /yolo alone, or with on or off.")
	}
}

func (r *repl) setYolo(on bool) {
	r.yolo = on
	r.agent.SetApproveAll(on || r.flagApproveAll)
	switch {
	case on:
		r.warn("Yolo is on: all calls are approved and steps run unasked. Deny rules hold.")
	case r.flagApproveAll:
		r.remark("Yolo is off; approve-all stays, as the command line asked.")
	default:
		r.remark("Yolo is off.")
	}
}
