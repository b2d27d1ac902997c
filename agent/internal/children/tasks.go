package children

import (
	"fmt"
	"strings"

	"crucible/agent/internal/event"
	"crucible/agent/proc"
	"crucible/store"
)

// A Task is a command in the background. Status is "still running" while it is.
type Task struct {
	ID, Command, Status string
	Running             bool
}

// List returns the running tasks and the latest finished ones, oldest first.
func (c *Commands) List() (tasks []Task) {
	for _, task := range c.Tasks.All() {
		status, _ := task.Exit()
		tasks = append(tasks, Task{task.ID, task.Script, status, task.Running()})
	}
	return tasks
}

// OutputFile returns a file with all that a task has printed, and whether it has all of that.
func (c *Commands) OutputFile(id string) (path string, whole bool, err error) {
	p, err := c.Tasks.Find(id)
	if err != nil {
		return "", false, err
	}
	path, whole = p.File()
	return path, whole, nil
}

// End ends a task for the user.
func (c *Commands) End(id string) error {
	p, err := c.Tasks.Find(id)
	if err == nil {
		p.Kill()
	}
	return err
}

// News tells the model of the tasks that have ended while it was not waiting for them, each once.
func (c *Commands) News() string {
	var lines []string
	for _, task := range c.Tasks.All() {
		if task.Running() {
			continue
		}
		if _, told := c.told.Swap(task.ID, true); !told {
			lines = append(lines, "The background task "+ending(task.ID, task.Process)+". await_task gives its output.")
		}
	}
	return strings.Join(lines, "\n")
}

// announceEnd tells the front end when a task has ended, unless that is because crucible is stopping.
func (c *Children) announceEnd(id string) {
	if p, err := c.Tasks.Find(id); err == nil {
		if <-p.Done(); !c.isStopped() {
			c.out.Show(event.Event{Kind: event.TaskEnded, Text: ending(id, p)})
		}
	}
}

func ending(id string, p *proc.Process) string {
	status, _ := p.Exit()
	return fmt.Sprintf("%s (%s) has ended: %s", id, store.Abridge(p.Script, 60), status)
}
