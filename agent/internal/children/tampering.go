package children

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"crucible/agent/diff"
	"crucible/agent/internal/event"
	"crucible/agent/internal/gitwatch"
	"crucible/agent/internal/rescue"
	"crucible/perm/sandbox"
)

// Own runs a change that crucible makes to the project itself, so that no command is blamed for it.
func (c *Children) Own(change func()) {
	c.confined.Lock()
	defer c.confined.Unlock()
	c.confined.watch.Accept(change)
}

// changes returns what has happened to the watched files. If nothing has, and no writer was alive
// when it began to look, the watch ends: from then on, a change is a person's own.
func (s *confined) changes() []gitwatch.Change {
	s.Lock()
	defer s.Unlock()
	s.writers = slices.DeleteFunc(s.writers, func(run *sandbox.Run) bool { return !run.Alive() })
	changes := s.watch.Changes()
	if len(changes) == 0 && len(s.writers) == 0 && s.releaseDenies != nil {
		s.releaseDenies()
		s.watch, s.releaseDenies = gitwatch.Watch{}, nil
	}
	return changes
}

// settle undoes the changes, or keeps them. What cannot be undone is kept, so that it is told once.
func (s *confined) settle(changes []gitwatch.Change, undo bool) (err error) {
	s.Lock()
	defer s.Unlock()
	if undo {
		err = s.watch.Undo()
		changes = s.watch.Changes()
	}
	if !undo || err != nil {
		s.watch.Keep(changes)
	}
	return err
}

func (c *Children) describe(changes []gitwatch.Change) (description, difference string) {
	var names []string
	var lines strings.Builder
	for i, change := range changes {
		names = append(names, fmt.Sprintf("%s %q", change.How, c.policy.Roots().Show(change.Path)))
		fmt.Fprintln(&lines, names[i])
		for _, line := range diff.Unified(change.Old, change.New, 1) {
			fmt.Fprintf(&lines, "%c %s\n", line.Op, line.Text)
		}
	}
	return "a command under work " + someOf(names, 10), lines.String()
}

// Review deals with what confined commands have done to git's hooks and config and to .crucible/,
// and returns what the model should be told of that. Unless the user says to keep it, it is undone.
func (c *Children) Review(ctx context.Context, front event.Front) (note string) {
	for range 3 { // the next round ends the watch, or finds what came meanwhile
		changes := c.confined.changes()
		if len(changes) == 0 {
			break
		}
		description, difference := c.describe(changes)
		undo := front.Undo == nil || ctx.Err() != nil || front.Undo(ctx, description, difference) || ctx.Err() != nil
		if err := c.confined.settle(changes, undo); err != nil {
			c.out.Noticef("%s, and not all of that could be undone: %v", description, err)
		} else if undo {
			c.out.Noticef("%s; that was undone, since git and crucible run what these files name", description)
			note = "This was undone: " + description + ". To change git's hooks or config, or .crucible/, call bash with outside and a reason."
		}
	}
	return note
}

// reviewAtExit keeps a copy of what it undoes: a person may have made the change while a task ran.
func (c *Children) reviewAtExit() {
	if changes := c.confined.changes(); len(changes) > 0 {
		_, difference := c.describe(changes)
		c.Review(context.Background(), event.Front{})
		if path, err := rescue.InTempDir("undone.diff", []byte(difference)); err == nil {
			c.out.Noticef("if that change was yours, it is in %s", path)
		}
	}
}
