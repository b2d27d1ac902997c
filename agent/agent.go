// Package agent runs a model in a loop, and puts every tool call that it makes through one guard.
//
// A front end makes an Agent, shows its events and answers its questions; it decides nothing.
// This package only wires the packages under internal together and forwards to them. The way of a
// call from the model to the disk starts in internal/loop and is decided in internal/guard.
package agent

import (
	"context"
	"time"

	"crucible/agent/internal/children"
	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/agent/internal/guard"
	"crucible/agent/internal/history"
	"crucible/agent/internal/hooks"
	"crucible/agent/internal/loop"
	"crucible/agent/internal/models"
	"crucible/agent/internal/policy"
	"crucible/agent/internal/prompt"
	"crucible/agent/internal/rescue"
	"crucible/agent/internal/session"
	"crucible/agent/proc"
)

// abortGrace is what hooks and the recap get to finish in once crucible has been told to stop.
// Killing one that ignores SIGTERM takes most of another second, and all must be over within two.
const abortGrace = 800 * time.Millisecond

// An Agent is one project with one conversation at a time. Its methods are safe for concurrent
// use, but those that change the conversation (Turn, Compact, Clear, Resume, Rewind) must not overlap.
type Agent struct {
	abandon  context.CancelFunc // ends what runs in the background
	config   *config.Config
	out      *event.Sink
	models   *models.Models
	policy   *policy.Policy
	children *children.Children
	hooks    *hooks.Hooks
	sessions *session.Sessions
	prompts  *prompt.Prompts
	loop     *loop.Loop
}

// New reads the configuration, the project's settings and its trust. It starts nothing.
func New(options Options, front Front) (_ *Agent, err error) {
	life, abandon := context.WithCancel(context.Background())
	a := &Agent{abandon: abandon}
	if a.config, err = config.New(options); err != nil {
		return nil, err
	}
	a.out = event.NewSink(front.Show, a.config.Mask)
	if err := loop.CheckToolNames(options); err != nil {
		return nil, err
	}
	if err := a.config.Load(a.out); err != nil {
		return nil, err
	}
	if a.models, err = models.New(life, a.config, a.out); err != nil {
		return nil, err
	}
	if a.policy, err = policy.Load(a.config, a.out); err != nil {
		return nil, err
	}
	a.children = children.New(a.config, a.policy, a.out)
	a.hooks = hooks.New(life, a.out)
	a.sessions = session.New(life, a.config, a.policy.Roots, a.hooks, a.out)
	a.prompts = &prompt.Prompts{Config: a.config, Policy: a.policy, Out: a.out}
	a.loop = &loop.Loop{
		Config: a.config, Models: a.models, Sessions: a.sessions, Prompts: a.prompts,
		Children: a.children, Hooks: a.hooks, Out: a.out, Front: front,
		Guard: &guard.Guard{
			Policy: a.policy, Children: a.children, Hooks: a.hooks, Out: a.out, Mask: a.config.Mask,
			Transport: a.models.Transport, UserAgent: a.config.UserAgent(), NoIgnore: options.Inspect, Keep: rescue.InTempDir,
		},
	}
	return a, nil
}

// Start opens a session, a new one if id is empty. MCP servers, hooks and the fetch of the
// catalogue start in the background. Call it once, after Trust.
func (a *Agent) Start(id string) error {
	if err := a.policy.Start(a.loop.Front.CanAsk()); err != nil {
		return err
	}
	if !a.config.Options.Inspect {
		a.hooks.Add(a.config.Get().Hooks, policy.FromUser, func() proc.Shell { return proc.Shell{Dir: a.config.Project.Root} })
	}
	for _, file := range a.policy.Trusted() {
		a.hooks.Add(file.Hooks, policy.FromProject, func() proc.Shell {
			shell := a.children.Shell()
			shell.Dir = file.Folder.Root
			return shell
		})
	}
	if err := a.open(id); err != nil {
		return err
	}
	a.children.StartServers(a.models.Transport())
	a.models.Start()
	return nil
}

// Abort makes Close quick, as it must be after a signal. It returns at once.
func (a *Agent) Abort() {
	time.AfterFunc(abortGrace, a.abandon)
	go a.children.Stop()
}

// Close ends the tasks and the servers, waits for hooks and lets go of the session.
func (a *Agent) Close() {
	a.children.Stop()
	a.hooks.Wait()
	a.sessions.Close()
	a.Router().Close()
	a.abandon()
	a.children.Close()
}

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
	Grants        = policy.Grants         // what one settings file grants
	HookInfo      = hooks.Info            // a hook in force, and where it is from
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
