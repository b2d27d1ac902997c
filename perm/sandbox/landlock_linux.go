package sandbox

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The version of Landlock that brought each control.
const (
	abiTruncate = 3 // Linux 6.2
	abiTCP      = 4
	abiIoctl    = 5
	abiScopes   = 6
	abiUnixPath = 9
)

const (
	fileRights = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	treeRights = fileRights | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO
	// Granted nowhere: a new device node in a writable folder would open a whole disk to root.
	nodeRights = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
)

// A kernel is what this one can enforce.
type kernel struct {
	abi     int
	seccomp bool
}

func probe() (kernel, error) {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return kernel{}, fmt.Errorf("this kernel offers no Landlock (%w), so writes cannot be confined. That needs Linux 5.13 or later, "+
			"landlock in the lsm= boot list, and a container that permits it; or use --sandbox off", errno)
	}
	k := kernel{abi: int(abi), seccomp: canFilter()}
	return k, k.usable()
}

func (k kernel) usable() error {
	if k.abi < abiTruncate && !k.seccomp {
		return errors.New("this kernel cannot stop a command from truncating files; use Linux 6.2 or later, or --sandbox off")
	}
	return nil
}

// Check says what this kernel enforces and what it does not. It fails if writes cannot be confined.
func Check(network bool) (enforced string, err error) {
	k, err := probe()
	if err != nil {
		return "", err
	}
	return k.describe(network), nil
}

func (k kernel) describe(network bool) string {
	blocked, open := []string{"writes outside the writable folders"}, []string{"reads", "changes of file mode, owner and times"}
	note := func(what string, isBlocked bool) {
		if isBlocked {
			blocked = append(blocked, what)
		} else {
			open = append(open, what)
		}
	}
	switch {
	case network:
		note("the network", false)
	case k.seccomp:
		note("the network (TCP, UDP and raw sockets, loopback too)", true)
	default:
		note("TCP connections", k.abi >= abiTCP)
		note("UDP and other protocols", false)
	}
	note("Unix sockets of other programs", !network && k.abi >= abiUnixPath)
	note("signals to other programs", k.abi >= abiScopes)
	return fmt.Sprintf("Landlock ABI %d blocks %s. Not blocked: %s", k.abi, strings.Join(blocked, "; "), strings.Join(open, "; "))
}

func (p Policy) confine() error {
	k, err := probe()
	if err != nil {
		return err
	}
	return k.confine(p)
}

func (k kernel) ruleset(network bool) unix.LandlockRulesetAttr {
	rules := unix.LandlockRulesetAttr{Handled_access_fs: treeRights | nodeRights}
	if k.abi < 2 { // then no file can move to another folder
		rules.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if k.abi < abiTruncate {
		rules.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if k.abi >= abiIoctl {
		rules.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	}
	if k.abi >= abiScopes {
		rules.Scoped = unix.LANDLOCK_SCOPE_SIGNAL
	}
	if network {
		return rules
	}
	if k.abi >= abiTCP {
		rules.Handled_access_net = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if k.abi >= abiScopes {
		rules.Scoped |= unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if k.abi >= abiUnixPath {
		rules.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	return rules
}

// confine restricts the calling thread for good.
func (k kernel) confine(p Policy) error {
	rules := k.ruleset(p.Network)
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&rules)), unsafe.Sizeof(rules), 0)
	if errno != 0 {
		return fmt.Errorf("creating the Landlock rules: %w", errno)
	}
	defer unix.Close(int(ruleset))
	for _, dir := range p.Writable {
		if err := grant(ruleset, dir, rules.Handled_access_fs&(treeRights|unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX)); err != nil {
			return err
		}
	}
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"} {
		if err := grant(ruleset, device, rules.Handled_access_fs&(fileRights|unix.LANDLOCK_ACCESS_FS_IOCTL_DEV)); err != nil {
			return err
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("giving up new privileges: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return fmt.Errorf("applying the Landlock rules: %w", errno)
	}
	if !k.seccomp {
		return nil
	}
	return filter(!p.Network, k.abi < abiTruncate)
}

// grant follows no link: a confined command could have put one in the place of a writable folder.
func grant(ruleset uintptr, path string, rights uint64) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer unix.Close(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return fmt.Errorf("%s: %w", path, errno)
	}
	return nil
}

// dropCapabilities leaves root its rights over files and users, and takes those over the machine,
// such as loading a module. With no new privileges, exec does not give them back.
func dropCapabilities() error {
	const kept = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
		1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	left := [2]unix.CapUserData{{Effective: held[0].Effective & kept, Permitted: held[0].Permitted & kept}}
	return unix.Capset(&header, &left[0])
}
