//go:build !linux

package sandbox

import (
	"fmt"
	"os/exec"
	"runtime"
)

// A Supervisor exists only on Linux. Here every way to confine a command fails.
type Supervisor struct {
	NoWork error
	Note   string
}

type Run struct{}

func Probe() (*Supervisor, error)                         { return nil, enter(nil) }
func (*Supervisor) Start(Policy, *exec.Cmd) (*Run, error) { return nil, enter(nil) }
func (*Supervisor) Close()                                {}
func (*Run) Refusals() []Refusal                          { return nil }
func (*Run) Alive() bool                                  { return false }

func Check(network bool) (enforced string, err error) {
	return "", fmt.Errorf("%w; use a container or a virtual machine, or --sandbox off", enter(nil))
}

func enter([]string) error {
	return fmt.Errorf("the sandbox needs Linux with Landlock, and this is %s", runtime.GOOS)
}
