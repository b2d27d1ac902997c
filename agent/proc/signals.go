package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// lent counts the children that have the terminal. Like signals, the terminal belongs to the process.
var lent atomic.Int32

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
			if sig != syscall.SIGPIPE && (sig != syscall.SIGINT || lent.Load() == 0) {
				cancel(fmt.Errorf("stopped by a signal (%v)", sig))
			}
		}
	}()
	return ctx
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
	lent.Add(1)
	typed := make(chan os.Signal, 1)
	signal.Notify(typed, syscall.SIGQUIT)
	return func() {
		// The signal that ended the child may still be on its way to this process.
		time.AfterFunc(pipeGrace, func() {
			signal.Stop(typed)
			lent.Add(-1)
		})
	}
}

// jobVariable marks all that a script starts, also what leaves its session.
const jobVariable = "CRUCIBLE_JOB"

// watchdogScript reads lists of running scripts, each as SESSION:MARK, until crucible has ended.
// It then kills the processes of the last list: the first group, and on Linux all with that session or mark.
const watchdogScript = `while read -r line; do jobs=$line; done
for job in $jobs; do
	session=${job%:*}
	kill -9 -$session
	for file in $(grep -lE "\) . [0-9]+ [0-9]+ $session " /proc/[0-9]*/stat; grep -l "_JOB=${job#*:}" /proc/[0-9]*/environ); do
		pid=${file#/proc/}
		kill -9 -${pid%/*} ${pid%/*}
	done
done`

// watchdog is the one shell that outlives a kill -9 of this process, to end what was still running.
var watchdog struct {
	sync.Mutex
	input *os.File
	jobs  []string
}

// setRunning adds a job to the watchdog's list, or takes it off. It starts a watchdog if there is
// none yet, or none any more.
func setRunning(job string, running bool) {
	watchdog.Lock()
	defer watchdog.Unlock()
	if watchdog.jobs = slices.DeleteFunc(watchdog.jobs, func(old string) bool { return old == job }); running {
		watchdog.jobs = append(watchdog.jobs, job)
	}
	list := strings.Join(watchdog.jobs, " ") + "\n"
	if _, err := watchdog.input.WriteString(list); err == nil {
		return
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return
	}
	defer reader.Close()
	watchdog.input = writer
	writer.WriteString(list)
	cmd := exec.Command("/bin/sh", "-c", watchdogScript)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{"PATH=/usr/bin:/bin"}                   // a confined command may write to a folder of the user's PATH
	cmd.Stdin, cmd.Stdout, cmd.Stderr = reader, reader, reader // this drops its output, and needs no /dev/null
	if cmd.Start() == nil {
		go cmd.Wait()
	}
}
