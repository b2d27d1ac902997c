// Package sandbox has the kernel confine a command. That needs no root, namespace or helper.
//
// Policy.Wrap is the loose form: the command may read anything, write only in given folders, and by
// default not use the network. Supervisor.Start is the strict form. Landlock judges what is read and
// written, a seccomp filter lets only listed system calls through, and the supervisor, which is this
// process, answers the calls that neither can judge. The table in calls_linux.go is the place to start.
//
// A process can only confine itself, and Go can run no code between fork and exec. So the command
// is started through a second execution of this program, which confines itself and then becomes it.
package sandbox

import (
	"fmt"
	"os"
	"slices"
)

const (
	self        = "/proc/self/exe" // this program, even if its file is replaced while it runs
	marker      = "--confined-exec"
	networkFlag = "network"
	cannotRun   = 126 // the status that shells use for it
)

// A Policy is what a confined command may do. Its paths have their links resolved, and one that does
// not exist is left out.
type Policy struct {
	Writable []string // folders
	Network  bool     // only for Wrap; the rest is only for Supervisor.Start

	Hidden []string // files and folders whose content cannot be read, unless it lies in a writable folder
	Work   bool     // the command may listen on loopback, and root may write other users' files
}

// A Refusal is something that a command tried and was not allowed to do.
type Refusal struct {
	What   string // "write", "change" (of mode, owner or times), "connect", "listen", "network" or "signal"
	Target string // a path, an address, a kind of socket, or "process N"; the command chose this text
}

// Wrap returns the command line that runs argv under the policy. The program must call Enter.
func (p Policy) Wrap(argv []string) []string {
	network := "no-" + networkFlag
	if p.Network {
		network = networkFlag
	}
	return slices.Concat([]string{self, marker, network}, p.Writable, []string{"--"}, argv)
}

// Enter takes os.Args, first thing in main. It returns at once unless they come from this package;
// then it becomes the confined command, or exits without having run it.
func Enter(args []string) {
	if len(args) < 2 || args[1] != marker {
		return
	}
	if err := enter(args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "crucible: sandbox:", err)
		os.Exit(cannotRun)
	}
	os.Exit(0)
}
