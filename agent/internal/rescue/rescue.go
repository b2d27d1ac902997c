// Package rescue keeps the content of a write that failed, so that nothing is lost, and words the
// command with which the user can finish it. The copies are private, and outlast the run.
package rescue

import (
	"fmt"
	"os"
	"path/filepath"

	"crucible/agent/internal/call"
	"crucible/agent/proc"
	"crucible/perm/shell"
)

// A Keeper stores content under a file name, and returns its path.
type Keeper func(name string, content []byte) (path string, err error)

// InTempDir is the Keeper that makes a private temporary folder for each file.
func InTempDir(name string, content []byte) (string, error) {
	dir, err := proc.TempDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	return path, os.WriteFile(path, content, 0o600)
}

// OldContent keeps what a damaged file held, and adds to failure where that is.
func OldContent(keep Keeper, old call.Content, failure error) error {
	kept, err := keep(filepath.Base(old.Path), []byte(old.Text))
	if err != nil {
		return fmt.Errorf("%w. No copy could be kept: %v", failure, err)
	}
	return fmt.Errorf("%w. The old content is kept in %s", failure, kept)
}

// NewContent keeps text that the system would not let crucible write or append. It returns the
// command that installs it, and failure with that command added.
func NewContent(keep Keeper, old call.Content, text string, appends bool, failure error) (command string, _ error) {
	kept, err := keep(filepath.Base(old.Path), []byte(text))
	if err != nil {
		return "", fmt.Errorf("%w. No copy could be kept: %v", failure, err)
	}
	from, to, dir := shell.Quote(kept), shell.Quote(old.Path), filepath.Dir(old.Path)
	command = "sudo cp " + from + " " + to
	if appends {
		command = "sudo tee -a " + to + " < " + from
	} else if !old.Exists && old.Whole { // cp would give a new file the mode of the private one
		command += " && sudo chmod 644 " + to
		if _, err := os.Stat(dir); err != nil {
			command = "sudo mkdir -p " + shell.Quote(dir) + " && " + command
		}
	}
	return command, fmt.Errorf("%w. The new content is kept in a private file. The user can install it with:\n%s", failure, command)
}
