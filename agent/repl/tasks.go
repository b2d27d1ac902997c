package repl

import (
	"strings"

	"crucible/agent"
	"crucible/agent/term"
)

// tasks is /tasks.
func (r *repl) tasks(args string) {
	words := strings.Fields(args)
	if len(words) == 1 && words[0] != "show" && words[0] != "end" {
		words = []string{"show", words[0]}
	}
	switch {
	case len(words) == 0:
		var rows [][]string
		for _, task := range r.agent.Tasks() {
			rows = append(rows, []string{task.ID, r.language.Message(task.Status), term.Clip(task.Command, longestCallLine)})
		}
		if r.list(rows, "No background tasks. Ctrl+B makes one of a running command."); rows != nil {
			r.detail("/tasks show ID prints a task's output, and /tasks end ID ends it.")
		}
	case len(words) == 2 && words[0] == "show":
		if path, whole, err := r.agent.TaskOutput(taskID(words[1])); !r.failed(err) {
			r.printFile(path, whole)
		}
	case len(words) == 2 && (words[0] == "end" || words[0] == "kill" || words[0] == "stop"):
		r.failed(r.agent.EndTask(taskID(words[1])))
	default:
		r.warn("Use /tasks alone, or with show ID or end ID.")
	}
}

// taskID takes a bare number for that task's id.
func taskID(typed string) string { return "t" + strings.TrimPrefix(typed, "t") }

func (r *repl) announceTask(ended agent.Event) {
	r.say(term.Yellow.Paint("● ") + term.Clip(oneLine(r.language.Message(ended.Text)), 2*longestCallLine))
}

// leave ends the REPL, and asks first if that would end tasks.
func (r *repl) leave(string) {
	if tasks := r.agent.Status().Tasks; len(tasks) > 0 {
		r.warn("Leaving ends these background tasks:")
		for _, task := range tasks {
			r.say("  " + term.Clip(oneLine(task), longestCallLine))
		}
		if r.confirm(r.ctx, r.t("Leave anyway?"), "end them and leave", "stay").key != "y" {
			r.remark("The tasks go on. /tasks lists them.")
			return
		}
	}
	r.stop(errQuit)
}
