package proc

import (
	"cmp"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// Browse tries to open an http or https address in the user's browser, which outlives crucible.
// Over SSH the browser is on another machine, so the caller always shows the address too.
func Browse(address string) {
	cmd := exec.Command(cmp.Or(map[string]string{"darwin": "open"}[runtime.GOOS], "xdg-open"), address)
	cmd.Env, cmd.SysProcAttr = Environ(), &syscall.SysProcAttr{Setsid: true}
	if os.Getenv("SSH_CONNECTION") == "" {
		go cmd.Run()
	}
}
