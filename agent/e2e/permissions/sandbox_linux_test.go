package permissions

import (
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"crucible/agent/e2e/internal/harness"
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
			w := harness.NewWorld(t, harness.CallsAtOnce("bash touch ran"))
			w.Config(`{"sandbox": "read-only", "hooks": {"SessionStart": [{"command": "touch hooked"}]}}`)
			sandboxFailCall(t, unix.SYS_LANDLOCK_CREATE_RULESET, errno)
			for _, flags := range [][]string{{"--sandbox", "workspace"}, {"--sandbox-net"}} {
				message := w.Stream(append(flags, "--auto-approve", "-p", "x")...).FailedWith("config").Message
				harness.Contains(t, message, "no Landlock", errno.Error(), "--sandbox off")
			}
			if len(w.Server.Requests()) > 0 || w.Exists("ran") || w.Exists("hooked") {
				t.Error("the run began")
			}
			harness.WantOutcomes(w.Stream("--sandbox", "off", "--auto-approve", "-p", "x"), "+")
		})
	}
}

func TestSandboxRunsNothingIfTheKernelRefusesLater(t *testing.T) {
	w := harness.SandboxWorld(t, harness.CallsAtOnce("bash touch ran"))
	sandboxFailCall(t, unix.SYS_LANDLOCK_RESTRICT_SELF, unix.EPERM)
	results := harness.WantOutcomes(w.Stream("--sandbox", "workspace", "--auto-approve", "-p", "x"), "-")
	if harness.Contains(t, results[0].Output, "applying the Landlock rules"); w.Exists("ran") {
		t.Error("the command ran unconfined")
	}
}
