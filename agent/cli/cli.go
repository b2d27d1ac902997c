// Package cli reads the command line, and hands over to a front end or a subcommand.
package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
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
	"crucible/store/jsonc"
)

const (
	// exitDeadline is how long a headless run that was told to stop may take, even if it is stuck
	// writing to a pipe that nobody reads.
	exitDeadline = 1900 * time.Millisecond
	maxInput     = 4 << 20
	silentStdin  = 3 * time.Second
	forEver      = math.MaxInt64
)

var (
	errReported = usage("failed") // a front end has already told the user
	errNoPrompt = usage("there is no prompt; give one with -p PROMPT, --prompt-file FILE or on stdin, or run crucible in a terminal")
	errSilent   = errors.New("stdin was silent for 3 s and is left out; --stdin waits for it")
)

// Build is what was stamped into the binary.
type Build struct{ Version, DefaultURL, UpdateURL string }

// Main runs crucible with os.Args, and returns its exit status: 0 or 1.
func Main(args []string, build Build) int {
	sandbox.Enter(args)
	line, err := parse(args[1:])
	switch {
	case err != nil:
	case line.help:
		fmt.Print(helpFor(line.words, userLanguage()))
	case line.version:
		fmt.Println(build.Version)
	default:
		line.Version, line.DefaultURL, line.UpdateURL, line.Environ = build.Version, build.DefaultURL, build.UpdateURL, os.Environ()
		err = line.run(proc.UntilSignal(context.Background()))
	}
	if err == nil {
		return 0
	} else if err != errReported {
		headless.Fail(err, line.streamJSON)
	}
	return 1
}

func (l *commandLine) run(ctx context.Context) error {
	if l.timeout > 0 {
		expired := fmt.Errorf("the run reached --timeout %v; raise it and use --continue to go on", l.timeout)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, l.timeout, &agent.Error{Code: agent.CodeTimeout, Err: expired})
		defer cancel()
	}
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
	job := headless.Job{
		Session: l.session, Continue: l.resumeLatest, JSON: l.streamJSON, Strict: l.strict || l.auto, Check: l.check,
		Prompts: func(a *agent.Agent) ([]agent.Prompt, error) {
			if l.auto || l.workflow != "" {
				return l.workflowSteps(a)
			}
			text, err := l.joinInputs(ctx)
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

// joinInputs joins the prompt of the command line and piped input.
func (l *commandLine) joinInputs(ctx context.Context) (prompt string, err error) {
	prompt = l.prompt
	fromStdin := l.promptFile == "-" || l.promptFile == "/dev/stdin"
	if l.promptFile != "" && !fromStdin {
		// The file may be a FIFO, as with <(command), and even opening that can block.
		prompt, err = readInput(ctx, "--prompt-file", forEver, func() (*os.File, error) { return os.Open(l.promptFile) })
		if err != nil {
			return "", err
		}
	}
	wait := l.stdin || fromStdin || !l.hasPrompt && !l.yolo && !isTerminal(os.Stdin)
	piped, err := readStdin(ctx, wait)
	if err == errSilent && l.strict {
		return "", &agent.Error{Code: agent.CodeIncomplete, Err: fmt.Errorf("incomplete: %w", err)}
	} else if err == errSilent {
		headless.Notice(err.Error())
	} else if err != nil {
		return "", err
	}
	if prompt != "" && piped != "" {
		prompt += "\n\n"
	}
	if prompt += piped; strings.TrimSpace(prompt) == "" {
		return "", errNoPrompt
	}
	return prompt, nil
}

// readStdin returns the piped input. Unless it was asked for, it may be the list that a loop such
// as "while read f; do crucible -p ...; done" is going through.
func readStdin(ctx context.Context, asked bool) (string, error) {
	open := func() (*os.File, error) { return os.Stdin, nil }
	info, err := os.Stdin.Stat()
	switch {
	case err != nil || info.IsDir() || !asked && info.Mode()&fs.ModeCharDevice != 0:
		return "", nil
	case asked:
		return readInput(ctx, "stdin", forEver, open)
	}
	if offset, _ := os.Stdin.Seek(0, io.SeekCurrent); info.Mode().IsRegular() && offset > 0 {
		if offset < info.Size() {
			headless.Notice("stdin is a file that another program is partway through, and is left to it; --stdin takes the rest")
		}
		return "", nil
	}
	// A pipe does not tell who else reads it, but one that was made for this run is not the parent's input.
	parents, err := os.Stat(fmt.Sprintf("/proc/%d/fd/0", os.Getppid()))
	shared := !info.Mode().IsRegular() && (err != nil || os.SameFile(info, parents))
	piped, err := readInput(ctx, "stdin", silentStdin, open)
	if piped != "" && shared {
		headless.Notice(fmt.Sprintf("all of stdin (%d bytes) was taken as input to the prompt; in a loop that reads a list, add </dev/null", len(piped)))
	}
	return piped, err
}

// readInput reads a file to its end. It gives up if patience runs out before the first byte.
func readInput(ctx context.Context, name string, patience time.Duration, open func() (*os.File, error)) (string, error) {
	var data []byte
	silence, done := time.NewTimer(patience), make(chan error, 1)
	go func() {
		file, err := open()
		if err == nil {
			reader := bufio.NewReader(file)
			_, unread := reader.Peek(1)
			if silence.Stop(); unread != io.EOF {
				data, err = io.ReadAll(io.LimitReader(reader, maxInput+1))
			}
		}
		done <- err
	}()
	select {
	case <-silence.C:
		return "", errSilent
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		if err != nil {
			return "", usage("cannot read %s: %w", name, err)
		} else if len(data) > maxInput {
			return "", usage("%s has more than 4 MB; save it in a file, and name that in the prompt", name)
		}
		return jsonc.Text(data), nil
	}
}
