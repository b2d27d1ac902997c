package perm

import (
	"path/filepath"
	"slices"
	"strings"

	"crucible/perm/shell"
)

// Hint returns the narrowest flags that would permit a request, quoted for a shell. It is empty if
// the request is allowed, or if no flag would help.
func (g Gate) Hint(request Request) string {
	if g.Decide(request).Decision == Allow {
		return ""
	}
	var flags []string
	if request.Kind == Fetch && g.Ceiling.Offline {
		g.Ceiling.Offline, flags = false, []string{"--sandbox-net"}
		if g.Decide(request).Decision == Allow {
			return flags[0]
		}
	}
	c, lasting := g.propose(request)
	for c.Dir != "" && !isDir(c.Dir) { // the flag takes a folder that exists
		c.Dir = g.addable(filepath.Dir(c.Dir))
	}
	helps := g.permits(request, c.Always, c.Dir)
	if mode := g.modeFor(request); mode != "" && !(helps && lasting) {
		return "--" + string(mode)
	}
	if !helps {
		c.Always, c.Dir = []string{"bash(*)"}, ""
	}
	if !g.permits(request, c.Always, c.Dir) {
		if g.ApproveAll = true; g.Decide(request).Decision == Allow {
			return strings.Join(append(flags, "--auto-approve"), " ")
		}
		return ""
	}
	for _, rule := range c.Always {
		flags = append(flags, "--allow", shell.Quote(rule))
	}
	if c.Dir != "" {
		flags = append(flags, "--add-dir", shell.Quote(c.Dir))
	}
	return strings.Join(flags, " ")
}

// modeFor returns the lower mode in which a command would run, going by its redirections, or "".
func (g Gate) modeFor(request Request) Mode {
	switch {
	case request.Kind != Bash || !g.permitsUnder(Look, request):
		return ""
	case !slices.ContainsFunc(g.read(request.Target).opens, func(file opening) bool { return file.Kind == Write }):
		return Look
	case g.Roots.CheckWork() == nil:
		return Work
	}
	return ""
}

// Instead tells a model what would be allowed in place of a request that needs approval. It may be empty.
func (g Gate) Instead(request Request) string {
	if g.Decide(request).Decision != Ask {
		return ""
	}
	var allowed []string
	for _, rule := range g.Allow {
		if rule.kind == request.Kind && len(allowed) < maxRules {
			allowed = append(allowed, rule.String())
		}
	}
	switch request.Outside = false; {
	case request.Kind == Bash && g.Decide(request).Decision == Allow:
		return "Without outside, it would run confined."
	case request.Kind == Bash && (g.ApproveAll || g.Confinement(request) != ""):
		return "It would run if every command were named in plain words."
	case request.Kind == Bash && len(allowed) > 0:
		return "A line runs if these rules cover each of its commands: " + strings.Join(allowed, ", ") + "."
	case request.Kind == Bash:
		return "No command runs without approval; read_file, grep, glob and ls are there for reading."
	case request.Kind == Write && g.Mode == Work:
		allowed = []string{"edits in the project, but not of .git or " + SettingsFile}
	}
	if request.Kind == Write {
		allowed = append(allowed, g.Roots.Added...)
	}
	if len(allowed) > 0 {
		return "Allowed without approval: " + strings.Join(allowed, ", ") + "."
	}
	if request.Kind == Write {
		return "No edit runs without approval; say what you would change."
	}
	return ""
}
