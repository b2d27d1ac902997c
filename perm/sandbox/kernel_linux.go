package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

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
	k.listener = filtered == 0 || exec.Command(self(), marker, roleProbe).Run() == nil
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
	if err := k.usable(); err != nil {
		return "", err
	}
	return k.describe(network), nil
}

func (k kernel) usable() error {
	if k.abi < abiTruncate && !k.seccomp {
		return errors.New("this kernel cannot stop a command from truncating files; use Linux 6.2 or later, or --sandbox off")
	}
	return nil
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
