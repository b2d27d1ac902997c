package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"crucible/agent"
	"crucible/agent/term"
)

const whereWorkflows = "put NAME.yaml in .crucible/workflows/, or in workflows/ in crucible's home"

func (c call) listWorkflows(context.Context) error {
	names, skipped := c.agent.Places().Workflows()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, name := range names {
		if workflow, err := c.agent.Places().Workflow(name); err != nil {
			fmt.Fprintf(table, "%s\tbroken\t%s\n", term.Visible(name), term.Visible(err.Error()))
		} else {
			fmt.Fprintf(table, "%s\t%s\t%d step(s)\n", term.Visible(name), workflow.Scope, len(workflow.Steps))
		}
	}
	if len(names) == 0 {
		skipped = append(skipped, "there are no workflows; "+whereWorkflows)
	}
	defer notices(skipped)
	return table.Flush()
}

// workflowSteps reads the workflow of a headless run, whole, before any step starts.
func (l *commandLine) workflowSteps(a *agent.Agent) ([]agent.Prompt, error) {
	name := l.workflow
	if name == "" {
		names, skipped := a.Places().Workflows()
		notices(skipped)
		switch {
		case slices.Contains(names, "default"):
			name = "default"
		case len(names) == 1 && l.auto:
			name = names[0]
		case len(names) == 0:
			return nil, usage("there is nothing to run: give a prompt with -p, or %s", whereWorkflows)
		default:
			return nil, usage("no workflow is named default; choose one with --workflow: %s", strings.Join(names, ", "))
		}
	}
	workflow, err := a.Places().Workflow(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, usage("%w", err)
	case err != nil:
		return nil, &agent.Error{Code: agent.CodeConfig, Err: err}
	case l.workflow == "" && l.ApproveAll && workflow.Scope == "project":
		return nil, usage("the project's workflow would run with everything approved; read %s, then name it with --workflow %s", a.Roots().Show(workflow.Path), name)
	}
	notices(workflow.Warnings)
	var prompts []agent.Prompt
	for _, step := range workflow.Steps {
		prompts = append(prompts, agent.StepPrompt(step))
	}
	return prompts, nil
}
