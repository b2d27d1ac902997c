package children

import (
	"io/fs"
	"os"
	"path/filepath"

	"crucible/agent/internal/event"
	"crucible/agent/proc"
	"crucible/perm/sandbox"
)

// StartSandbox prepares --sandbox. It fails where that would not hold, and never runs without it.
func (c *Children) StartSandbox() error {
	mode := c.config.Get().Sandbox
	if mode == "off" {
		return nil
	}
	enforced, err := sandbox.Check(c.config.Options.SandboxNet)
	if err != nil {
		return event.Fail(event.CodeConfig, "cannot start with --sandbox %s: %w", mode, err)
	}
	for _, dir := range c.writableFolders() {
		if err := c.policy.CheckWritable(dir); err != nil {
			return err
		}
	}
	temp, err := proc.TempDir()
	if err != nil {
		return event.Fail(event.CodeStorage, "cannot make the sandbox's temporary folder; set TMPDIR: %w", err)
	}
	c.mu.Lock()
	c.tempDir = temp
	c.mu.Unlock()
	c.policy.SetTempDir(temp)
	c.out.Noticef("sandbox %s: %s. In a writable project, commands can change .git/ and .crucible/ too. "+
		"Your own hooks and MCP servers run free", mode, enforced)
	return nil
}

// sandboxTemp returns the sandbox's private TMPDIR, or "" if the sandbox is off.
func (c *Children) sandboxTemp() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tempDir
}

func sandboxEnv(temp string) []string {
	return []string{"TMPDIR=" + temp, "XDG_CACHE_HOME=" + filepath.Join(temp, "cache")}
}

func (c *Children) writableFolders() []string {
	if c.config.Get().Sandbox != "workspace" {
		return nil
	}
	roots := c.policy.Roots()
	return append([]string{roots.Project}, roots.Added...)
}

// Wrap puts a command line in the sandbox, if that is on. The programs that crucible starts for
// itself need it too: a folder of the PATH, such as .venv/bin, can be one that commands write in.
func (c *Children) Wrap(argv []string) []string {
	temp := c.sandboxTemp()
	if temp == "" {
		return argv
	}
	return sandbox.Policy{Writable: append(c.writableFolders(), temp), Network: c.config.Options.SandboxNet}.Wrap(argv)
}

// Shell runs what the model or the project wrote: in the sandbox, if that is on.
func (c *Children) Shell() proc.Shell {
	shell := proc.Shell{Dir: c.config.Project.Root}
	if temp := c.sandboxTemp(); temp != "" {
		shell.Env, shell.Wrap = sandboxEnv(temp), c.Wrap
	}
	return shell
}

// removeTree also removes the read-only folders that build tools leave in their caches.
func removeTree(dir string) {
	if dir == "" || os.RemoveAll(dir) == nil {
		return
	}
	root, err := os.OpenRoot(dir)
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
	os.RemoveAll(dir)
}
