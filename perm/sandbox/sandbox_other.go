//go:build !linux

package sandbox

import (
	"fmt"
	"os/exec"
	"runtime"
)

// These mirror the types and methods of Linux, the only system that can confine a command.
type (
	Supervisor struct {
		NoWork error
		Note   string
	}
	Run struct{}
)

func (*Supervisor) Start(Policy, *exec.Cmd) (*Run, error) { return nil, enter(nil) }
func (*Supervisor) Close()                                {}
func (*Run) Refusals() []Refusal                          { return nil }
func (*Run) Alive() bool                                  { return false }
func (*Run) End()                                         {}

// Probe fails.
func Probe() (*Supervisor, error) { return nil, enter(nil) }

// Check fails.
func Check(network bool) (enforced string, err error) {
	return "", fmt.Errorf("%w; use a container or a virtual machine, or --sandbox off", enter(nil))
}

func enter([]string) error {
	return fmt.Errorf("the sandbox needs Linux with Landlock, and this is %s", runtime.GOOS)
}
