//go:build interop || soak

package sessions

import (
	"os"
	"os/exec"
	"testing"
)

// hasOwnMounts runs the test again in a mount namespace, so that nobody else sees its mounts. It
// returns true in that second run. A user other than root gets the right to mount from a user namespace.
func hasOwnMounts(t *testing.T) bool {
	if os.Getenv("CRUCIBLE_TEST_MOUNTS") != "" {
		return true
	}
	flags := "-m"
	if os.Geteuid() != 0 {
		flags = "-rm"
	}
	if output, err := exec.Command("unshare", flags, "true").CombinedOutput(); err != nil {
		t.Fatalf("this test mounts small disks, so it needs root or user namespaces: unshare %s: %v: %s", flags, err, output)
	}
	again := exec.Command("unshare", flags, os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
	again.Env = append(os.Environ(), "CRUCIBLE_TEST_MOUNTS=1")
	output, err := again.CombinedOutput()
	if t.Logf("%s", output); err != nil {
		t.Fatal(err)
	}
	return false
}

func mount(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command("mount", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	t.Cleanup(func() { exec.Command("umount", "-l", args[len(args)-1]).Run() })
}

// smallDisk makes dir an empty disk of 2 MB.
func smallDisk(t *testing.T, dir string) (fill, makeRoom func()) {
	t.Helper()
	os.MkdirAll(dir, 0o700)
	mount(t, "-t", "tmpfs", "-o", "size=2m", "tmpfs", dir)
	return func() { os.WriteFile(dir+"/filler", make([]byte, 3<<20), 0o600) }, func() { os.Remove(dir + "/filler") }
}
