package sandbox

import (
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
const (
	roleCommand  = "command"
	roleProbe    = "probe"
	roleWatchdog = "watchdog"
)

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
		_, err := load(compile(nil, allowed, true), true)
		return err
	case len(args) == 2 && args[0] == roleWatchdog:
		return watchdog(args[1])
	case len(args) > 3 && args[0] == roleCommand:
		if err := confineCommand(args[1]); err != nil {
			return err
		}
		return fmt.Errorf("%s: %w", args[2], syscall.Exec(args[2], args[3:], os.Environ()))
	case end < 1 || end == len(args)-1:
		return errors.New("no command was given")
	}
	program, err := exec.LookPath(args[end+1])
	if err != nil {
		return err
	}
	k, err := probe()
	if err = errors.Join(err, k.usable()); err != nil {
		return err
	}
	if err := k.confine(Policy{Network: args[0] == networkFlag, Writable: args[1:end]}); err != nil {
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
	if err := errors.Join(rules.grantWriting(p), restrict(rules.Fd(), wrapPowers)); err != nil {
		return err
	}
	if table := k.looseRules(p.Network); k.seccomp && table != nil {
		_, err = load(compile(table, allowed, false), false)
	}
	return err
}

// confineCommand restricts the calling thread for Start, and sends the supervisor its listener.
// The ruleset is the descriptor after the channel.
func confineCommand(settings string) (err error) {
	var k kernel
	var markLimit, powers uint32
	var channel int
	if _, err := fmt.Sscan(settings, &k.abi, &k.listener, &markLimit, &powers, &channel); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			unix.Write(channel, []byte(err.Error()))
		}
	}()
	program := compile(k.strictRules(markLimit), absent, k.listener)
	// A descriptor that crucible itself inherited could be open for writing anywhere.
	if err := unix.CloseRange(uint(channel), math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("closing descriptors: %w", err)
	}
	// Yama lets the supervisor inspect only its descendants, so the command adopts its orphans.
	unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	if n, _ := unix.Read(channel, make([]byte, 1)); n != 1 { // sent once the ruleset is complete
		return errors.New("the supervisor has gone")
	}
	if err := restrict(uintptr(channel+1), powers); err != nil {
		return err
	}
	listener, err := load(program, k.listener)
	if err != nil {
		return err
	}
	var passed []byte
	if k.listener {
		passed = unix.UnixRights(listener)
	}
	return unix.Sendmsg(channel, []byte(ready), passed, nil, 0)
}

// restrict drops capabilities and applies a ruleset. With no new privileges, exec gives nothing back.
func restrict(ruleset uintptr, powers uint32) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	err := unix.Capget(&header, &held[0])
	left := [2]unix.CapUserData{{Effective: held[0].Effective & powers, Permitted: held[0].Permitted & powers}}
	if err = errors.Join(err, unix.Capset(&header, &left[0])); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return fmt.Errorf("applying the Landlock rules: %w", errno)
	}
	return nil
}
