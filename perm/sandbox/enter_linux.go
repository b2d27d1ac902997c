package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// What the second execution of this program is for, if it does not come from Wrap.
const roleCommand, roleProbe, roleWatchdog = "command", "probe", "watchdog"

// The capabilities that root keeps. It loses all those over the machine, such as loading a module.
const (
	lookPowers  = 1 << unix.CAP_DAC_READ_SEARCH
	workPowers  = lookPowers | 1<<unix.CAP_DAC_OVERRIDE
	ownerPowers = 1<<unix.CAP_CHOWN | 1<<unix.CAP_FOWNER
	wrapPowers  = ownerPowers | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FSETID | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE
)

func enter(args []string) error {
	runtime.LockOSThread() // confinement is per thread, and exec keeps only the calling one
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("giving up new privileges: %w", err)
	}
	end := slices.Index(args, "--")
	switch {
	case len(args) == 1 && args[0] == roleProbe:
		_, err := load(give(allowed), true)
		return err
	case len(args) == 2 && args[0] == roleWatchdog:
		var f family
		fmt.Sscan(args[1], &f.limit, &f.name)
		os.Stdin.Read(make([]byte, 1)) // returns once the supervisor has gone
		f.end()
		return nil
	case len(args) > 3 && args[0] == roleCommand:
		return becomeCommand(args[1], args[2], args[3:])
	case end < 1 || end == len(args)-1:
		return errors.New("no command was given")
	}
	program, err := exec.LookPath(args[end+1])
	k, unusable := probe()
	if err = cmp.Or(err, unusable, k.usable(), k.confine(Policy{Network: args[0] == networkFlag, Writable: args[1:end]})); err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", program, syscall.Exec(program, args[end+1:], os.Environ()))
}

// confine restricts the calling thread for Wrap.
func (k kernel) confine(p Policy) error {
	handled := k.handled(p.Network)
	handled.Handled_access_fs &^= readRight
	rules, err := newRuleset(handled)
	if err != nil {
		return err
	}
	defer rules.Close()
	err = errors.Join(rules.grantWriting(p), restrict(rules.Fd(), wrapPowers))
	if table := k.looseRules(p.Network); err == nil && k.seccomp && table != nil {
		_, err = load(compile(table, allowed, false), false)
	}
	return err
}

// becomeCommand is the child's side of Start. It has a channel to the supervisor, and after that the ruleset.
func becomeCommand(settings, program string, argv []string) error {
	var k kernel
	var markLimit, powers uint32
	var channel int
	if _, err := fmt.Sscan(settings, &k.abi, &k.listener, &markLimit, &powers, &channel); err != nil {
		return err
	}
	filter := compile(k.strictRules(markLimit), absent, k.listener)
	// Yama lets the supervisor inspect only its descendants, so the command adopts its orphans.
	unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	if n, _ := unix.Read(channel, make([]byte, 1)); n != 1 { // sent once the ruleset is complete
		return errors.New("the supervisor has gone")
	}
	// A descriptor that crucible itself inherited could be open for writing anywhere.
	err := errors.Join(unix.CloseRange(uint(channel), math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC), restrict(uintptr(channel+1), powers))
	listener, unfiltered := load(filter, k.listener)
	if err = cmp.Or(err, unfiltered); err != nil {
		unix.Write(channel, []byte(err.Error()))
		return err
	}
	var passed []byte
	if k.listener {
		passed = unix.UnixRights(listener)
	}
	if err := unix.Sendmsg(channel, []byte(ready), passed, nil, 0); err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", program, syscall.Exec(program, argv, os.Environ()))
}

// restrict drops capabilities and applies a ruleset. With no new privileges, exec gives nothing back.
func restrict(ruleset uintptr, powers uint32) error {
	if _, err := keepPowers(powers, true); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return fmt.Errorf("applying the Landlock rules: %w", errno)
	}
	return nil
}

// keepPowers takes all other capabilities from the calling thread, for good or until it calls restore.
func keepPowers(powers uint32, forGood bool) (restore func(), err error) {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return nil, err
	}
	left := held
	left[0].Effective, left[1].Effective = held[0].Effective&powers, 0
	if forGood {
		left = [2]unix.CapUserData{{Effective: left[0].Effective, Permitted: held[0].Permitted & powers}}
	}
	return func() { unix.Capset(&header, &held[0]) }, unix.Capset(&header, &left[0])
}
