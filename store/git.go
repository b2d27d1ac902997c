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
)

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
	git := func(args ...string) (string, bool) { return p.git(ctx, wrap, args) }
	var group sync.WaitGroup
	group.Go(func() {
		commit, _ := git("log", "-1", "--no-show-signature", "--no-color", "--format=%h %s")
		state.Commit = strings.TrimSpace(commit)
	})
	if args, ok := withoutFilters(git); ok {
		status, _ := git(append(args, "status", "--porcelain", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=all")...)
		state.Branch, state.Modified = parseStatus(status)
	}
	group.Wait()
	return state
}

// withoutFilters returns the options that switch off every content filter, which status would run.
func withoutFilters(git func(...string) (string, bool)) (args []string, ok bool) {
	keys, whole := git("config", "--list", "--name-only", "-z")
	for key := range strings.SplitSeq(keys, "\x00") {
		if !strings.HasPrefix(key, "filter.") {
			continue
		}
		if strings.Contains(key, "=") { // -c cannot name this one
			return nil, false
		}
		args = append(args, "-c", key+"=")
	}
	return args, whole
}

// git returns the start of a command's output, and whether that is all of a command that succeeded.
func (p Project) git(ctx context.Context, wrap func([]string) []string, args []string) (string, bool) {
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
	count := 0
	for entry := range strings.SplitSeq(status, "\x00") {
		if header, ok := strings.CutPrefix(entry, "## "); ok {
			branch, _, _ = strings.Cut(strings.TrimPrefix(header, "No commits yet on "), "...")
			continue
		}
		if len(entry) < len("XY f") {
			continue
		}
		name := entry[len("XY "):]
		if strings.ContainsFunc(name, unicode.IsControl) {
			name = strconv.Quote(name)
		}
		if count++; count <= maxModified {
			modified = append(modified, name)
		}
	}
	if count > maxModified {
		modified = append(modified, fmt.Sprintf("and %d more", count-maxModified))
	}
	return branch, modified
}
