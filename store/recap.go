package store

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"crucible/agent/proc"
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

const (
	gitTimeout   = 2 * time.Second
	maxGitOutput = 256 << 10
	maxModified  = 10
)

// A GitState is a work tree in brief. Without git, or outside a repository, it is empty.
type GitState struct {
	Branch, Commit string
	Modified       []string
}

// Repository returns the top folder of the work tree that holds dir, or "".
func Repository(dir string) string {
	for isMissing(filepath.Join(dir, ".git")) {
		if dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// ReadGit asks git about the project. It takes no lock, and runs no program that the repository
// configures: a downloaded .git folder is not to be trusted. Wrap confines git itself.
func (p Project) ReadGit(ctx context.Context, wrap func(argv []string) []string) (state GitState) {
	if Repository(p.Root) == "" {
		return state
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	var group sync.WaitGroup
	group.Go(func() {
		commit, _ := p.git(ctx, wrap, "log", "-1", "--no-show-signature", "--no-color", "--format=%h %s")
		state.Commit = strings.TrimSpace(commit)
	})
	var args []string // they switch off every content filter, which status would run
	keys, safe := p.git(ctx, wrap, "config", "--list", "--name-only", "-z")
	for key := range strings.SplitSeq(keys, "\x00") {
		if strings.HasPrefix(key, "filter.") {
			args, safe = append(args, "-c", key+"="), safe && !strings.Contains(key, "=") // -c cannot name one with =
		}
	}
	if safe {
		args = append(args, "status", "--porcelain", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=all")
		status, _ := p.git(ctx, wrap, args...)
		state.Branch, state.Modified = parseStatus(status)
	}
	group.Wait()
	return state
}

// git returns the start of a command's output, and whether that is all of a command that succeeded.
func (p Project) git(ctx context.Context, wrap func([]string) []string, args ...string) (string, bool) {
	env := append(proc.Environ(), "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none")
	argv := append([]string{"git", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"}, args...)
	cmd := proc.Command(ctx, p.Root, env, wrap(argv)...)
	stdout, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		return "", false
	}
	defer context.AfterFunc(ctx, func() { stdout.Close() })()
	output, _ := io.ReadAll(io.LimitReader(stdout, maxGitOutput))
	stdout.Close()
	return string(output), cmd.Wait() == nil && len(output) < maxGitOutput
}

func parseStatus(status string) (branch string, modified []string) {
	for entry := range strings.SplitSeq(status, "\x00") {
		switch name := entry[min(len(entry), len("XY ")):]; {
		case strings.HasPrefix(entry, "## "):
			branch, _, _ = strings.Cut(strings.TrimPrefix(name, "No commits yet on "), "...")
		case strings.ContainsFunc(name, unicode.IsControl):
			modified = append(modified, strconv.Quote(name))
		case name != "":
			modified = append(modified, name)
		}
	}
	return branch, firstOf(modified, maxModified)
}

// firstOf cuts a list, and ends it with the count of the rest.
func firstOf(items []string, limit int) []string {
	if len(items) > limit {
		return append(items[:limit:limit], fmt.Sprintf("and %d more", len(items)-limit))
	}
	return items
}
