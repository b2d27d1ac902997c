package harness

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Contains fails the test for each of wants that the text lacks.
func Contains(t testing.TB, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%.4000s", want, text)
		}
	}
}

// Lacks fails the test for each unwanted part that the text has.
func Lacks(t testing.TB, text string, unwanted ...string) {
	t.Helper()
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%.4000s", part, text)
		}
	}
}

// Eventually waits for a condition, and fails the test after 30 seconds.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// PidIn waits for a command to write its process id to a file.
func (w *World) PidIn(name string) (pid int) {
	w.T.Helper()
	Eventually(w.T, name, func() bool {
		text, _ := os.ReadFile(w.Path(name))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 1
	})
	return pid
}

// IsAlive takes a process that has ended, but was not yet collected, for dead.
func IsAlive(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}
