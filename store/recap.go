package store

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"crucible/perm"
)

// handoffDir is the folder by which a project asks to keep its own recaps.
const handoffDir = "meta/context/handoff"

// A Recap is the trace that one turn leaves.
type Recap struct {
	Time    time.Time
	Session string
	Git     GitState
	Next    string
}

// AddRecap appends to the month's file in dir, or if dir is empty in the default folder. With
// readOnly nothing is written inside the project. A recap that cannot go there goes beside the
// sessions, and the error says why.
func (p Project) AddRecap(recap Recap, dir string, readOnly bool) error {
	name := recap.Time.Format("2006-01") + ".md"
	entry := fmt.Appendf(nil, "## %s\n- Session: %s\n- Branch: %s\n- Commit: %s\n- Modified: %s\n- Next: %s\n\n",
		recap.Time.Format(time.RFC3339), recap.Session, Abridge(recap.Git.Branch, 200), Abridge(recap.Git.Commit, 200),
		strings.Join(recap.Git.Modified, ", "), Abridge(recap.Next, 500))
	if dir == "" && !isMissing(filepath.Join(p.Root, handoffDir)) {
		dir = filepath.Join(handoffDir, "recaps")
	}
	if filepath.IsAbs(dir) {
		dir = filepath.Clean(dir)
	} else if dir != "" {
		dir = filepath.Join(p.Root, dir)
	}
	resolved, err := perm.Roots{}.Resolve(dir)
	switch {
	case dir == "" || readOnly && (perm.Within(p.Root, dir) || perm.Within(p.Root, resolved)):
		return appendTo(p.path("recaps", name), entry, 0o600)
	case err != nil:
	case !perm.Within(p.Root, dir):
		err = appendTo(filepath.Join(dir, name), entry, 0o600)
	case resolved != dir:
		err = fmt.Errorf("%s leads through a link", dir)
	default:
		err = appendTo(filepath.Join(dir, name), entry, 0o644)
	}
	if err != nil && appendTo(p.path("recaps", name), entry, 0o600) == nil {
		return fmt.Errorf("%w; it went to %s instead", err, p.path("recaps"))
	}
	return err
}
