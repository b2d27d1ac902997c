package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// lent is held while a child has the terminal. Like signals, the terminal belongs to the process.
var lent sync.Mutex

// UntilSignal returns a context that ends on SIGINT, SIGTERM or SIGHUP. A signal that was ignored
// at start stays ignored. A closed pipe becomes a write error, and no longer kills the process.
// In process 1 it also starts to collect orphans, so that they do not stay as zombies.
func UntilSignal(parent context.Context) context.Context {
	if os.Getpid() == 1 {
		go reapOrphans()
	}
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 4)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	go func() {
		defer cancel(nil)
		for sig := range signals {
			if sig != syscall.SIGPIPE && (sig != syscall.SIGINT || !terminalIsLent()) {
				cancel(fmt.Errorf("stopped by a signal (%v)", sig))
			}
		}
	}()
	return ctx
}

func terminalIsLent() bool {
	if lent.TryLock() {
		lent.Unlock()
		return false
	}
	return true
}

// Interactive runs a command that the user typed on the real terminal. Ctrl+C and Ctrl+\ are then
// meant for it, and do not stop crucible.
func Interactive(dir string, argv ...string) error {
	defer lendTerminal()()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(terminalEnviron(), "PWD="+dir)
	return cmd.Run()
}

func lendTerminal() (takeBack func()) {
	lent.Lock()
	typed := make(chan os.Signal, 1)
	signal.Notify(typed, syscall.SIGQUIT)
	return func() {
		// The signal that ended the child may still be on its way to this process.
		time.AfterFunc(pipeGrace, func() {
			signal.Stop(typed)
			lent.Unlock()
		})
	}
}
