package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"crucible/agent/tool"
	"crucible/llm"
	"crucible/store"
)

const maxSubagents = 4

// spawn runs the tasks, a few at a time, and returns their reports in task order.
func (w *worker) spawn(ctx context.Context, tasks []tool.Subtask) tool.Result {
	reports := make([]string, len(tasks))
	var succeeded atomic.Bool
	slots := make(chan struct{}, maxSubagents)
	var group sync.WaitGroup
	for i, task := range tasks {
		child := &worker{
			Agent: w.Agent, turn: w.turn, session: w.session, history: &history{}, readOnly: w.readOnly || task.ReadOnly(),
			name: fmt.Sprintf("%d/%d", i+1, len(tasks)), parent: w.current,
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
	return tool.Result{Text: strings.Join(shareOut(reports, tool.MaxResult), "\n\n"), Failed: !succeeded.Load()}
}

// work takes a sub-agent from its task to its report.
func (w *worker) work(ctx context.Context, task tool.Subtask) (string, error) {
	if err := interruption(ctx); err != nil {
		return "", err
	}
	w.equip(w.fileTools())
	w.history.add(llm.Message{Role: llm.User, Content: task.Prompt})
	announcement, err := w.chooseModel(ctx, task.Prompt)
	var outcome Outcome
	if err == nil {
		w.progress(strings.TrimSpace(task.Type+": "+store.Abridge(task.Prompt, 60)+" "+announcement), false)
		outcome, err = w.loop(ctx)
	}
	switch {
	case err != nil:
		return "", cmp.Or(interruption(ctx), fmt.Errorf("failed: %w", err))
	case outcome.StopReason != EndTurn:
		return outcome.Text + "\n[This sub-agent stopped at a limit: " + outcome.StopReason + "]", nil
	}
	return outcome.Text, nil
}

func (w *worker) progress(text string, ended bool) {
	if !w.isMain() {
		text = "[" + w.name + "] " + text
	}
	w.show(Event{Kind: Progress, ID: w.parent, Text: text, Ended: ended})
}
