package sandbox

import (
	"errors"
	"os/exec"
)

// A Supervisor starts confined commands, and answers the calls that the kernel cannot judge alone.
type Supervisor struct {
	NoWork error  // why a Policy with Work cannot start here, or nil
	Note   string // what the user should know about work on this system, or ""
}

// A Run is a started command and all its descendants.
type Run struct{}

var errUnfinished = errors.New("this build has no supervisor")

// Probe returns a Supervisor, or says why this system cannot confine.
func Probe() (*Supervisor, error) { return nil, errUnfinished }

// Start starts cmd under the policy.
func (*Supervisor) Start(Policy, *exec.Cmd) (*Run, error) { return nil, errUnfinished }

// Close ends all that the Supervisor's commands left running.
func (*Supervisor) Close() {}

// Refusals returns what was refused so far.
func (*Run) Refusals() []Refusal { return nil }

// End kills every process of the run.
func (*Run) End() {}
