//go:build !linux

package sandbox

import (
	"fmt"
	"runtime"
)

// Check fails: only Linux can confine a command.
func Check(network bool) (enforced string, err error) { return "", Policy{}.confine() }

func (Policy) confine() error {
	return fmt.Errorf("the sandbox needs Linux with Landlock, and this is %s; use a container or a virtual machine, or --sandbox off", runtime.GOOS)
}
