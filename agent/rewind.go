package agent

import (
	"fmt"
	"strings"

	"crucible/store"
)

// RewindOptions say how far back to go, and with what.
type RewindOptions struct {
	Turn                int // counted from 1; 0 is the last
	Files, Conversation bool
	Force               bool // also restore files that someone else has changed since
}

// A ChangedError names the files that keep a rewind from going ahead without Force.
type ChangedError struct{ Paths []string }

func (e *ChangedError) Error() string {
	return "nothing was rewound, as these files were changed by someone else since: " + strings.Join(e.Paths, ", ")
}

// Rewind goes back to just before a turn, and reports what it did and what it could not undo.
func (a *Agent) Rewind(options RewindOptions) (string, error) {
	a.awaitPostWrite(a.life, "/")
	return a.rewind(a.currentSession(), options)
}

// RewindSession is Rewind for a stored session. The agent need not be started, so no hook runs.
func (a *Agent) RewindSession(id string, options RewindOptions) (string, error) {
	session, _, err := a.openStored(id)
	if err != nil {
		return "", storageError(err)
	}
	defer session.Close()
	return a.rewind(session, options)
}

func (a *Agent) rewind(session *store.Session, options RewindOptions) (string, error) {
	plan, err := session.PlanRewind(options.Turn)
	if err != nil {
		return "", err
	}
	if !options.Files {
		plan.Files = nil
	}
	if len(plan.Files) > 0 && a.options.Inspect {
		return "", fail(CodeUsage, "--inspect writes nothing, so it cannot restore files")
	}
	var changed []string
	for _, file := range plan.Files {
		if file.Changed && !options.Force {
			changed = append(changed, a.Roots().Show(file.Path))
		}
	}
	if changed != nil {
		return "", &ChangedError{changed}
	}
	if err := plan.Restore(); err != nil {
		return "", fmt.Errorf("%w\nThe other files are back, and the conversation is as it was. Mend the cause and rewind again, or rewind only the conversation", err)
	}
	past, err := plan.Record(options.Files, options.Conversation)
	if err != nil && len(plan.Files) > 0 {
		return "", fail(CodeStorage, "the files are back, but the session could not record that: %w. Make room, and rewind again", err)
	} else if err != nil {
		return "", storageError(err)
	}
	if options.Conversation {
		next := lastNext(past.Messages)
		a.setState(session, "idle", next)
		a.mu.Lock()
		a.history, a.next = resumed(past), next
		a.mu.Unlock()
	}
	return a.describeRewind(plan, options), nil
}

func (a *Agent) describeRewind(plan *store.Rewind, options RewindOptions) string {
	what := "files and conversation"
	if !options.Files {
		what = "conversation"
	} else if !options.Conversation {
		what = "files"
	}
	lines := []string{fmt.Sprintf("Rewound the %s to before turn %d.", what, plan.Turn)}
	for _, file := range plan.Files {
		line := "  restored " + a.Roots().Show(file.Path)
		if file.Removes {
			line = "  removed  " + a.Roots().Show(file.Path)
		}
		if file.Displaced != "" {
			line += " (what it held is kept in " + file.Displaced + ")"
		}
		lines = append(lines, line)
	}
	if len(plan.Commands) > 0 {
		lines = append(lines, "What these commands did is not undone:")
	}
	for _, command := range plan.Commands {
		lines = append(lines, "  $ "+command)
	}
	return strings.Join(lines, "\n")
}
