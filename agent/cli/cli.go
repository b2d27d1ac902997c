// Package cli reads the command line, and hands over to a front end or a subcommand.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	xterm "golang.org/x/term"

	"crucible/agent"
	"crucible/agent/headless"
	"crucible/agent/proc"
	"crucible/agent/repl"
	"crucible/perm/sandbox"
)

// exitDeadline is how long a headless run that was told to stop may take, even if it is stuck
// writing to a pipe that nobody reads.
const exitDeadline = 1900 * time.Millisecond

// Build is what was stamped into the binary.
type Build struct{ Version, DefaultURL, UpdateURL string }

// Main runs crucible with os.Args, and returns its exit status: 0 or 1.
func Main(args []string, build Build) int {
	sandbox.Enter(args)
	line, err := parse(args[1:])
	switch {
	case err != nil:
		headless.Fail(err, line.streamJSON)
		return 1
	case line.help:
		fmt.Print(helpFor(line.words, userLanguage()))
		return 0
	case line.version:
		fmt.Println(build.Version)
		return 0
	}
	line.Version, line.DefaultURL, line.UpdateURL, line.Environ = build.Version, build.DefaultURL, build.UpdateURL, os.Environ()

	ctx := proc.UntilSignal(context.Background())
	if line.timeout > 0 {
		expired := &agent.Error{Code: agent.CodeTimeout, Err: fmt.Errorf("the run reached --timeout %v; raise it and use --continue to go on", line.timeout)}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, line.timeout, expired)
		defer cancel()
	}
	if err = line.run(ctx); err == nil {
		return 0
	} else if err != errReported {
		headless.Fail(err, line.streamJSON)
	}
	return 1
}

// errReported is a failure that a front end has already told the user about.
var errReported = usage("failed")

func (l *commandLine) run(ctx context.Context) error {
	if len(named(l.words)) > 0 {
		return l.runSubcommand(ctx)
	}
	var warnings []string
	if l.yolo && l.auto {
		l.auto, warnings = false, []string{"--yolo wins over --auto, which is ignored"}
	}
	switch talks := !l.auto && !l.hasPrompt && !l.stdin && !l.streamJSON && isTerminal(os.Stdin) && isTerminal(os.Stdout); {
	case talks && l.check != "":
		return errCheckNeedsRun
	case talks:
		if err := repl.Run(ctx, l.Options, repl.Start{
			Continue: l.resumeLatest, Pick: l.pick, Session: l.session, Prompt: strings.Join(l.words, " "),
			Workflow: l.workflow, Yolo: l.yolo, Notices: warnings,
		}); err != nil {
			return &agent.Error{Code: agent.Code(err), Err: errors.New(userLanguage().Message(err.Error()))}
		}
		return nil
	case len(l.words) > 0:
		return usage("unknown command %q; without a terminal a prompt goes behind -p, and crucible --help lists the rest", l.words[0])
	}
	notices(warnings)
	return l.runHeadless(ctx)
}

func (l *commandLine) runHeadless(ctx context.Context) error {
	if l.pick {
		return usage("--resume needs a terminal to pick from; give it an id, or use --continue")
	}
	l.ApproveAll = l.ApproveAll || l.yolo
	dropped := ""
	job := headless.Job{
		Session: l.session, Continue: l.resumeLatest, JSON: l.streamJSON, Strict: l.strict || l.auto, Check: l.check,
		Dropped: func() string { return dropped },
		Prompts: func(a *agent.Agent) ([]agent.Prompt, error) {
			if l.auto || l.workflow != "" {
				return l.workflowSteps(a)
			}
			text, silent, err := l.joinInputs(ctx)
			if silent {
				dropped = "stdin was silent, and was left out; --stdin waits for it"
			}
			if err == errNoPrompt && l.yolo && !l.hasPrompt {
				return l.workflowSteps(a)
			}
			return []agent.Prompt{{Text: text}}, cmp.Or(agent.Stopped(ctx), err)
		},
	}
	defer context.AfterFunc(ctx, func() { time.AfterFunc(exitDeadline, func() { os.Exit(1) }) })()
	if !headless.Run(ctx, l.Options, job) {
		return errReported
	}
	return nil
}

func isTerminal(file *os.File) bool { return xterm.IsTerminal(int(file.Fd())) }

func usage(format string, args ...any) error {
	return &agent.Error{Code: agent.CodeUsage, Err: fmt.Errorf(format, args...)}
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
