package agent

import (
	"io/fs"
	"os"
	"path/filepath"

	"crucible/agent/proc"
	"crucible/perm"
	"crucible/perm/sandbox"
)

// A jail is the sandbox of this run. The zero value confines nothing.
type jail struct {
	temp string // the private TMPDIR
}

func (j jail) on() bool { return j.temp != "" }

func (j jail) env() []string {
	return []string{"TMPDIR=" + j.temp, "XDG_CACHE_HOME=" + filepath.Join(j.temp, "cache")}
}

func (j jail) remove() {
	if !j.on() || os.RemoveAll(j.temp) == nil {
		return
	}
	// Build tools leave read-only folders in their caches.
	root, err := os.OpenRoot(j.temp)
	if err != nil {
		return
	}
	defer root.Close()
	fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			root.Chmod(name, 0o700)
		}
		return nil
	})
	os.RemoveAll(j.temp)
}

// startSandbox fails where the sandbox would not hold. It never falls back to running without one.
func (a *Agent) startSandbox() error {
	mode := a.settings().Sandbox
	if mode == "off" {
		return nil
	}
	enforced, err := sandbox.Check(a.options.SandboxNet)
	if err != nil {
		return fail(CodeConfig, "cannot start with --sandbox %s: %w", mode, err)
	}
	for _, root := range a.writableRoots() {
		if err := a.checkWritable(root); err != nil {
			return &Error{CodeConfig, err}
		}
	}
	if a.jail.temp, err = proc.TempDir(); err != nil {
		return fail(CodeStorage, "cannot make the sandbox's temporary folder; set TMPDIR: %w", err)
	}
	a.noticef("sandbox %s: %s. In a writable project, commands can change .git/ and .crucible/ too. "+
		"Your own hooks and MCP servers run free", mode, enforced)
	return nil
}

// checkWritable refuses a root from which a confined command could rewrite the rules and the trust.
func (a *Agent) checkWritable(root string) error {
	if a.home == "" || a.settings().Sandbox != "workspace" {
		return nil
	}
	home, _ := a.Roots().Resolve(string(a.home))
	if perm.Within(root, home) || perm.Within(root, string(a.home)) || perm.Within(home, root) {
		return fail(CodeConfig, "the sandbox would let commands write in %s, which overlaps crucible's own home %s; "+
			"work in another folder, or move CRUCIBLE_HOME", root, a.home)
	}
	for _, name := range []string{"config.json", "projects"} { // either may be a link into a folder of dotfiles
		if target, _ := a.Roots().Resolve(a.home.Path(name)); perm.Within(root, target) {
			return fail(CodeConfig, "the sandbox would let commands write %s, to which %s leads; "+
				"work in another folder, or set CRUCIBLE_HOME", target, a.home.Path(name))
		}
	}
	return nil
}

func (a *Agent) writableRoots() []string {
	if a.settings().Sandbox != "workspace" {
		return nil
	}
	roots := a.Roots()
	return append([]string{roots.Project}, roots.Added...)
}

// confine puts a command in the sandbox, if that is on. The programs that crucible starts for
// itself need it too: a folder of the PATH, such as .venv/bin, can be one that commands write in.
func (a *Agent) confine(argv []string) []string {
	if !a.jail.on() {
		return argv
	}
	return sandbox.Policy{Writable: append(a.writableRoots(), a.jail.temp), Network: a.options.SandboxNet}.Wrap(argv)
}

// confinedShell runs what the model or the project wrote.
func (a *Agent) confinedShell() proc.Shell {
	if !a.jail.on() {
		return proc.Shell{Dir: a.project.Root}
	}
	return proc.Shell{Dir: a.project.Root, Env: a.jail.env(), Wrap: a.confine}
}
