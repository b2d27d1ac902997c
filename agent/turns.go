package agent

import (
	"context"

	"crucible/agent/internal/prompt"
	"crucible/agent/proc"
	"crucible/agent/skill"
	"crucible/llm"
)

// Turn runs one prompt to its answer. After ctx ends it returns within two seconds.
func (a *Agent) Turn(ctx context.Context, p Prompt) (Outcome, error) { return a.loop.Turn(ctx, p) }

// Interject passes a line to the model at its next step. It reports false if no turn is running.
func (a *Agent) Interject(line string) bool { return a.loop.Interject(line) }

// Tell gives the model a text with its next message.
func (a *Agent) Tell(text string) { a.sessions.Current().Tell(text) }

// Compact summarises the conversation now.
func (a *Agent) Compact(ctx context.Context) error { return a.loop.Compact(ctx) }

// Context says what the next request would hold.
func (a *Agent) Context() ContextUse { return a.loop.Context() }

// Describer returns a function that gives the ToolStarted event of a stored call. It runs nothing.
func (a *Agent) Describer() func(llm.Call) Event { return a.loop.Describer() }

// Detach sends the command that is running to the background, and reports whether there was one.
func (a *Agent) Detach() bool { return a.children.Tasks.Detach() }

// Tasks lists the background tasks, oldest first.
func (a *Agent) Tasks() []proc.Task { return a.children.Tasks.All() }

// Task returns the background task with this id.
func (a *Agent) Task(id string) (*proc.Process, error) { return a.children.Tasks.Find(id) }

// Places returns where skills and workflows are looked for. Under --inspect the project is not among them.
func (a *Agent) Places() skill.Places { return a.prompts.Places() }

// Commands lists the skills, and the prompts of the servers that are connected.
func (a *Agent) Commands() []Command { return a.prompts.Commands(a.children.Servers()) }

// Expand returns the prompt that "/NAME args" stands for. ok is false if it names no Command.
func (a *Agent) Expand(ctx context.Context, line string) (text string, ok bool, err error) {
	return a.prompts.Expand(ctx, a.children.Servers(), line)
}

// PlanText returns the plan file, or "" if there is none. It follows no link.
func (a *Agent) PlanText() (string, error) { return a.prompts.PlanText() }

// CutWord splits text after its first word.
func CutWord(text string) (word, rest string) { return prompt.CutWord(text) }

// LooksLikeCommand tells "/review now" from a path or a comment at the start of a prompt.
func LooksLikeCommand(line string) bool { return prompt.LooksLikeCommand(line) }

// StepPrompt returns the prompt that runs a workflow's step.
func StepPrompt(step skill.Step) Prompt {
	return Prompt{Text: step.Prompt, ReadOnly: step.Type != "general"}
}

// ApprovePlan returns the prompt that runs a plan. An empty plan means the one in the conversation.
func ApprovePlan(plan, note string) string { return prompt.ApprovePlan(plan, note) }

// RevisePlan returns the prompt that sends comments back.
func RevisePlan(comments []Comment) string { return prompt.RevisePlan(comments) }
