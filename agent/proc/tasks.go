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
	all    []Task // oldest first
	issued int
	detach chan struct{}
}

// A Task is a script in the background.
type Task struct {
	ID string
	*Process
}

// Add returns the id of a new task. To make room, the oldest finished one is forgotten.
func (t *Tasks) Add(p *Process) (string, error) {
	return t.Start(func() (*Process, error) { return p, nil })
}

// Start is Add for a script that has yet to start. It calls start only if there is room.
func (t *Tasks) Start(start func() (*Process, error)) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	finished := slices.IndexFunc(t.all, func(old Task) bool { return !old.Running() })
	if len(t.all) == maxTasks && finished < 0 {
		return "", fmt.Errorf("%d background tasks are running already; end one with await_task and kill", maxTasks)
	}
	p, err := start()
	if err != nil {
		return "", err
	}
	if len(t.all) == maxTasks {
		t.all = slices.Delete(t.all, finished, finished+1)
	}
	t.issued++
	id := fmt.Sprint("t", t.issued)
	t.all = append(t.all, Task{id, p})
	return id, nil
}

// All returns the running tasks and the finished ones that are remembered, oldest first.
func (t *Tasks) All() []Task {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.all)
}

// Find returns the task with this id.
func (t *Tasks) Find(id string) (*Process, error) {
	var known []string
	for _, task := range t.All() {
		if task.ID == id {
			return task.Process, nil
		}
		known = append(known, task.ID)
	}
	return nil, fmt.Errorf("there is no task %q (known: [%s]); tasks end when crucible exits", id, strings.Join(known, " "))
}

// Running describes each running task, as "t1: make".
func (t *Tasks) Running() (running []string) {
	for _, task := range t.All() {
		if task.Running() {
			running = append(running, task.ID+": "+task.Script)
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
	var group sync.WaitGroup
	for _, task := range t.All() {
		group.Go(task.Kill)
	}
	group.Wait()
}
