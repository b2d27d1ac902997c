package loop

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"crucible/agent/internal/call"
	"crucible/agent/internal/event"
	"crucible/agent/internal/history"
	"crucible/agent/internal/shorten"
	"crucible/agent/internal/tools"
	"crucible/llm"
	"crucible/store"
)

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
			loop: w.loop, turn: w.turn, session: w.session, history: new(history.History),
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
	w.prepare(tools.NewFiles(), w.loop.knowledge().briefing)
	w.history.Add(llm.Message{Role: llm.User, Content: task.Prompt + w.loop.Prompts.TurnNote(ctx, w.reader())})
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
