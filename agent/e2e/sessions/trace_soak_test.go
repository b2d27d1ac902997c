//go:build soak && linux

package sessions

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A systemCall is the kernel's ptrace_syscall_info, as it is at the entry of a call.
type systemCall struct {
	op     uint8
	_      [23]byte
	number uint64
	args   [6]uint64
}

// changesDisk reports whether a thread is about to change a file.
func (c systemCall) changesDisk(thread int) bool {
	switch {
	case c.op != unix.PTRACE_SYSCALL_INFO_ENTRY:
		return false
	case c.number == unix.SYS_OPENAT:
		return c.args[2]&(unix.O_CREAT|unix.O_TRUNC) != 0
	case c.number == unix.SYS_WRITE:
		target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", thread, c.args[0]))
		return strings.HasPrefix(target, "/") && !strings.HasPrefix(target, "/dev/null")
	}
	return slices.Contains([]uint64{unix.SYS_PWRITE64, unix.SYS_FTRUNCATE, unix.SYS_TRUNCATE, unix.SYS_FSYNC, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2,
		unix.SYS_UNLINKAT, unix.SYS_MKDIRAT, unix.SYS_SYMLINKAT, unix.SYS_LINKAT, unix.SYS_FCHMODAT, unix.SYS_COPY_FILE_RANGE}, c.number)
}

// runUntilStep runs cmd under ptrace, holds it just before its nth system call that changes a file,
// and calls fault. It reports whether there was such a call. Child processes are not traced.
func runUntilStep(t *testing.T, cmd *exec.Cmd, n int, fault func(pid int)) (reached bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true, Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer cmd.Process.Release()
	pid := cmd.Process.Pid
	for started := false; ; started = true {
		var status unix.WaitStatus
		thread, err := unix.Wait4(-pid, &status, unix.WALL, nil)
		switch {
		case err == unix.EINTR:
			continue
		case err != nil:
			t.Fatal(err)
		case !status.Stopped() && thread == pid:
			return reached
		case !status.Stopped():
			continue
		case !started:
			unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_EXITKILL)
		}
		signal := status.StopSignal()
		if signal == unix.SIGTRAP|0x80 {
			var call systemCall
			unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(thread), unsafe.Sizeof(call), uintptr(unsafe.Pointer(&call)), 0, 0)
			if call.changesDisk(thread) {
				if n--; n == 0 {
					reached = true
					fault(pid)
				}
			}
		}
		if signal&^0x80 == unix.SIGTRAP || signal == unix.SIGSTOP {
			signal = 0
		}
		unix.PtraceSyscall(thread, int(signal))
	}
}
