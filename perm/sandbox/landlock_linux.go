package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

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

// devices lists those that any command may use. In a new session, /dev/tty leads to no terminal.
func devices() []string {
	return []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
}

// handled returns all that this kernel's Landlock can refuse, less the network if that is open.
func (k kernel) handled(network bool) unix.LandlockRulesetAttr {
	rules := unix.LandlockRulesetAttr{Handled_access_fs: treeRights | nodeRights}
	if k.abi < abiMoves { // then no file can move to another folder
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
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer unix.Close(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.Fd(), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return fmt.Errorf("%s: %w", path, errno)
	}
	return nil
}

func (r ruleset) grantWriting(p Policy) (err error) {
	for _, dir := range p.Writable {
		err = errors.Join(err, r.grant(dir, treeRights|unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX))
	}
	for _, device := range devices() {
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
	paths := slices.Clone(p.Readable)
	for dir := range above {
		entries, _ := os.ReadDir(dir)
		// The devices are hidden too: they hold the disks, and the user's terminals.
		closed := dir == "/dev" || within(dir, p.Hidden...) && !within(dir, p.Readable...)
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); !closed || path == "/dev/shm" {
				paths = append(paths, path)
			}
		}
	}
	for _, path := range paths {
		if !above[path] && !hidden[path] {
			r.grant(path, readRight)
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
