package proc

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// maxTasks bounds the tasks that are remembered, and so those that run at once.
const maxTasks = 64

// Tasks are the scripts that run in the background. The zero value is ready to use.
type Tasks struct {
	mu     sync.Mutex
	all    []task // oldest first
	issued int
	detach chan struct{}
}

type task struct {
	id string
	*Process
}

// Add returns the id of a new task. To make room, the oldest finished one is forgotten.
func (t *Tasks) Add(p *Process) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.all) == maxTasks {
		i := slices.IndexFunc(t.all, func(old task) bool { return !old.Running() })
		if i < 0 {
			return "", fmt.Errorf("%d background tasks are running already; end one with await_task and kill", maxTasks)
		}
		t.all = slices.Delete(t.all, i, i+1)
	}
	t.issued++
	id := fmt.Sprint("t", t.issued)
	t.all = append(t.all, task{id, p})
	return id, nil
}

// Find returns the task with this id.
func (t *Tasks) Find(id string) (*Process, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var known []string
	for _, task := range t.all {
		if task.id == id {
			return task.Process, nil
		}
		known = append(known, task.id)
	}
	return nil, fmt.Errorf("there is no task %q (known: [%s]); tasks end when crucible exits", id, strings.Join(known, " "))
}

// Running describes each running task, as "t1: make".
func (t *Tasks) Running() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var running []string
	for _, task := range t.all {
		if task.Running() {
			running = append(running, task.id+": "+task.Script)
		}
	}
	return running
}

// Foreground returns a channel on which a command that is being waited for hears Detach.
func (t *Tasks) Foreground() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.detach == nil {
		t.detach = make(chan struct{})
	}
	return t.detach
}

// Detach asks one command in the foreground to become a task, and reports whether there was one.
func (t *Tasks) Detach() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case t.detach <- struct{}{}:
		return true
	default:
		return false
	}
}

// KillAll ends every running task.
func (t *Tasks) KillAll() {
	t.mu.Lock()
	all := slices.Clone(t.all)
	t.mu.Unlock()
	var group sync.WaitGroup
	for _, task := range all {
		group.Go(task.Kill)
	}
	group.Wait()
}
