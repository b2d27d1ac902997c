// Package sandbox has the kernel confine a command: it may read anything, write only in given
// folders, and by default not use the network.
//
// A process can only confine itself, and Go can run no code between fork and exec. So the command
// is started through a second execution of this program, which confines itself and then becomes
// the command. That needs no root, namespace or helper.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
)

const (
	marker      = "--confined-exec"
	networkFlag = "network"
	cannotRun   = 126 // the status that shells use for it
)

// A Policy is what a confined command may do beyond reading.
type Policy struct {
	Writable []string // folders, with their links resolved; one that does not exist is left out
	Network  bool     // only Wrap can open the network

	// The rest is for Supervisor.Start. All paths have their links resolved.
	Hidden   []string // files and folders whose content cannot be read, unless it lies in a writable folder
	Readable []string // files and folders inside hidden folders that can be read all the same
	Work     bool     // the command may listen on loopback, and root may write other users' files
}

// A Refusal is something that a command tried and was not allowed to do.
type Refusal struct {
	What   string // "write", "change" (of mode, owner or times), "connect", "listen", "network" or "signal"
	Target string // a path, an address, a kind of socket, or "process N"
}

// Wrap returns the command line that runs argv under the policy. The program must call Enter.
func (p Policy) Wrap(argv []string) []string {
	network := "no-" + networkFlag
	if p.Network {
		network = networkFlag
	}
	return slices.Concat([]string{self(), marker, network}, p.Writable, []string{"--"}, argv)
}

// self names this program in a way that holds even if its file is replaced while it runs.
func self() string {
	const running = "/proc/self/exe"
	if _, err := os.Stat(running); err != nil {
		if path, err := os.Executable(); err == nil {
			return path
		}
	}
	return running
}

// Enter takes os.Args, first thing in main. It returns at once unless they come from Wrap; then it
// becomes the confined command, or exits without having run it.
func Enter(args []string) {
	if len(args) < 2 || args[1] != marker {
		return
	}
	fmt.Fprintln(os.Stderr, "crucible: sandbox:", become(args[2:]))
	os.Exit(cannotRun)
}

func become(args []string) error {
	end := slices.Index(args, "--")
	if end < 1 || end == len(args)-1 {
		return errors.New("no command was given")
	}
	policy, argv := Policy{Network: args[0] == networkFlag, Writable: args[1:end]}, args[end+1:]
	program, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	runtime.LockOSThread() // confinement is per thread, and exec keeps only the calling one
	if err := policy.confine(); err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", program, syscall.Exec(program, argv, os.Environ()))
}
