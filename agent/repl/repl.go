// Package repl is the interactive front end. It shows the agent's events and
// answers its questions; it decides no permission and runs no model loop.
//
// One goroutine owns the terminal and all state here. Prompts, questions and
// pickers are ordinary loops around [console.nextKey], and slow work runs beside
// them through [repl.busy]. Other goroutines reach it only through [console.post].
package repl

import (
	"context"
	"errors"
	"os"
	"time"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
)

// Start says how the REPL begins.
type Start struct {
	Continue bool   // take up the latest session here
	Pick     bool   // choose a session from the list
	Session  string // take up this session
	Prompt   string // sent as if it were typed
	Workflow string
	Yolo     bool
	Notices  []string // shown after the welcome
}

var (
	errQuit   = errors.New("the user left")
	errHangUp = errors.New("the terminal went away")
)

type repl struct {
	console
	agent   *agent.Agent
	version string
	footer  footer

	draft       term.Editor
	draftOpen   bool      // the draft has been typed in since the last Enter
	suggestions []item    // the commands or paths that the draft may go on with
	known       []item    // the commands, while the draft starts with a slash
	interrupted time.Time // when Ctrl+C was last pressed at the prompt, if it was the last key
	queue       []string  // lines entered while busy, to run afterwards

	cancelWork context.CancelFunc // nil unless busy
	cancelled  bool               // the user has called it
	action     string             // what is being done, for the footer
	questions  int                // that wait for the user
	reply      markdown
	live       running
	results    results
	began      bool   // the turn has produced text or a call
	lastCall   string // the call whose line is the last one printed
	onTerminal string // the call whose output went straight to the terminal
	previewed  string // the call whose diff a question has shown

	yolo           bool
	flagApproveAll bool // what approve-all returns to when yolo goes off
	flow           *flow
}

// Run talks to the user on stdin and stdout, which must be a terminal, until the
// user leaves, ctx ends or the terminal goes away. Only the first returns nil.
func Run(ctx context.Context, options agent.Options, start Start) error {
	r := &repl{version: options.Version, flagApproveAll: options.ApproveAll}
	r.wake, r.everySecond = make(chan struct{}, 1), r.countTokens
	r.ctx, r.stop = context.WithCancelCause(ctx)
	defer r.stop(errQuit)
	options.Labels = true
	var err error
	r.agent, err = agent.New(options, agent.Front{
		Show:     func(event agent.Event) { r.post(func() { r.show(event) }) },
		Decide:   r.askPermission,
		Undo:     r.askUndo,
		Terminal: r.lendToCommand,
		AskUser:  r.askUser,
	})
	if err != nil {
		return err
	}
	defer r.agent.Close()
	config := r.agent.Config()
	r.language, r.bell = text.Choose(config.Language, os.Getenv), config.Bell == nil || *config.Bell
	context.AfterFunc(r.ctx, func() {
		if context.Cause(r.ctx) != errQuit {
			r.agent.Abort()
		}
	})
	if err := r.open(); err != nil {
		return err
	}
	defer r.close()
	r.reply.keepTicks = r.tty.Mode != term.Colour
	r.footer = newFooter(r.agent.Status().Project, r.language)

	if err := r.begin(start); err != nil {
		return err
	}
	for r.ctx.Err() == nil {
		r.step()
	}
	if cause := context.Cause(r.ctx); cause != errQuit {
		return cause
	}
	if r.agent.Status().Turns > 0 && !options.NoSession {
		r.gap()
		r.remark("To come back to this session: %s", "crucible --continue")
	}
	return nil
}

// begin does all that comes before the first prompt. None of it waits for the endpoint, but the login.
func (r *repl) begin(start Start) error {
	r.welcome()
	for _, notice := range start.Notices {
		r.notice(notice)
	}
	r.draft.Searches, r.draft.FindsNothing = r.t("search "), r.t("no match for ")
	r.draft.AddHistory(r.agent.PromptHistory()...)
	if r.agent.NeedsLogin() && !r.login() {
		r.remark("No endpoint was set. Start crucible again to log in, or set CRUCIBLE_BASE_URL.")
		r.stop(errQuit)
	}
	r.askTrust()
	session := r.firstSession(start)
	if r.ctx.Err() != nil {
		return nil
	}
	if err := r.agent.Start(session); err != nil {
		return err
	}
	if session != "" {
		r.announceResumed()
	}
	go r.checkForUpdate()
	r.post(r.countTokens)
	if start.Yolo {
		r.setYolo(true)
	}
	if start.Prompt == "" {
		r.firstWorkflow(start)
		return nil
	}
	r.draft.SetText(start.Prompt)
	r.submit()
	return nil
}

// step runs the next line, from wherever it comes.
func (r *repl) step() {
	switch {
	case len(r.queue) > 0:
		line := r.queue[0]
		r.queue = r.queue[1:]
		r.letDraftRest(r.ctx) // the line may open a picker or a review
		r.execute(line)
	case r.yolo && r.flow.chains():
		r.takeStep()
	default:
		if key, ok := r.nextKey(r.promptView, nil); ok {
			r.promptKey(key)
		}
	}
}
