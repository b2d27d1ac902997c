// Package confine works out what a command under look or work gets: the folders that it may write,
// the files that it may not read, and its environment. Package sandbox has the kernel enforce that.
package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"crucible/perm"
	"crucible/perm/sandbox"
)

// MaxSearched is how many files and folders are looked at, for each command, to find what read denies cover.
const MaxSearched = 100_000

// A Space is what one project's confined commands have to themselves. Its paths have their links resolved.
type Space struct {
	Temp    string   // the private TMPDIR, which goes at exit
	Cache   string   // lasts, and is for work alone, so that look leaves nothing for work to run; may be empty
	Git     string   // the project's git folder, if that lies outside the project
	PassEnv []string // the variables that commands get although they look like secrets
}

// Policy returns the bounds of one script. Complete is false if the search for what read denies cover met its limit.
func (s Space) Policy(gate perm.Gate, mode perm.Mode, script string) (policy sandbox.Policy, complete bool) {
	policy = sandbox.Policy{Writable: []string{s.Temp}, Work: mode == perm.Work}
	if policy.Work {
		policy.Writable = slices.DeleteFunc(append(gate.Roots.Folders(), s.Temp, s.Cache, s.Git), func(dir string) bool { return dir == "" })
	}
	denied, complete := findDenied(gate, policy.Writable, script)
	policy.Hidden = append(secrets(gate.Roots), denied...)
	return policy, complete
}

// secrets returns the well-known secrets and crucible's home. Root could read every user's.
func secrets(roots perm.Roots) []string {
	homes := []string{roots.UserHome}
	if os.Geteuid() == 0 {
		others, _ := filepath.Glob("/home/*") // the pattern is well formed
		homes = append(append(homes, "/root"), others...)
	}
	found := roots.Secrets(slices.Compact(homes)...)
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
	starts := gate.DenyStarts(perm.Read)
	if len(starts) == 0 {
		return nil, true
	}
	hides := gate.Hider()
	// The kernel closes /proc/PID/environ by itself, and a rule there would close every later process's folder.
	hide := func(path string) bool {
		if !hides(path) {
			return false
		}
		if target, err := gate.Roots.Resolve(path); err == nil && (target == "/proc" || !perm.Within("/proc", target)) {
			found = append(found, target)
		}
		return true
	}
	var queue []string
	for _, start := range starts {
		if start == "/" {
			queue = append(queue, gate.Roots.Folders()...)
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
		if seen[dir] || slices.ContainsFunc(writable, func(folder string) bool { return perm.Within(folder, dir) }) {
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
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(count)
	return entries
}
