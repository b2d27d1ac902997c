package agent

import (
	"context"

	"crucible/agent/internal/children"
	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/agent/internal/history"
	"crucible/agent/internal/hooks"
	"crucible/agent/internal/loop"
	"crucible/agent/internal/models"
	"crucible/agent/internal/policy"
	"crucible/agent/internal/prompt"
	"crucible/agent/internal/session"
)

// The types that a front end deals in. Their fields are described where they are defined.
type (
	Options       = config.Options        // what the command line and the build say
	Front         = event.Front           // how an Agent reaches a person or a program
	Event         = event.Event           // one thing to show
	EventKind     = event.Kind            // says which fields of an Event are set
	Change        = event.Change          // a write to one file
	Question      = event.Question        // asks whether a call may run
	Answer        = event.Answer          // settles a Question
	Reply         = event.Reply           // an Answer, a reason or an edited command
	Error         = event.Error           // a failure with a code that a script can act on
	Prompt        = loop.Prompt           // starts a turn
	Outcome       = loop.Outcome          // what a turn came to
	Refusal       = loop.Refusal          // a call that was not allowed
	ContextUse    = loop.ContextUse       // what fills the window
	Rule          = policy.Rule           // a rule in force, and where it is from
	HookInfo      = hooks.Info            // a hook in force, and where it is from
	Task          = children.Task         // a command in the background
	Command       = prompt.Command        // a skill or an MCP prompt, which runs as /Name
	Comment       = prompt.Comment        // the user's remark on a line of the plan
	ModelCost     = models.Cost           // what one model has used
	RewindOptions = session.RewindOptions // how far back to go, and with what
	ChangedError  = session.ChangedError  // the files that keep a rewind from going ahead
)

// The kinds of event.
const (
	Notice      = event.Notice
	TurnStarted = event.TurnStarted
	TextDelta   = event.TextDelta
	TextDone    = event.TextDone
	ToolStarted = event.ToolStarted
	ToolEnded   = event.ToolEnded
	Progress    = event.Progress
	Refused     = event.Refused
	ToolOutput  = event.ToolOutput
	TaskEnded   = event.TaskEnded
)

// The answers.
const (
	Refuse     = event.Refuse
	Once       = event.Once
	Always     = event.Always
	AlwaysBase = event.AlwaysBase
	Everything = event.Everything
	Never      = event.Never
	Cancel     = event.Cancel
	OnTerminal = event.OnTerminal
	LookMode   = event.LookMode
)

// The reasons for which a turn stops.
const (
	EndTurn   = loop.EndTurn
	MaxSteps  = loop.MaxSteps
	MaxTokens = loop.MaxTokens
)

// The error codes of a headless run.
const (
	CodeAuth           = event.CodeAuth
	CodeUnknownSession = event.CodeUnknownSession
	CodeUsage          = event.CodeUsage
	CodeConfig         = event.CodeConfig
	CodeSessionLocked  = event.CodeSessionLocked
	CodeStorage        = event.CodeStorage
	CodeProvider       = event.CodeProvider
	CodeIdleTimeout    = event.CodeIdleTimeout
	CodeContext        = event.CodeContext
	CodeBudget         = event.CodeBudget
	CodeTimeout        = event.CodeTimeout
	CodeInterrupted    = event.CodeInterrupted
	CodeIncomplete     = event.CodeIncomplete
	CodeCheckFailed    = event.CodeCheckFailed
)

const (
	// FailurePrefix starts the result of a call that failed or was refused.
	FailurePrefix = history.FailurePrefix
	// LostResult is the result of a call that crucible was stopped in the middle of.
	LostResult = history.LostResult
	// InitPrompt has the model write the project's instruction file.
	InitPrompt = prompt.InitPrompt
)

// Code returns the code of any error from this package.
func Code(err error) string { return event.Code(err) }

// Stopped returns why ctx has ended, or nil while it has not.
func Stopped(ctx context.Context) error { return event.Stopped(ctx) }
