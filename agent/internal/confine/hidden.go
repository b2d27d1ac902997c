package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"crucible/perm"
)

// MaxSearched is how many files and folders are looked at, for each command, to find what read denies cover.
const MaxSearched = 100_000

// secrets returns the well-known secrets and crucible's home. Root could read every user's.
func secrets(roots perm.Roots) []string {
	homes := []string{roots.UserHome}
	if os.Geteuid() == 0 {
		others, _ := filepath.Glob("/home/*") // the pattern is well formed
		homes = append(append(homes, "/root"), others...)
	}
	// Hiding a file costs a rule for each of its siblings, which is wasted on one that is closed anyway.
	found := slices.DeleteFunc(roots.Secrets(slices.Compact(homes)...), func(path string) bool {
		return os.Geteuid() != 0 && unix.Access(path, unix.R_OK) != nil && unix.Access(path, unix.X_OK) != nil
	})
	for _, name := range []string{"", "config.json", "projects"} { // each may be a link into a folder of dotfiles
		if path, err := roots.Resolve(filepath.Join(roots.Home, name)); err == nil && roots.Home != "" {
			found = append(found, path)
		}
	}
	return found
}

// findDenied returns what the read denies cover, other than in writable folders, where nothing can be hidden.
// A pattern that holds anywhere is sought in the project and the added directories, and among the script's words.
func findDenied(gate perm.Gate, writable []string, script string) (found []string, complete bool) {
	starts := gate.ReadDenyStarts()
	if len(starts) == 0 {
		return nil, true
	}
	hides := gate.Hider()
	// The kernel closes /proc/PID/environ by itself, and a rule there would close every later process's folder.
	hide := func(path string) bool {
		if !hides(path) {
			return false
		}
		if target, err := gate.Roots.Resolve(path); err == nil && exists(target) && (target == "/proc" || !perm.Within("/proc", target)) {
			found = append(found, target)
		}
		return true
	}
	var queue []string
	for _, start := range starts {
		if start == "/" {
			queue = append(append(queue, gate.Roots.Project), gate.Roots.Added...)
		} else if !hide(start) {
			queue = append(queue, start)
		}
	}
	for word := range strings.FieldsFuncSeq(script, func(c rune) bool { return strings.ContainsRune(" \t\n'\"<>|&;()=", c) }) {
		if path, err := gate.Roots.Resolve(word); err == nil {
			hide(path)
		}
	}
	seen, left := map[string]bool{}, MaxSearched
	for ; len(queue) > 0 && left > 0; queue = queue[1:] { // the shallow files first
		dir := queue[0]
		if seen[dir] || within(writable, dir) {
			continue
		}
		seen[dir] = true
		for _, entry := range firstEntries(dir, left) {
			if path := filepath.Join(dir, entry.Name()); !hide(path) && entry.IsDir() {
				queue = append(queue, path)
			}
			left--
		}
	}
	return found, left > 0
}

func firstEntries(dir string, count int) []os.DirEntry {
	folder, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(count)
	return entries
}
