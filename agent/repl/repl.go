// Package repl is the interactive front end. It shows the agent's events and
// answers its questions; it decides no permission and runs no model loop.
//
// One goroutine owns the terminal and all state here. Prompts, questions and
// pickers are ordinary loops around [repl.nextKey], and slow work runs beside
// them through [repl.busy]. Other goroutines reach it only through [repl.post].
package repl

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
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
	transcript
	ctx     context.Context
	stop    context.CancelCauseFunc
	agent   *agent.Agent
	version string
	footer  footer

	tty     *term.TTY
	keys    []term.Key // read, but not yet handed out
	lastKey time.Time  // when keys last arrived
	seconds <-chan time.Time
	bell    bool
	title   string

	mu     sync.Mutex // guards posted
	posted []func()
	wake   chan struct{}

	draft       term.Editor
	draftOpen   bool      // the draft has been typed in since the last Enter
	suggestions []item    // the commands or paths that the draft may go on with
	known       []item    // the commands, while the draft starts with a slash
	interrupted time.Time // when Ctrl+C was last pressed at the prompt, if it was the last key
	queue       []string  // lines entered while busy, to run afterwards

	cancelWork context.CancelFunc // nil unless busy
	cancelled  bool               // the user has called it
	action     string             // what is being done, for the footer
	live       running
	reply      markdown
	results    []agent.Event // the latest calls, for /output
	calls      int           // how many the session has had
	began      bool          // the turn has produced text or a call
	lastCall   string        // the call whose line is the last one printed
	onTerminal string        // the call whose output went straight to the terminal
	previewed  string        // the call whose diff a question has shown

	yolo           bool
	flagApproveAll bool // what approve-all returns to when yolo goes off
	flow           flow
}

// Run talks to the user on stdin and stdout, which must be a terminal, until the
// user leaves, ctx ends or the terminal goes away. Only the first returns nil.
func Run(ctx context.Context, options agent.Options, start Start) (err error) {
	r := &repl{version: options.Version, flagApproveAll: options.ApproveAll, wake: make(chan struct{}, 1), seconds: time.Tick(time.Second)}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	defer r.stop(errQuit)
	options.Labels = true
	r.agent, err = agent.New(options, agent.Front{
		Show: func(event agent.Event) { r.post(func() { r.show(event) }) },
		Decide: func(ctx context.Context, q agent.Question) agent.Reply {
			return fromTerminal(ctx, r, func() agent.Reply { return r.decide(ctx, q) })
		},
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
	if r.tty, err = term.Open(os.Stdin, os.Stdout); err != nil {
		return err
	}
	defer r.tty.Close()
	width, height := r.tty.Size()
	r.screen = term.NewScreen(os.Stdout, r.tty.Mode, width, height)
	defer r.screen.Release()
	r.reply.keepTicks = r.tty.Mode != term.Colour
	r.footer = newFooter(r.agent.Status().Project)

	if err := r.begin(start); err != nil {
		return err
	}
	for r.ctx.Err() == nil {
		if len(r.queue) > 0 {
			line := r.queue[0]
			r.queue = r.queue[1:]
			r.letDraftRest(r.ctx) // the line may open a picker or a review
			r.execute(line)
		} else if r.yolo && r.flow.chains() {
			r.takeStep()
		} else if key, ok := r.nextKey(r.promptView, nil); ok {
			r.promptKey(key)
		}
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
	if start.Session == "" && (start.Continue || start.Pick) && r.ctx.Err() == nil {
		r.gap()
		if start.Session = r.earlierSession(start.Pick); start.Session == "" {
			r.remark("Starting a new session.")
		}
	}
	if r.ctx.Err() != nil {
		return nil
	}
	if err := r.agent.Start(start.Session); err != nil {
		return err
	}
	if start.Session != "" {
		r.announceResumed()
	}
	go func() {
		if newer := r.agent.NewerVersion(r.ctx); newer != "" {
			r.post(func() { r.warn("Version %s is out; this is %s.", newer, r.version) })
		}
	}()
	r.post(r.countTokens)
	if start.Yolo {
		r.setYolo(true)
	}
	if start.Prompt == "" {
		r.firstWorkflow(start)
	} else {
		r.draft.SetText(start.Prompt)
		r.submit()
	}
	return nil
}

// longTurn is the time after which the end of a turn rings the bell.
const longTurn = 10 * time.Second

// busy runs work beside the keyboard, and reports whether it was left to finish.
// Esc and Ctrl+C end its context. work must not touch the repl's state.
func (r *repl) busy(action text.Phrase, work func(context.Context)) bool {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	r.cancelWork, r.cancelled, r.action = cancel, false, r.t(action)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() { // carry a panic to the goroutine that can restore the terminal
			if cause := recover(); cause != nil {
				report := fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
				r.post(func() { panic(report) })
			}
		}()
		work(ctx)
	}()
	for key, ok := r.nextKey(r.promptView, done); ok; key, ok = r.nextKey(r.promptView, done) {
		r.promptKey(key)
	}
	<-done
	r.runPosted()
	r.cancelWork, r.live = nil, running{}
	return ctx.Err() == nil
}

// attempt is busy for work that may fail. It tells the user of the error that it returns.
func (r *repl) attempt(action text.Phrase, work func(context.Context) error) (err error) {
	if !r.busy(action, func(ctx context.Context) { err = work(ctx) }) {
		r.remark("Cancelled.")
		return context.Canceled
	}
	r.failed(err)
	return err
}

func (r *repl) cancel() {
	r.cancelWork()
	r.cancelled, r.flow.held = true, true
}

// send runs a turn for text that the user wrote.
func (r *repl) send(text string) {
	r.turn(agent.Prompt{Text: text, Mentions: r.mentions(text)})
}

func (r *repl) turn(prompt agent.Prompt) (err error) {
	var outcome agent.Outcome
	started := time.Now()
	r.gap()
	r.began = false
	finished := r.busy(thinking, func(ctx context.Context) { outcome, err = r.agent.Turn(ctx, prompt) })
	r.endReply()
	if time.Since(started) > longTurn {
		r.ring()
	}
	r.countTokens()
	if outcome.Done != "" {
		r.gap()
		r.label("Done:", r.language.Message(outcome.Done))
	}
	switch {
	case err == nil:
	case !finished || agent.Code(err) == agent.CodeInterrupted:
		r.remark("Cancelled.")
		err = context.Canceled
	case errors.Is(err, agent.ErrNoModel):
		r.failed(err)
		if r.letDraftRest(r.ctx); r.chooseModel("") {
			return r.turn(prompt)
		}
	default:
		if r.failed(err); agent.Code(err) == agent.CodeAuth {
			r.remark("/login sets another key.")
		}
	}
	r.flow.awaitsAnswer = err != nil || r.flow.offers() && endsOnQuestion(outcome.Text)
	if late := strings.Join(outcome.Unsent, "\n"); late != "" && err == nil {
		r.queue = append(r.queue, late)
	} else if late != "" {
		r.remark("The model never got your last line; it is back in the prompt.")
		r.draft.SetText(strings.TrimSpace(late + "\n" + r.draft.Text()))
	}
	return err
}

// label prints one line of the model's behind a label.
func (r *repl) label(label text.Phrase, words string) {
	r.hang("", "", term.Bold.Paint(r.t(label))+" "+r.reply.inline(oneLine(words)))
}

// endsOnQuestion reports whether a reply's last line is a question, or the last one before a closing label.
func endsOnQuestion(reply string) bool {
	return regexp.MustCompile(`[?？][-\s*_\x60)"']*($|\*\*(Done|Feito|Next|Próximo))`).MatchString(reply)
}
