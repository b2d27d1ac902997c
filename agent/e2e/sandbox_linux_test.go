package e2e

import (
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sandboxFailCall makes a system call fail in all that the calling test starts from now on. The
// filter is on the test's own thread, which is never unlocked and so ends with the test.
func sandboxFailCall(t *testing.T, call uint32, errno unix.Errno) {
	runtime.LockOSThread()
	program := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the number of the call
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: call, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&header))); errno != 0 {
		t.Skip("this machine takes no seccomp filter:", errno)
	}
}

func TestSandboxRefusesToStartWithoutLandlock(t *testing.T) {
	t.Parallel()
	for name, errno := range map[string]unix.Errno{"old kernel": unix.ENOSYS, "off at boot": unix.EOPNOTSUPP, "container": unix.EPERM} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, permCalls("bash touch ran"))
			w.config(`{"sandbox": "read-only", "hooks": {"SessionStart": [{"command": "touch hooked"}]}}`)
			sandboxFailCall(t, unix.SYS_LANDLOCK_CREATE_RULESET, errno)
			for _, flags := range [][]string{{"--sandbox", "workspace"}, {"--sandbox-net"}} {
				message := w.stream(append(flags, "--auto-approve", "-p", "x")...).failedWith("config").Message
				contains(t, message, "no Landlock", errno.Error(), "--sandbox off")
			}
			if len(w.Server.Requests()) > 0 || w.exists("ran") || w.exists("hooked") {
				t.Error("the run began")
			}
			permOutcomes(w.stream("--sandbox", "off", "--auto-approve", "-p", "x"), "+")
		})
	}
}

func TestSandboxRunsNothingIfTheKernelRefusesLater(t *testing.T) {
	w := sandboxWorld(t, permCalls("bash touch ran"))
	sandboxFailCall(t, unix.SYS_LANDLOCK_RESTRICT_SELF, unix.EPERM)
	results := permOutcomes(w.stream("--sandbox", "workspace", "--auto-approve", "-p", "x"), "-")
	if contains(t, results[0].Output, "applying the Landlock rules"); w.exists("ran") {
		t.Error("the command ran unconfined")
	}
}
