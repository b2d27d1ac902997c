package loop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"crucible/agent/internal/call"
	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/agent/internal/guard"
	"crucible/agent/internal/history"
	"crucible/agent/internal/hooks"
	"crucible/agent/internal/models"
	"crucible/agent/internal/prompt"
	"crucible/agent/internal/shorten"
	"crucible/agent/internal/tools"
	"crucible/llm"
	"crucible/perm"
	"crucible/store"
)

// A worker is one model at work for one turn: the main agent, or a sub-agent.
type worker struct {
	*knowledge
	loop    *Loop
	turn    *turn
	caller  guard.Caller
	model   *models.Caller
	history *history.History
	window  *history.Window
	// A sub-agent has a name such as "2/7", and reports progress under the id of the spawning call.
	name, parent string

	system  string
	tools   []tools.Tool
	offered []llm.Tool
	repeats repeats

	steps   int      // the model calls so far
	current string   // the id of the call in progress
	notes   []string // what crucible has to tell the model before its next step
}

func (l *Loop) mainWorker(t *turn, readOnly bool) *worker {
	w := &worker{knowledge: l.knowledge(), loop: l, turn: t}
	w.history, w.caller = w.session.History, guard.Caller{
		Journal: w.session, SessionID: w.session.ID, Front: l.Front, Skills: w.briefing.Skills, Spawn: w.spawn, ReadOnly: readOnly,
	}
	w.prepare()
	l.namesOnce.Do(func() { l.checkMCPNames(w.tools) })
	return w
}

func (w *worker) isMain() bool { return w.name == "" }

func (w *worker) gate() perm.Gate { return w.loop.Guard.Gate(w.caller) }

// prepare fixes the tools and the system message for the turn.
func (w *worker) prepare() {
	w.tools = w.loop.allTools(w.knowledge, w.caller.Front.AskUser != nil)
	gate, fixed := w.gate(), 0
	for _, t := range w.tools {
		if gate.Offers(t.Name, guard.KindOf(t.Op), t.ReadOnly) {
			w.offered = append(w.offered, llm.Tool{Name: t.Name, Description: t.Description, Parameters: t.Schema})
			fixed += 64 + len(t.Name) + len(t.Description) + len(t.Schema)
		}
	}
	w.system = w.briefing.System(w.reader())
	w.model = &models.Caller{Models: w.loop.Models, Session: w.session.Session, Main: w.isMain(), Fixed: fixed + len(w.system), Stop: w.turn.stop}
	w.window = &history.Window{History: w.history, Model: w.model, Out: w.loop.Out, Owner: w}
}

func (w *worker) reader() prompt.Reader {
	return prompt.Reader{Gate: w.gate(), Subagent: !w.isMain(), CanAsk: w.caller.Front.CanAsk(), LoadsSkills: w.offers("load_skill")}
}

func (w *worker) offers(name string) bool {
	return slices.ContainsFunc(w.offered, func(t llm.Tool) bool { return t.Name == name })
}

func (w *worker) chooseModel(ctx context.Context, task string) (announcement string, err error) {
	used, _ := w.history.Used(w.model.Fixed)
	return w.model.Choose(ctx, task, w.gate().Ceiling.Plan, used)
}

// record adds a message to the history, and to the session file if it is the main conversation's.
// A failure ends the turn, since nothing may happen off the record.
func (w *worker) record(message llm.Message) error {
	w.history.Add(message)
	if !w.isMain() {
		return nil
	}
	return w.stopIfUnrecorded(w.session.AddMessage(message))
}

func (w *worker) stopIfUnrecorded(err error) error {
	if err = event.StorageError(err); err != nil {
		w.turn.stop(err)
	}
	return err
}

// tell keeps a text of crucible's own for the model's next step. An empty one is left out.
func (w *worker) tell(text string) {
	if text != "" {
		w.notes = append(w.notes, text)
	}
}

// recordNotes gives the model what crucible has to tell it, each as a message of its own.
func (w *worker) recordNotes() (err error) {
	if w.isMain() {
		w.notes = append(w.notes, w.session.Notes()...)
		w.tell(w.loop.Children.News())
	}
	for _, note := range w.notes {
		err = cmp.Or(err, w.record(history.Note(w.loop.Config.Mask(note))))
	}
	w.notes = nil
	return err
}

// show shows the main agent's events, and of a sub-agent's only a line for each call.
func (w *worker) show(e event.Event) {
	switch {
	case w.isMain():
		w.loop.Out.Show(e)
	case e.Kind == event.ToolStarted:
		w.progress(e.Tool+" "+store.Abridge(e.Target, 80), false)
	}
}

