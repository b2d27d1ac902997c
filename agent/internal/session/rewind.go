package session

import (
	"fmt"
	"slices"
	"strings"

	"crucible/agent/internal/event"
	"crucible/agent/internal/history"
	"crucible/agent/term"
	"crucible/store"
)

// These bound the lists of a rewind's report, for the user and for the model.
const (
	maxReported = 200
	maxTold     = 50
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
	session, err := s.load(id, false)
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
	var changed []string
	for _, file := range plan.Files {
		if s.config.Options.Inspect {
			return "", event.Fail(event.CodeUsage, "--inspect writes nothing, so it cannot restore files")
		} else if file.Changed && !options.Force {
			changed = append(changed, s.show(file.Path))
		}
	}
	if changed != nil {
		return "", &ChangedError{changed}
	}
	if options.Files {
		err = plan.Restore()
	}
	// The files with a kept copy come first, so that a long list does not hide them.
	slices.SortStableFunc(plan.Files, func(a, b store.FileUndo) int { return min(len(b.Displaced), 1) - min(len(a.Displaced), 1) })
	if err != nil {
		displaced := slices.DeleteFunc(plan.Files, func(file store.FileUndo) bool { return file.Displaced == "" })
		kept := func(file store.FileUndo) string {
			return "What " + s.show(file.Path) + " held is kept in " + term.Visible(file.Displaced)
		}
		return "", fmt.Errorf("%w\nThe other files are back, and the conversation is as it was. "+
			"Mend the cause and rewind again, or rewind only the conversation%s", err, listOf(displaced, maxReported, kept))
	}
	past, err := plan.Record(options.Files, options.Conversation)
	if err == nil && !options.Conversation && len(plan.Files) > 0 { // stored at once, since the next turn may be another process's
		note := history.Note(s.config.Mask(fmt.Sprintf("The user rewound the files to before turn %d, so what was done to them since is undone. "+
			"Read them again before you rely on them:", plan.Turn) + listOf(plan.Files, maxTold, s.describeFile)))
		session.History.Add(note)
		err = session.AddMessage(note)
	}
	if err != nil && len(plan.Files) > 0 {
		return "", event.Fail(event.CodeStorage, "the files are back, but the session could not record that: %w. Make room, and rewind again", err)
	} else if err != nil {
		return "", event.StorageError(err)
	}
	if options.Conversation {
		session.History.Restore(past)
		session.next.Store(new(history.LastNext(past.Messages)))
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
	report := fmt.Sprintf("Rewound the %s to before turn %d.", what, plan.Turn) + listOf(plan.Files, maxReported, s.describeFile)
	if !options.Files {
		report += " The files stay as they are."
	} else if len(plan.Left) > 0 {
		report += "\nThese changed too, and are left as they are, since no checkpoint holds their earlier state or shows who made them:" +
			listOf(plan.Left, maxReported, s.show)
	}
	if len(plan.Commands) > 0 {
		report += "\nThese commands may have had effects beyond the checkpoints, which are not undone:" +
			listOf(plan.Commands, maxReported, func(command string) string { return "$ " + command })
	}
	if len(plan.Commands) > 0 && len(plan.Uncovered) > 0 {
		report += "\nThe checkpoints did not look into:" + listOf(plan.Uncovered, 10, s.show)
	}
	return report
}

func (s *Sessions) describeFile(file store.FileUndo) string {
	line := "restored " + s.show(file.Path)
	if file.Removes {
		line = "removed  " + s.show(file.Path)
	}
	if file.Displaced != "" {
		line += " (what it held is kept in " + term.Visible(file.Displaced) + ")"
	}
	return line
}

// show keeps a name from passing for several lines of a report.
func (s *Sessions) show(path string) string { return term.Visible(s.roots().Show(path)) }

// listOf returns an indented line for each of the first items.
func listOf[T any](items []T, limit int, line func(T) string) (list string) {
	for _, item := range items[:min(len(items), limit)] {
		list += "\n  " + line(item)
	}
	if len(items) > limit {
		list += fmt.Sprintf("\n  and %d more", len(items)-limit)
	}
	return list
}
