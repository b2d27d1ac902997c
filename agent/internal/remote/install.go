package remote

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// builds is the server's folder of binaries, as its shell expands it.
const builds = "${XDG_CACHE_HOME:-$HOME/.cache}/crucible/bin"

// installScript asks for the binary unless it is there, and then becomes the server's end of the link.
const installScript = `dir=` + builds + `; part=$dir/.part.$$
fail() { rm -f "$part"; echo "` + answerMark + `$1"; exit 1; }
is_build() { { sha256sum || shasum -a 256 || sha256; } 2>/dev/null <"$1" | grep -q "^$hash"; }
elsewhere="or set XDG_CACHE_HOME on the server to another folder"
if ! { [ -x "$dir/$file" ] && is_build "$dir/$file"; }; then
	umask 077
	why=$(mkdir -p "$dir" 2>&1) || fail "cannot make $dir on the server ($why): correct that, $elsewhere"
	find "$dir" -name '.part.*' -mtime +0 -exec rm -f {} +
	echo "` + answerMark + `send"
	why=$({ head -c "$size" >"$part"; } 2>&1) || fail "cannot write $size bytes in $dir on the server ($why): make room on that disk, $elsewhere"
	is_build "$part" || fail "the copy on the server does not have the right hash: try again, and check that the server has sha256sum"
	why=$({ chmod 700 "$part" && "$part" --version; } 2>&1) ||
		fail "cannot run a program in $dir on the server ($why): if it is mounted noexec, change that, $elsewhere"
	mv -f "$part" "$dir/$file" || fail "cannot replace $dir/$file on the server: remove it"
	ls -t "$dir" | grep '^crucible-' | grep -v "^$file" | tail -n +2 | while read -r old; do rm -f "$dir/$old"; done
fi
exec "$dir/$file" ` + linkRole + ` "$name"`

// install gets the right binary onto the server, starts the link of that name, and returns the binary's path there.
func (d dialogue) install(binaryDir, name string) (program string, err error) {
	uname, err := d.ask(strings.NewReader(`echo "` + answerMark + `$(uname -sm)"` + "\n"))
	if err != nil {
		return "", err
	}
	binary, err := openBuild(uname, binaryDir)
	if err != nil {
		return "", err
	}
	defer binary.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, binary)
	if err != nil {
		return "", err
	}
	file := fmt.Sprintf("crucible-%.8x", hash.Sum(nil))
	script := fmt.Sprintf("{ hash=%x size=%d file=%s name=%s\n%s\n}\n", hash.Sum(nil), size, file, name, installScript)
	answer, err := d.ask(strings.NewReader(script))
	if answer == "send" {
		answer, err = d.ask(io.NewSectionReader(binary, 0, size))
	}
	if err == nil && answer != "ready" {
		err = errors.New(answer)
	}
	return builds + "/" + file, err
}

// openBuild opens the binary for a server, by what uname -sm says there.
func openBuild(uname, binaryDir string) (*os.File, error) {
	system, machine, _ := strings.Cut(uname, " ")
	system = map[string]string{"Linux": "linux", "Darwin": "darwin", "FreeBSD": "freebsd"}[system]
	machine = map[string]string{
		"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64", "armv7l": "armv7", "armv8l": "armv7",
		"i386": "386", "i686": "386", "riscv64": "riscv64",
	}[machine]
	if system == "" || machine == "" {
		return nil, fmt.Errorf("the server is %q, for which crucible has no build", uname)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	} else if system == runtime.GOOS && strings.TrimSuffix(machine, "v7") == runtime.GOARCH {
		return os.Open(self)
	}
	platform, beside := system+"-"+machine, filepath.Dir(self)
	for _, dir := range []string{binaryDir, beside, beside + "/.dist"} {
		if binary, err := os.Open(filepath.Join(dir, "crucible-"+platform)); dir != "" && !errors.Is(err, os.ErrNotExist) {
			return binary, err
		}
	}
	return nil, fmt.Errorf(`the server needs the file crucible-%s: build it with make dist TARGETS=%[1]s, `+
		`and put it in %s or in the folder that "binaryDir" names`, platform, beside)
}
