package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"crucible/agent/tool"
	"crucible/llm"
	"crucible/store"
)

const maxSubagents = 4

// spawn runs the tasks, a few at a time, and returns their reports in task order.
func (w *worker) spawn(ctx context.Context, tasks []tool.Subtask) tool.Result {
	reports, failures := make([]string, len(tasks)), make([]error, len(tasks))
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
			reports[i], failures[i] = child.work(ctx, task)
			if failures[i] != nil {
				child.progress(failures[i].Error(), true)
			} else {
				child.progress("done: "+store.Abridge(task.Prompt, 60), true)
			}
		})
	}
	group.Wait()

	result := tool.Result{Failed: true}
	var sections []string
	for i, report := range reports {
		if failures[i] != nil {
			report = failures[i].Error()
		} else {
			result.Failed = false
		}
		sections = append(sections, fmt.Sprintf("## Task %d (%s)\n%s", i+1, tasks[i].Type, shorten(report, tool.MaxResult/len(tasks)-100)))
	}
	result.Text = strings.Join(sections, "\n\n")
	return result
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
