// Package hooks runs the shell commands that the user, or a trusted project, has tied to events.
//
// A pre-bash hook can veto a command, and a PostToolUse hook can add to a result. The others run in
// the background, and their failures are notices. Values reach a hook through its environment only.
// Post-write hooks may change the file, so whoever needs it calls AwaitWrites first.
package hooks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"crucible/agent/internal/event"
	"crucible/agent/internal/shorten"
	"crucible/agent/proc"
	"crucible/perm"
	"crucible/store"
)

// The events. eventNamed knows their other names.
const (
	PreBash          = "pre-bash"
	PostWrite        = "pos-escrita"
	PostToolUse      = "PostToolUse"
	SessionStart     = "SessionStart"
	UserPromptSubmit = "UserPromptSubmit"
	PostTurn         = "pos-turno"
	PreCompact       = "PreCompact"
)

const (
	timeout   = 60 * time.Second
	maxOutput = 1200 // bytes of a failed hook's stderr
)

// Info describes a hook. Event is as the user wrote it, and Source is user or project.
type Info struct{ Event, Command, Source string }

type hook struct {
	Info
	shell func() proc.Shell
}

// Hooks is safe for concurrent use once they have been added. The zero value has none.
type Hooks struct {
	life       context.Context // ends the hooks in the background
	out        *event.Sink
	list       []Info
	byEvent    map[string][]hook
	background sync.WaitGroup
	writing    sync.Map // from a file to a channel that is closed when its post-write hooks have ended
}

// New returns a set without hooks.
func New(life context.Context, out *event.Sink) *Hooks {
	return &Hooks{life: life, out: out, byEvent: map[string][]hook{}}
}

// eventNamed returns the event that a name in the settings stands for, or "".
func eventNamed(name string) string {
	if slices.Contains([]string{PreBash, PostWrite, PostToolUse, SessionStart, UserPromptSubmit, PostTurn, PreCompact}, name) {
		return name
	}
	return map[string]string{"post-write": PostWrite, "post-turn": PostTurn, "Stop": PostTurn}[name]
}

// Add takes the hooks of one settings file, and the shell that they run in.
func (h *Hooks) Add(byEvent map[string][]store.Hook, source string, shell func() proc.Shell) {
	for _, name := range slices.Sorted(maps.Keys(byEvent)) {
		known := eventNamed(name)
		if known == "" {
			h.out.Noticef("unknown hook event %q in the %s's settings; the events are pre-bash, post-write, PostToolUse, "+
				"SessionStart, UserPromptSubmit, post-turn and PreCompact", name, source)
			continue
		}
		for _, written := range byEvent[name] {
			if strings.TrimSpace(written.Command) == "" {
				h.out.Noticef("a %s hook in the %s's settings has no \"command\", and is skipped", name, source)
			} else {
				info := Info{name, written.Command, source}
				h.list, h.byEvent[known] = append(h.list, info), append(h.byEvent[known], hook{info, shell})
			}
		}
	}
}

// List describes the hooks in force.
func (h *Hooks) List() []Info { return slices.Clone(h.list) }

// Has reports whether an event has a hook.
func (h *Hooks) Has(name string) bool { return len(h.byEvent[name]) > 0 }

// Run runs an event's hooks in order, and returns their failures.
func (h *Hooks) Run(ctx context.Context, sessionID, name string, env ...string) error {
	var failures []error
	for _, hook := range h.byEvent[name] {
		shell := hook.shell()
		shell.StderrOnly = true
		shell.Env = slices.Concat(shell.Env, env, []string{"CRUCIBLE_EVENT=" + hook.Event, "CRUCIBLE_SESSION_ID=" + sessionID})
		if err := runOne(ctx, shell, hook.Command); err != nil {
			failures = append(failures, fmt.Errorf("the %s hook `%s` failed: %w", hook.Event, store.Abridge(hook.Command, 60), err))
		}
	}
	return errors.Join(failures...)
}

func runOne(ctx context.Context, shell proc.Shell, command string) error {
	if err := event.Interrupted(ctx); err != nil {
		return err
	}
	process, err := shell.Start(command)
	if err != nil {
		return err
	}
	status, ok := fmt.Sprintf("timed out after %gs", timeout.Seconds()), false
	if process.Wait(ctx, timeout, nil); !process.Running() {
		status, ok = process.Exit()
	} else if ctx.Err() != nil {
		status = "interrupted"
	}
	if ok {
		return nil
	}
	process.Kill()
	return errors.New(strings.TrimSpace(status + "\n" + shorten.To(process.Output(), maxOutput)))
}

// Start runs an event's hooks in the background.
func (h *Hooks) Start(sessionID, name string) {
	if h.Has(name) {
		h.background.Go(func() { h.out.Report(h.Run(h.life, sessionID, name)) })
	}
}

// AfterWrite starts the post-write hooks of a file, if there are any, and calls ended after them.
func (h *Hooks) AfterWrite(sessionID, path string, ended func()) {
	if !h.Has(PostWrite) {
		return
	}
	done := make(chan struct{})
	h.writing.Store(path, done)
	h.background.Go(func() {
		failure := h.Run(h.life, sessionID, PostWrite, "CRUCIBLE_FILE="+path)
		ended()
		h.writing.CompareAndDelete(path, done)
		close(done)
		h.out.Report(failure)
	})
}

// Writing reports whether a post-write hook is running.
func (h *Hooks) Writing() bool { return len(maps.Collect(h.writing.Range)) > 0 }

// AwaitWrites waits for the post-write hooks of a file, or of all the files under a folder.
func (h *Hooks) AwaitWrites(ctx context.Context, path string) {
	for file, done := range h.writing.Range {
		if perm.Within(path, file.(string)) {
			select {
			case <-done.(chan struct{}):
			case <-ctx.Done():
			}
		}
	}
}

// Wait returns when no hook runs in the background any more.
func (h *Hooks) Wait() { h.background.Wait() }
