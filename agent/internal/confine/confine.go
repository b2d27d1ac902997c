// Package confine works out what a command under look or work gets: the folders that it may write,
// the files that it may not read, and its environment. Package sandbox has the kernel enforce that.
package confine

import (
	"os"
	"path/filepath"
	"slices"

	"crucible/perm"
	"crucible/perm/sandbox"
)

// A Space is what one project's confined commands have to themselves. Its paths have their links resolved.
type Space struct {
	Temp    string   // the private TMPDIR, which goes at exit
	Cache   string   // lasts, and is for work alone, so that look leaves nothing for work to run; may be empty
	Git     string   // the project's git folder, if that lies outside the project
	PassEnv []string // the variables that commands get although they look like secrets
}

// Shared returns the user's own folders in which work may write.
func (s Space) Shared(roots perm.Roots) []string {
	folders := append([]string{roots.Project}, roots.Added...)
	if s.Git != "" {
		folders = append(folders, s.Git)
	}
	return folders
}

// Policy returns the bounds of one script. Complete is false if the search for what read denies cover met its limit.
func (s Space) Policy(gate perm.Gate, mode perm.Mode, script string) (policy sandbox.Policy, complete bool) {
	policy = sandbox.Policy{Writable: []string{s.Temp}, Work: mode == perm.Work}
	if policy.Work {
		policy.Writable = append(policy.Writable, s.Shared(gate.Roots)...)
	}
	if policy.Work && s.Cache != "" {
		policy.Writable = append(policy.Writable, s.Cache)
	}
	denied, complete := findDenied(gate, policy.Writable, script)
	policy.Hidden = append(secrets(gate.Roots), denied...)
	return policy, complete
}

func (s Space) cache(mode perm.Mode) string {
	if mode == perm.Work && s.Cache != "" {
		return s.Cache
	}
	return filepath.Join(s.Temp, "cache-"+string(mode))
}

func within(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return perm.Within(folder, path) })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
