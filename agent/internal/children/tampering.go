package children

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"crucible/agent/diff"
	"crucible/agent/internal/event"
	"crucible/agent/internal/gitwatch"
	"crucible/agent/internal/rescue"
	"crucible/perm/sandbox"
)

// maxNamed is how many changed files a description names.
const maxNamed = 10

// watch starts to watch each folder that is not watched yet. The caller holds the lock.
func (c *Children) watch(folders []string) error {
	for _, folder := range folders {
		if c.confined.watches[folder] != nil {
			continue
		}
		watch, err := gitwatch.Start(folder)
		if err != nil {
			return err
		}
		c.confined.watches[folder] = watch
	}
	if c.confined.releaseDenies == nil {
		c.confined.releaseDenies = c.policy.GuardDenies()
	}
	return nil
}

// Own runs a change that crucible makes to the project itself, so that no command is blamed for it.
func (c *Children) Own(change func()) {
	c.confined.mu.Lock()
	defer c.confined.mu.Unlock()
	for _, watch := range c.confined.watches {
		inner := change
		change = func() { watch.Accept(inner) }
	}
	change()
}

// A tampering is what commands have done to the watched files.
type tampering struct {
	changes           map[*gitwatch.Watch][]gitwatch.Change
	description, diff string
}

// findTampering ends the watch if it finds none, and no writer was alive when it began to look.
// From then on, a change is a person's own.
func (c *Children) findTampering() (found tampering) {
	c.confined.mu.Lock()
	defer c.confined.mu.Unlock()
	c.confined.writers = slices.DeleteFunc(c.confined.writers, func(run *sandbox.Run) bool { return !run.Alive() })
	found.changes = map[*gitwatch.Watch][]gitwatch.Change{}
	var names []string
	var lines strings.Builder
	for _, folder := range slices.Sorted(maps.Keys(c.confined.watches)) {
		watch := c.confined.watches[folder]
		for _, change := range watch.Changes() {
			name := fmt.Sprintf("%s %q", change.How, c.policy.Roots().Show(change.Path))
			names, found.changes[watch] = append(names, name), append(found.changes[watch], change)
			fmt.Fprintln(&lines, name)
			for _, line := range diff.Unified(change.Old, change.New, 1) {
				fmt.Fprintf(&lines, "%c %s\n", line.Op, line.Text)
			}
		}
	}
	if len(names) > maxNamed {
		names = append(names[:maxNamed], fmt.Sprintf("and %d more", len(names)-maxNamed))
	}
	if len(names) > 0 {
		found.description, found.diff = "a command under work "+strings.Join(names, ", "), lines.String()
	} else if len(c.confined.writers) == 0 && c.confined.releaseDenies != nil {
		clear(c.confined.watches)
		c.confined.releaseDenies()
		c.confined.releaseDenies = nil
	}
	return found
}

// settle undoes a tampering, or keeps it.
func (c *Children) settle(found tampering, undo bool) (err error) {
	c.confined.mu.Lock()
	defer c.confined.mu.Unlock()
	for watch, changes := range found.changes {
		if !undo {
			watch.Keep(changes)
		} else if failure := watch.Undo(); failure != nil {
			err = failure
			watch.Keep(watch.Changes()) // so that it is told once
		}
	}
	return err
}

// Review deals with what confined commands have done to git's hooks and config and to .crucible/,
// and returns what the model should be told of that. Unless the user says to keep it, it is undone.
func (c *Children) Review(ctx context.Context, front event.Front) (note string) {
	for range 3 { // the next round ends the watch, or finds what came meanwhile
		found := c.findTampering()
		if found.description == "" {
			break
		}
		undo := front.Undo == nil || ctx.Err() != nil || front.Undo(ctx, found.description, found.diff) || ctx.Err() != nil
		if err := c.settle(found, undo); err != nil {
			c.out.Noticef("%s, and that could not be undone: %v", found.description, err)
		} else if undo {
			c.out.Noticef("%s; that was undone, since git and crucible run what these files name", found.description)
			note = "This was undone: " + found.description + ". To change git's hooks or config, or .crucible/, call bash with outside and a reason."
		}
	}
	return note
}

// reviewAtExit keeps a copy of what it undoes: a person may have made the change while a task ran.
func (c *Children) reviewAtExit() {
	if found := c.findTampering(); found.description != "" {
		c.Review(context.Background(), event.Front{})
		if path, err := rescue.InTempDir("undone.diff", []byte(found.diff)); err == nil {
			c.out.Noticef("if that change was yours, it is in %s", path)
		}
	}
}
