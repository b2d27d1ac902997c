package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The version of Landlock that brought each control.
const (
	abiMoves    = 2 // Linux 5.19
	abiTruncate = 3 // Linux 6.2
	abiTCP      = 4
	abiIoctl    = 5
	abiScopes   = 6
	abiUnixPath = 9
)

// A kernel is what this one can enforce.
type kernel struct {
	abi      int
	seccomp  bool
	listener bool // a filter can hand calls to the supervisor
}

func probe() (kernel, error) {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return kernel{}, fmt.Errorf("this kernel offers no Landlock (%w), so writes cannot be confined. That needs Linux 5.13 or later, "+
			"landlock in the lsm= boot list, and a container that permits it", errno)
	}
	// A kernel with filters gets as far as reading the missing program.
	filters := errors.Is(unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, 0, 0, 0), unix.EFAULT)
	return kernel{abi: int(abi), seccomp: filters && architecture() != 0}, nil
}

// Probe returns a Supervisor, or says why this system cannot confine. The program must call Enter.
func Probe() (*Supervisor, error) {
	k, err := probe()
	if err != nil || !k.seccomp {
		return nil, cmp.Or(err, errors.New("confining a command needs seccomp filters, on amd64, arm64 or riscv64"))
	}
	// A process can have only one listener. Under somebody's filter, a child finds out if it is taken.
	filtered, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
	k.listener = filtered == 0 || exec.Command(self, marker, roleProbe).Run() == nil
	return k.supervisor()
}

// limits says why this kernel cannot serve work, or else what it leaves out.
func (k kernel) limits() (note string, noWork error) {
	if !k.listener {
		return "", errors.New("another program already supervises this one's system calls, as in a sandbox or some versions of WSL")
	}
	if yama, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); string(yama) == "3\n" || string(yama) == "2\n" && os.Geteuid() != 0 {
		return "", errors.New("kernel.yama.ptrace_scope is above 1, so crucible cannot inspect its own commands")
	}
	if k.abi < abiMoves {
		note += "Before Linux 5.19 a confined command cannot move a file to another folder, so git mv and cargo build fail. "
	}
	if _, err := unix.PidfdGetfd(-1, 0, 0); err != unix.EBADF {
		note += "This container forbids pidfd_getfd, so tests cannot listen on loopback; --cap-add SYS_PTRACE permits it."
	}
	return strings.TrimSpace(note), nil
}

// Check says what this kernel enforces for Wrap and what it does not. It fails if writes cannot be confined.
func Check(network bool) (enforced string, err error) {
	k, err := probe()
	if err != nil {
		return "", fmt.Errorf("%w; or use --sandbox off", err)
	}
	return k.describe(network), k.usable()
}

func (k kernel) usable() error {
	if k.abi < abiTruncate && !k.seccomp {
		return errors.New("this kernel cannot stop a command from truncating files; use Linux 6.2 or later, or --sandbox off")
	}
	return nil
}

func (k kernel) describe(network bool) string {
	things := map[bool][]string{true: {"writes outside the writable folders"}, false: {"reads", "changes of file mode, owner and times"}}
	note := func(what string, blocked bool) { things[blocked] = append(things[blocked], what) }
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
	return fmt.Sprintf("Landlock ABI %d blocks %s. Not blocked: %s", k.abi, strings.Join(things[true], "; "), strings.Join(things[false], "; "))
}

const (
	readRight  = unix.LANDLOCK_ACCESS_FS_READ_FILE
	fileRights = readRight | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	treeRights = fileRights | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO
	// Granted nowhere: a new device node in a writable folder would open a whole disk to root.
	nodeRights = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
)

// Any command may use these devices. In a new session, /dev/tty leads to no terminal.
const devices = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty"

// handled returns all that this kernel's Landlock can refuse, less the network if that is open.
func (k kernel) handled(network bool) unix.LandlockRulesetAttr {
	since := func(abi int, rights uint64) uint64 {
		if k.abi < abi {
			return 0
		}
		return rights
	}
	const later = unix.LANDLOCK_ACCESS_FS_REFER | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	rules := unix.LandlockRulesetAttr{Scoped: since(abiScopes, unix.LANDLOCK_SCOPE_SIGNAL)}
	rules.Handled_access_fs = treeRights&^later | nodeRights | since(abiMoves, unix.LANDLOCK_ACCESS_FS_REFER) |
		since(abiTruncate, unix.LANDLOCK_ACCESS_FS_TRUNCATE) | since(abiIoctl, unix.LANDLOCK_ACCESS_FS_IOCTL_DEV)
	if !network {
		rules.Handled_access_net = since(abiTCP, unix.LANDLOCK_ACCESS_NET_BIND_TCP|unix.LANDLOCK_ACCESS_NET_CONNECT_TCP)
		rules.Scoped |= since(abiScopes, unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET)
		rules.Handled_access_fs |= since(abiUnixPath, unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX)
	}
	return rules
}

// A ruleset refuses the rights that it handles, except where they are granted.
type ruleset struct {
	*os.File
	handled uint64
}

func newRuleset(rules unix.LandlockRulesetAttr) (ruleset, error) {
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&rules)), unsafe.Sizeof(rules), 0)
	if errno != 0 {
		return ruleset{}, fmt.Errorf("creating the Landlock rules: %w", errno)
	}
	return ruleset{os.NewFile(fd, "ruleset"), rules.Handled_access_fs}, nil
}

// grant follows no link: a confined command could have put one in the place of a writable folder.
func (r ruleset) grant(path string, rights uint64) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err == unix.ENOSYS { // inside another sandbox, which bounds what a race could gain
		if resolved, missing := filepath.EvalSymlinks(path); resolved == path || missing != nil {
			fd, err = unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		}
	}
	if err == nil {
		defer unix.Close(fd)
		rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(fd)}
		_, _, err = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.Fd(), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	}
	if err == unix.Errno(0) || err == unix.ENOENT {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
}

func (r ruleset) grantWriting(p Policy) (err error) {
	for _, dir := range p.Writable {
		err = errors.Join(err, r.grant(dir, treeRights|unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX))
	}
	for _, device := range strings.Fields(devices) {
		err = errors.Join(err, r.grant(device, fileRights|unix.LANDLOCK_ACCESS_FS_IOCTL_DEV))
	}
	return err
}

// grantReading hides paths. Landlock has no rule that denies, so it grants all that lies beside a
// hidden path or beside one of the folders above it. What cannot be granted stays unreadable.
func (r ruleset) grantReading(p Policy) {
	hidden, above := map[string]bool{}, map[string]bool{"/": true, "/dev": true}
	for _, path := range p.Hidden {
		if _, err := os.Lstat(path); err == nil && !within(path, p.Writable...) {
			hidden[path] = true
			for dir := filepath.Dir(path); !above[dir]; dir = filepath.Dir(dir) {
				above[dir] = true
			}
		}
	}
	for dir := range above {
		entries, _ := os.ReadDir(dir)
		// The devices are hidden too: they hold the disks, and the user's terminals.
		closed := dir == "/dev" || within(dir, p.Hidden...)
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); !above[path] && !hidden[path] && (!closed || path == "/dev/shm") {
				r.grant(path, readRight)
			}
		}
	}
}

// within reports whether path is one of the folders or lies in one.
func within(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(dir string) bool {
		rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
		return ok && dir != "" && (rest == "" || rest[0] == '/')
	})
}
