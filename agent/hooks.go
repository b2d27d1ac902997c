package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"crucible/agent/proc"
	"crucible/perm"
	"crucible/store"
)

// The events. eventOf knows their other names.
const (
	preBash          = "pre-bash"
	postWrite        = "pos-escrita"
	postToolUse      = "PostToolUse"
	sessionStart     = "SessionStart"
	userPromptSubmit = "UserPromptSubmit"
	postTurn         = "pos-turno"
	preCompact       = "PreCompact"
)

const (
	hookTimeout   = 60 * time.Second
	maxHookOutput = 1200
)

// HookInfo describes a hook. Event is as the user wrote it, and Source is user or project.
type HookInfo struct{ Event, Command, Source string }

type hooks struct {
	all       []HookInfo
	observers sync.WaitGroup

	mu      sync.Mutex
	writing map[string]chan struct{} // the files whose post-write hooks are running
}

// eventOf returns the event that a name in the settings stands for, or "".
func eventOf(name string) string {
	switch name {
	case "post-write":
		return postWrite
	case "post-turn", "Stop":
		return postTurn
	case preBash, postWrite, postToolUse, sessionStart, userPromptSubmit, postTurn, preCompact:
		return name
	}
	return ""
}

func (a *Agent) loadHooks() {
	if a.options.Inspect {
		return
	}
	a.hooks.writing = map[string]chan struct{}{}
	a.addHooks(a.settings().Hooks, fromUser)
	a.addHooks(a.trusted().Hooks, fromProject)
}

func (a *Agent) addHooks(byEvent map[string][]store.Hook, source string) {
	for _, name := range slices.Sorted(maps.Keys(byEvent)) {
		if eventOf(name) == "" {
			a.noticef("unknown hook event %q in the %s's settings; the events are pre-bash, post-write, PostToolUse, "+
				"SessionStart, UserPromptSubmit, post-turn and PreCompact", name, source)
			continue
		}
		for _, hook := range byEvent[name] {
			if strings.TrimSpace(hook.Command) == "" {
				a.noticef("a %s hook in the %s's settings has no \"command\", and is skipped", name, source)
				continue
			}
			a.hooks.all = append(a.hooks.all, HookInfo{name, hook.Command, source})
		}
	}
}

// Hooks lists the hooks in force.
func (a *Agent) Hooks() []HookInfo { return a.hooks.all }

func (a *Agent) hasHooks(event string) bool {
	return slices.ContainsFunc(a.hooks.all, func(hook HookInfo) bool { return eventOf(hook.Event) == event })
}

// runHooks runs an event's hooks in order, and returns their failures. Values reach a hook
// through its environment only.
func (a *Agent) runHooks(ctx context.Context, session *store.Session, event string, env ...string) error {
	var failures []error
	for _, hook := range a.hooks.all {
		if eventOf(hook.Event) != event {
			continue
		}
		shell := proc.Shell{Dir: a.project.Root}
		if hook.Source == fromProject {
			shell = a.confinedShell()
		}
		shell.StderrOnly = true
		shell.Env = slices.Concat(shell.Env, env, []string{"CRUCIBLE_EVENT=" + hook.Event, "CRUCIBLE_SESSION_ID=" + session.ID})
		if err := runHook(ctx, shell, hook.Command); err != nil {
			failures = append(failures, fmt.Errorf("the %s hook `%s` failed: %w", hook.Event, store.Abridge(hook.Command, 60), err))
		}
	}
	return errors.Join(failures...)
}

func runHook(ctx context.Context, shell proc.Shell, command string) error {
	if err := interruption(ctx); err != nil {
		return err
	}
	process, err := shell.Start(command)
	if err != nil {
		return err
	}
	status, ok := "interrupted", false
	select {
	case <-process.Done():
		if status, ok = process.Exit(); ok {
			return nil
		}
	case <-time.After(hookTimeout):
		status = fmt.Sprintf("timed out after %gs", hookTimeout.Seconds())
	case <-ctx.Done():
	}
	process.Kill()
	return errors.New(strings.TrimSpace(status + "\n" + shorten(process.Output(), maxHookOutput)))
}

// observe runs an event's hooks in the background. Close waits for them.
func (a *Agent) observe(event string) {
	if session := a.currentSession(); a.hasHooks(event) {
		a.hooks.observers.Go(func() { a.report(a.runHooks(a.life, session, event)) })
	}
}

func (a *Agent) report(failure error) {
	if failure != nil {
		a.notice(failure.Error())
	}
}

// A veto is a pre-bash hook's refusal.
type veto struct{ error }

func (w *worker) beforeCommand(ctx context.Context, command string) error {
	if err := w.runHooks(ctx, w.session, preBash, "CRUCIBLE_COMMAND="+command); err != nil {
		return &veto{fmt.Errorf("the command was vetoed and not run: %w", err)}
	}
	return nil
}

// afterWrite starts the post-write hooks. What they do to the file, such as formatting it, counts
// as part of the write when it comes to a rewind.
func (w *worker) afterWrite(path string) {
	if !w.hasHooks(postWrite) {
		return
	}
	done := make(chan struct{})
	w.hooks.mu.Lock()
	w.hooks.writing[path] = done
	w.hooks.mu.Unlock()
	w.hooks.observers.Go(func() {
		w.report(w.runHooks(w.life, w.session, postWrite, "CRUCIBLE_FILE="+path))
		w.session.Written(path)
		w.hooks.mu.Lock()
		defer w.hooks.mu.Unlock()
		delete(w.hooks.writing, path)
		close(done)
	})
}

// awaitPostWrite waits for the post-write hooks of a file, or of all the files under a folder.
func (a *Agent) awaitPostWrite(ctx context.Context, path string) {
	a.hooks.mu.Lock()
	running := maps.Clone(a.hooks.writing)
	a.hooks.mu.Unlock()
	for file, done := range running {
		if perm.Within(path, file) {
			select {
			case <-done:
			case <-ctx.Done():
			}
		}
	}
}

// afterTool runs the PostToolUse hooks, and returns what their failure adds to the result.
func (w *worker) afterTool(ctx context.Context, event Event) string {
	if !w.hasHooks(postToolUse) {
		return ""
	}
	env := []string{"CRUCIBLE_TOOL=" + event.Tool}
	if event.Path != "" {
		env = append(env, "CRUCIBLE_FILE="+event.Path)
		w.awaitPostWrite(ctx, event.Path)
	}
	err := w.runHooks(ctx, w.session, postToolUse, env...)
	if event.Change != nil {
		w.stored(w.session.Written(event.Path))
	}
	if err != nil {
		return "\n" + nudgePrefix + err.Error()
	}
	return ""
}
