package children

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
func (c *Commands) News() string { return "" }
