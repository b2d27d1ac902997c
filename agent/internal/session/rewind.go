package session

import (
	"fmt"
	"strings"

	"crucible/agent/internal/event"
	"crucible/agent/internal/history"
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

// Rewind takes the current session back to just before a turn, and reports what it did and what it could not undo.
func (s *Sessions) Rewind(options RewindOptions) (string, error) {
	s.hooks.AwaitWrites(s.life, "/")
	return s.rewind(s.Current(), options)
}

// RewindStored is Rewind for a session that is not open.
func (s *Sessions) RewindStored(id string, options RewindOptions) (string, error) {
	session, err := s.load(id)
	if err != nil {
		return "", err
	}
	defer session.Close()
	return s.rewind(session, options)
}

func (s *Sessions) rewind(session *Session, options RewindOptions) (string, error) {
	plan, err := session.PlanRewind(options.Turn)
	if err != nil {
		return "", err
	}
	if !options.Files {
		plan.Files = nil
	}
	if len(plan.Files) > 0 && s.config.Options.Inspect {
		return "", event.Fail(event.CodeUsage, "--inspect writes nothing, so it cannot restore files")
	}
	var changed []string
	for _, file := range plan.Files {
		if file.Changed && !options.Force {
			changed = append(changed, s.roots().Show(file.Path))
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
		return "", event.Fail(event.CodeStorage, "the files are back, but the session could not record that: %w. Make room, and rewind again", err)
	} else if err != nil {
		return "", event.StorageError(err)
	}
	if options.Conversation {
		session.History.Restore(past)
		session.setNext(history.LastNext(past.Messages))
		session.saveState("idle")
	}
	return s.describeRewind(plan, options), nil
}

func (s *Sessions) describeRewind(plan *store.Rewind, options RewindOptions) string {
	what := "files and conversation"
	if !options.Files {
		what = "conversation"
	} else if !options.Conversation {
		what = "files"
	}
	lines := []string{fmt.Sprintf("Rewound the %s to before turn %d.", what, plan.Turn)}
	for _, file := range plan.Files {
		line := "  restored " + s.roots().Show(file.Path)
		if file.Removes {
			line = "  removed  " + s.roots().Show(file.Path)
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
