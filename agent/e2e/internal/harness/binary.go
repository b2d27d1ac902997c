package harness

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Kills is defined here so that every suite accepts the flag.
var Kills = flag.Int("kills", 6, "how many seeded moments a test that kills crucible tries")

var buildOnce = sync.OnceValues(build)

// Binary returns the path of the crucible under test, which every user may run.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := buildOnce()
	if err != nil {
		t.Fatalf("cannot build crucible: %v", err)
	}
	return path
}

// Checkout returns the folder that holds go.mod.
func Checkout() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	panic("the tests must run inside the checkout")
}

// DependOnSources lists every folder of the checkout. The go command notes that, and so does not
// reuse a cached test result after a source file has changed.
func DependOnSources() {
	root := Checkout()
	filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return nil
	})
}

// build brings this checkout's binary up to date. The suites are separate processes and take turns
// under a lock, so the first one links it and go build has nothing to do for the others.
func build() (string, error) {
	if built := os.Getenv("CRUCIBLE_UNDER_TEST"); built != "" { // make bench measures the binary that make builds
		return built, nil
	}
	DependOnSources()
	dir, err := buildFolder()
	if err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	// These are the Makefile's flags, but for those that would compile the standard library again.
	flags, cgo := []string{"-tags", "nethttpomithttp2", "-ldflags", "-s -w"}, "0"
	if raceDetector {
		flags, cgo = []string{"-race"}, "1"
	}
	binary := filepath.Join(dir, "crucible")
	cmd := exec.Command("go", append(append([]string{"build", "-buildvcs=false", "-o", binary}, flags...), "crucible")...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED="+cgo)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return binary, os.Chmod(binary, 0o755)
}

// buildFolder returns the folder for this user's binary of this checkout. Each such folder has a
// link to its checkout, and is removed once that checkout is gone.
func buildFolder() (string, error) {
	// The home tells users apart where each is root in a namespace of their own.
	all := filepath.Join(os.TempDir(), "crucible-e2e-"+digest(os.Getuid(), os.Getenv("HOME")))
	if err := makeOwnFolder(all); err != nil {
		return "", err
	}
	links, _ := filepath.Glob(filepath.Join(all, "*", "checkout"))
	for _, link := range links {
		if _, err := os.Stat(link); errors.Is(err, fs.ErrNotExist) {
			os.RemoveAll(filepath.Dir(link))
		}
	}
	dir := filepath.Join(all, digest(Checkout(), raceDetector))
	if err := makeOwnFolder(dir); err != nil {
		return "", err
	}
	if err := os.Symlink(Checkout(), filepath.Join(dir, "checkout")); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return dir, nil
}

// makeOwnFolder refuses a name that another user took first, since they could replace the binary.
func makeOwnFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return fmt.Errorf("%s is not a folder of this user; remove it, or set TMPDIR", dir)
	}
	return os.Chmod(dir, 0o755)
}

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return fmt.Sprintf("%x", sum[:6])
}
