package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"crucible/llm"
	"crucible/store"
)

// The reasons for which a turn stops.
const (
	EndTurn   = "end_turn"
	MaxSteps  = "max_steps"
	MaxTokens = "max_tokens"
)

// A Prompt starts a turn.
type Prompt struct {
	Text     string
	Mentions []string // files to attach, which are read through the gate
	ReadOnly bool     // offer the read tools only
}

// An Outcome is what a turn came to. It is valid after an error too.
type Outcome struct {
	Text, StopReason string
	Denied           []Refusal
	Done             string   // what was changed and run, if the model used tools and gave no closing labels
	Unsent           []string // interjected lines that came too late
}

// A Refusal is a call that the gate or the user did not allow.
type Refusal struct {
	Name   string `json:"name"`
	Target string `json:"target"`
}

// A turn is what the main agent, its sub-agents and the front end share while one runs.
type turn struct {
	stop context.CancelCauseFunc

	mu       sync.Mutex
	typed    []string
	denied   []Refusal
	activity activity
}

// Turn runs one prompt to its answer. After ctx ends it returns within two seconds.
func (a *Agent) Turn(ctx context.Context, prompt Prompt) (Outcome, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	t := &turn{stop: stop}
	a.setRunning(t)
	outcome, err := a.runTurn(ctx, t, prompt)
	a.setRunning(nil)
	outcome.Text = a.mask(outcome.Text)
	t.mu.Lock()
	defer t.mu.Unlock()
	outcome.Denied, outcome.Unsent = t.denied, t.typed
	if a.options.Labels && !hasLabels(outcome.Text) {
		outcome.Done = t.activity.String()
	}
	return outcome, err
}

func (a *Agent) runTurn(ctx context.Context, t *turn, prompt Prompt) (outcome Outcome, err error) {
	if err := a.RequireLogin(); err != nil {
		return outcome, err
	}
	if hub := a.servers(); hub != nil {
		hub.Settle(ctx)
	}
	w := a.mainWorker(t, prompt.ReadOnly)
	a.Router().NextTurn()
	announcement, err := w.chooseModel(ctx, prompt.Text)
	if err != nil {
		return outcome, err
	}
	text := a.mask(prompt.Text)
	if err := w.session.BeginTurn(text); err != nil {
		return outcome, storageError(err)
	}
	a.mu.Lock()
	a.model, a.fixedSize = w.model, w.fixed
	a.mu.Unlock()
	a.setState(w.session, "busy", a.Status().Next)
	a.observe(userPromptSubmit)
	defer func() { w.closeTurn(outcome, err) }()

	a.show(Event{Kind: TurnStarted, Model: w.model, Text: announcement})
	if err := w.record(llm.Message{Role: llm.User, Content: text + w.attach(ctx, prompt.Mentions)}); err != nil {
		return outcome, err
	}
	if outcome, err = w.loop(ctx); err == nil {
		w.warnIfFilling(w.fullness(ctx))
	}
	return outcome, err
}

// closeTurn runs however a turn ends. One that failed leaves the earlier next action standing.
func (w *worker) closeTurn(outcome Outcome, failure error) {
	w.history.endTurn()
	recap := store.Recap{Time: time.Now(), Session: w.session.ID, Next: nextAction(outcome.Text)}
	w.mu.Lock()
	if failure == nil {
		w.next = recap.Next
	}
	next := w.next
	w.mu.Unlock()
	w.setState(w.session, "idle", next)
	w.observe(postTurn)
	if w.session.Saved() {
		ceiling := w.gate().Ceiling
		canWrite := w.offers("write_file") || w.offers("edit_file") || w.offers("bash")
		mayOnlyRead := !canWrite || ceiling.Plan || ceiling.Sandbox == "read-only"
		w.hooks.observers.Go(func() { w.addRecap(recap, mayOnlyRead) })
	}
}

func (a *Agent) addRecap(recap store.Recap, mayOnlyRead bool) {
	if !a.options.Inspect {
		recap.Git = a.project.ReadGit(a.life, a.confine)
	}
	dir := a.settings().RecapDir
	if rest, ok := strings.CutPrefix(dir, "~/"); ok {
		dir = filepath.Join(a.Roots().UserHome, rest)
	}
	if err := a.project.AddRecap(recap, dir, mayOnlyRead); err != nil {
		a.noticef("recap: %v", err)
	}
}

// attach reads each mentioned file or folder as the model would, so that the same rules hold.
func (w *worker) attach(ctx context.Context, mentions []string) string {
	var attached strings.Builder
	for _, name := range withNew(nil, mentions...) {
		path, _ := w.Roots().Resolve(name)
		info, err := os.Stat(path)
		if err != nil { // an address or a handle, not a file
			continue
		}
		call := llm.Call{Name: "read_file"}
		if info.IsDir() {
			call.Name = "ls"
		}
		call.Arguments, _ = json.Marshal(map[string]string{"path": name})
		if event := w.dispatch(ctx, call); event.Failed {
			w.noticef("@%s is not attached", name)
		} else {
			fmt.Fprintf(&attached, "\n\n@%s:\n%s", name, event.Text)
		}
	}
	w.repeats = repeats{}
	w.turn.mu.Lock()
	defer w.turn.mu.Unlock()
	w.turn.activity = activity{} // the user made these calls, not the model
	return attached.String()
}

func (a *Agent) setRunning(t *turn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running = t
}

// Interject passes a line to the model at its next step. It reports false if no turn is running.
func (a *Agent) Interject(line string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.running == nil {
		return false
	}
	a.running.mu.Lock()
	defer a.running.mu.Unlock()
	a.running.typed = append(a.running.typed, line)
	return true
}

// hearUser moves interjected lines into the main conversation.
func (w *worker) hearUser() (err error) {
	if !w.isMain() {
		return nil
	}
	w.turn.mu.Lock()
	lines := w.turn.typed
	w.turn.typed = nil
	w.turn.mu.Unlock()
	for _, line := range lines {
		err = cmp.Or(err, w.record(llm.Message{Role: llm.User, Content: w.mask(line)}))
	}
	return err
}

// Detach sends the command that is running to the background, and reports whether there was one.
func (a *Agent) Detach() bool { return a.tasks.Detach() }