// BeforeCompaction implements history.Owner.
func (w *worker) BeforeCompaction(summarising bool) {
	if w.isMain() {
		w.loop.Out.Report(w.session.BackUpState())
	}
	w.loop.Hooks.Start(w.session.ID, hooks.PreCompact)
	if summarising {
		w.progress("compacting the conversation", false)
	}
}

// RunningTasks implements history.Owner.
func (w *worker) RunningTasks() []string { return w.loop.Children.Tasks.Running() }

// Compacted implements history.Owner.
func (w *worker) Compacted(kept []llm.Message) error {
	w.repeats.reads = nil
	if !w.isMain() {
		return nil
	}
	return w.stopIfUnrecorded(w.session.AddCompaction(kept))
}

// Compact summarises the conversation now.
func (l *Loop) Compact(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := l.mainWorker(&turn{stop: stop}, false)
	w.model.Model = cmp.Or(l.Models.Current(), config.DefaultModel)
	return w.window.Compact(ctx, false)
}

// ContextUse breaks the window down, in tokens. All but Measured and Window are estimates.
type ContextUse struct {
	System, History, Tools, Skills, Measured, Window int
	Files                                            string // the settings, instructions and skills that were loaded, one on a line
}

// Context says what the next request would hold.
func (l *Loop) Context() ContextUse {
	w, skills := l.mainWorker(&turn{}, false), 0
	if w.offers("load_skill") {
		skills = len(w.briefing.SkillList)
	}
	_, measured := w.history.Used(w.model.Fixed)
	const perToken = models.CharsPerToken
	return ContextUse{
		System: (len(w.system) - skills) / perToken, Skills: skills / perToken,
		Tools: (w.model.Fixed - len(w.system)) / perToken, History: history.Size(w.history.All()...) / perToken,
		Measured: measured, Window: l.Models.Window(l.Models.Current()),
		Files: strings.Join(slices.Concat(l.Prompts.Policy.Files(), w.instructionFiles(), w.briefing.SkillFiles), "\n"),
	}
}

// maxSubagents is how many run at once.
const maxSubagents = 4

// spawn runs the tasks, a few at a time, and returns their reports in task order.
func (w *worker) spawn(ctx context.Context, tasks []call.Subtask) call.Result {
	reports := make([]string, len(tasks))
	var succeeded atomic.Bool
	slots := make(chan struct{}, maxSubagents)
	var group sync.WaitGroup
	for i, task := range tasks {
		name := fmt.Sprintf("%d/%d", i+1, len(tasks))
		child := &worker{
			knowledge: newKnowledge(w.session, w.briefing), loop: w.loop, turn: w.turn, history: new(history.History),
			caller: w.caller.Child(name, task.ReadOnly()), name: name, parent: w.current,
		}
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			report, err := child.work(ctx, task)
			if err != nil {
				report = err.Error()
				child.progress(report, true)
			} else {
				succeeded.Store(true)
				child.progress("done: "+store.Abridge(task.Prompt, 60), true)
			}
			reports[i] = fmt.Sprintf("## Task %d (%s)\n%s", i+1, task.Type, report)
		})
	}
	group.Wait()
	return call.Result{Text: strings.Join(shorten.Together(reports, call.MaxResult), "\n\n"), Failed: !succeeded.Load()}
}

// work takes a sub-agent from its task to its report.
func (w *worker) work(ctx context.Context, task call.Subtask) (string, error) {
	if err := event.Interrupted(ctx); err != nil {
		return "", err
	}
	w.prepare()
	w.history.Add(llm.Message{Role: llm.User, Content: task.Prompt + w.loop.Prompts.TurnNote(w.reader())})
	announcement, err := w.chooseModel(ctx, task.Prompt)
	var outcome Outcome
	if err == nil {
		w.progress(strings.TrimSpace(task.Type+": "+store.Abridge(task.Prompt, 60)+" "+announcement), false)
		outcome, err = w.answer(ctx)
	}
	switch {
	case err != nil:
		return "", cmp.Or(event.Interrupted(ctx), fmt.Errorf("failed: %w", err))
	case outcome.StopReason != EndTurn:
		return outcome.Text + "\n[This sub-agent stopped at a limit: " + outcome.StopReason + "]", nil
	}
	return outcome.Text, nil
}

func (w *worker) progress(text string, ended bool) {
	if !w.isMain() {
		text = "[" + w.name + "] " + text
	}
	w.loop.Out.Show(event.Event{Kind: event.Progress, ID: w.parent, Text: text, Ended: ended})
}
