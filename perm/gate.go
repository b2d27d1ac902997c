package perm

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"crucible/perm/shell"
)

// SettingsFile is where a project keeps its settings. No rule covers a write to it.
const SettingsFile = ".crucible/settings.json"

// ClaudeFile and ClaudeLocalFile are Claude Code's settings, whose deny rules hold here too. No rule covers a write to them either.
const ClaudeFile, ClaudeLocalFile = ".claude/settings.json", ".claude/settings.local.json"

// A Gate holds all that a decision depends on. It is a value, and safe for concurrent use.
type Gate struct {
	Roots       Roots
	Allow, Deny []Rule
	ApproveAll  bool
	AskReads    bool // local reads need a rule or a question too
	Ceiling     Ceiling
	Mode        Mode
	CanConfine  bool // if false, commands ask in every mode
}

// Decide judges a request. The first step that applies decides, and one that does not apply returns the zero Verdict.
func (g Gate) Decide(request Request) Verdict {
	g.Roots.located = g.Roots.places()
	var line commandLine
	if request.Kind == Bash {
		line = g.read(request.Target)
	}
	refused, doubt := cmp.Or(g.denial(request, line), g.aboveCeiling(request)), g.doubt(request, line)
	switch {
	case refused != Verdict{}:
		return refused
	case request.Kind == Free:
		return allow("free", "this tool needs no permission")
	case request.Kind == Write && g.Ceiling.Plan:
		return allow("plan mode", "the plan file needs no approval")
	case doubt != Verdict{}:
		return doubt
	case g.ApproveAll:
		return allow("approve-all", "everything that is not denied is approved")
	case request.Kind == Read:
		return g.readVerdict(request)
	case request.Kind == Write:
		return g.writeVerdict(request)
	case request.Kind == Bash:
		return g.commandVerdict(request, line)
	case request.Kind == Spawn && (g.Ceiling.Inspect || g.Mode != ""):
		return allow("sub-agent", "sub-agents are bound as their parent is")
	}
	return cmp.Or(g.byRule(request), ask("no rule allows it"))
}

// Hides reports whether a search or a mention must skip the file at a resolved path.
func (g Gate) Hides(path string) bool { return g.Hider()(path) }

// Hider returns Hides, made ready for the many files of one walk.
func (g Gate) Hider() func(path string) bool {
	places := g.Roots.places()
	denied := []cover{newCover(places.config, "**")}
	for _, rule := range g.Deny {
		if rule.kind == Read {
			denied = append(denied, rule.path.covers(g.Roots)...)
		}
	}
	return func(path string) bool {
		return anyCovers(denied, path) || places.secret(path) || g.Ceiling.Inspect && !Within(g.Roots.Project, path)
	}
}

func allow(by, reason string) Verdict   { return Verdict{Decision: Allow, By: by, Reason: reason} }
func allowedBy(rule string) Verdict     { return allow(rule, "allowed by "+rule) }
func ask(reason string) Verdict         { return Verdict{Decision: Ask, By: "no rule", Reason: reason} }
func refusal(by, reason string) Verdict { return Verdict{Decision: Deny, By: by, Reason: reason} }

func deniedBy(rule Rule, what string) Verdict {
	return refusal(rule.String(), fmt.Sprintf("the deny rule %s covers %s", rule, what))
}

func (g Gate) denial(request Request, line commandLine) Verdict {
	switch request.Kind {
	case Read, Write:
		return g.pathDenial(request)
	case Bash:
		return g.lineDenial(line)
	}
	for _, rule := range g.Deny {
		if rule.names(request, g.Roots) {
			return deniedBy(rule, "this call")
		}
	}
	return Verdict{}
}

// doubt asks about a call that a deny rule may cover, if that cannot be told beforehand.
func (g Gate) doubt(request Request, line commandLine) Verdict {
	for _, rule := range g.Deny {
		why := line.Unknown
		switch {
		case rule.kind != request.Kind:
			continue
		case slices.ContainsFunc(line.Commands, func(c shell.Command) bool { return rule.command.denies(c) == perhaps }):
			why = cmp.Or(why, "an argument is known only at run time")
		case rule.kind == Fetch && !hasPlainHost(request.Target):
			why = "the host's name is not plain ASCII"
		}
		if why != "" {
			reason := fmt.Sprintf("the deny rule %s cannot be checked here, as %s", rule, why)
			return Verdict{Decision: Ask, By: rule.String(), Reason: reason, Confine: g.Confinement(request)}
		}
	}
	return Verdict{}
}

func (g Gate) pathDenial(request Request) Verdict {
	places := g.Roots.places()
	for _, path := range slices.Compact([]string{request.Target, request.Typed}) {
		switch {
		case withinFold(places.config, path):
			return refusal("built-in", "crucible's config.json is closed to tools: it holds the key and the rules")
		case anyCovers(places.copies, path):
			return refusal("built-in", "the copies that rewind keeps are closed to tools: they may hold secrets")
		case request.Kind == Write && (withinFold(places.home, path) || withinFold(g.Roots.Home, path)):
			return refusal("built-in", "no tool writes into crucible's home, "+g.Roots.Home)
		}
		for _, rule := range g.Deny {
			switch {
			case rule.kind == request.Kind && anyCovers(rule.path.covers(g.Roots), path):
				return deniedBy(rule, g.Roots.Show(path))
			case rule.kind == Read && request.Edit && anyCovers(rule.path.covers(g.Roots), path):
				return deniedBy(rule, g.Roots.Show(path)+", which an edit would have to read")
			}
		}
	}
	return Verdict{}
}

func (g Gate) readVerdict(request Request) Verdict {
	switch {
	case g.isSecret(request):
		return cmp.Or(g.byRule(request), ask(g.Roots.Show(request.Target)+" is a well-known secret"))
	case g.AskReads && g.Mode == "" && !Within(g.Ceiling.Spill, request.Target):
		return cmp.Or(g.byRule(request), ask("autoApprove is off, and no rule allows this read"))
	}
	return allow("local read", "local reads need no approval")
}

// Confinement returns the mode in which a command runs if no rule covers it, or "" if it would run free.
func (g Gate) Confinement(request Request) Mode {
	switch {
	case request.Kind != Bash || request.Outside || g.ApproveAll || !g.CanConfine:
		return ""
	case g.Mode == Work && g.Ceiling.Sandbox == "read-only":
		return Look
	}
	return g.Mode
}

// commandVerdict lets a line run free if rules cover it without the mode's help, and otherwise confines it.
func (g Gate) commandVerdict(request Request, line commandLine) Verdict {
	mode := g.Confinement(request)
	if mode != "" {
		g.Mode = ""
	}
	if verdict := g.lineVerdict(line); mode == "" || verdict.Decision == Allow && verdict.By != "free" {
		return verdict
	}
	return Verdict{Allow, string(mode), "it runs confined, under " + string(mode), mode}
}

func (g Gate) isSecret(request Request) bool {
	places := g.Roots.places()
	return places.secret(request.Target) || places.secret(request.Typed)
}

func (g Gate) writeVerdict(request Request) Verdict {
	shown, inProject, byRule := g.Roots.Show(request.Target), Within(g.Roots.Project, request.Target), g.byRule(request)
	added := slices.IndexFunc(g.Roots.Added, func(dir string) bool { return Within(dir, request.Target) })
	switch info, err := os.Stat(request.Target); {
	case g.isProtected(request):
		return ask(shown + " can make git or crucible run commands or drop deny rules, so no rule covers it")
	case request.Edit && g.isSecret(request) && g.byRule(request.AsRead()).Decision != Allow:
		return ask(shown + " is a well-known secret, which an edit would have to read")
	case err == nil && info.Mode()&0o222 == 0 && os.Geteuid() == 0:
		return ask(shown + " is marked read-only, which would not stop root")
	case inProject && byRule.Decision == Allow:
		return byRule
	case added >= 0:
		return allow("added directory", "it is in the added directory "+g.Roots.Added[added])
	case !inProject:
		return ask(shown + " is outside the project")
	case g.Mode == Work:
		return allow(string(Work), "work accepts edits in the project")
	}
	return ask("no rule allows writing " + shown)
}

// byRule looks for an allow rule that covers a request other than a command.
func (g Gate) byRule(request Request) Verdict {
	for _, rule := range g.Allow {
		if rule.names(request, g.Roots) {
			return allowedBy(rule.String())
		}
	}
	return Verdict{}
}

// isProtected reports whether a write is to a .git or to a project's settings, under any name.
func (g Gate) isProtected(request Request) bool {
	protected := []string{".git", ".git/hooks", SettingsFile, ClaudeFile, ClaudeLocalFile}
	for _, path := range []string{request.Target, request.Typed} {
		if rel, ok := relative(g.Roots.Project, path); ok {
			path = rel
		}
		path = "/" + strings.ToLower(path) + "/"
		if slices.ContainsFunc(protected, func(name string) bool { return strings.Contains(path, "/"+name+"/") }) {
			return true
		}
	}
	return slices.ContainsFunc(protected, func(name string) bool {
		resolved, err := follow(filepath.Join(g.Roots.Project, name))
		return err == nil && Within(resolved, request.Target)
	})
}

// PlanFile is the one file that plan mode may write, relative to the project.
const PlanFile = ".crucible/plan.md"

// A Ceiling is what no rule, mode or answer can reach past. The zero value limits nothing, and
// each field only takes away.
type Ceiling struct {
	Plan     bool
	ReadOnly bool // a sub-agent or a step that only reads
	Inspect  bool
	NoSpawn  bool
	Offline  bool     // the sandbox blocks the network, so nothing is fetched either
	Tools    []string // if not nil, the only tools; mcp__SERVER stands for all of that server's
	Without  []string
	Sandbox  string // "workspace", "read-only", or "" for none
	TempDir  string // the sandbox's TMPDIR, resolved
	Spill    string // the folder of long command output, resolved; it is read without a question
}

// Offers reports whether a tool is listed to the model. For an MCP tool, readOnly is its own claim.
func (g Gate) Offers(tool string, kind Kind, readOnly bool) bool {
	return g.Ceiling.excludes(tool, kind, readOnly) == Verdict{}
}

func (c Ceiling) excludes(tool string, kind Kind, readOnly bool) Verdict {
	switch {
	case c.Inspect && kind != Read && kind != Spawn:
		return refusal("--inspect", "--inspect only reads the project")
	case c.ReadOnly && kind != Read && (kind != Free || tool == "await_task"): // it can end a task
		return refusal("read-only", "this step may only read")
	case c.Plan && (kind == Bash || kind == Spawn || kind == MCP && !readOnly):
		return refusal("plan mode", "plan mode changes nothing and runs nothing")
	case c.NoSpawn && kind == Spawn:
		return refusal("sub-agent", "a sub-agent cannot start others")
	case c.Offline && kind == Fetch:
		return refusal("--sandbox", "the sandbox blocks the network; --sandbox-net opens it")
	case c.Tools != nil && !names(c.Tools, tool):
		return refusal("--tools", tool+" is not among the tools of --tools")
	case names(c.Without, tool):
		return refusal("--disallowed-tools", tool+" is turned off by --disallowed-tools")
	}
	return Verdict{}
}

// names reports whether a list has the tool: by its name, by its MCP server, or by a final *.
func names(list []string, tool string) bool {
	return slices.ContainsFunc(list, func(name string) bool {
		if start, wild := strings.CutSuffix(name, "*"); wild {
			return strings.HasPrefix(tool, start)
		}
		return name == tool || strings.Count(name, "__") == 1 && strings.HasPrefix(tool, name+"__")
	})
}

func (g Gate) aboveCeiling(request Request) Verdict {
	c, path := g.Ceiling, request.Target
	switch plan := filepath.Join(g.Roots.Project, PlanFile); {
	case !g.Offers(request.Tool, request.Kind, request.ReadOnly):
		return c.excludes(request.Tool, request.Kind, request.ReadOnly)
	case c.Inspect && request.Kind == Spawn && !request.ReadOnly:
		return refusal("--inspect", "--inspect allows only sub-agents of type explore or plan")
	case c.Inspect && request.Kind == Read && !Within(g.Roots.Project, path):
		return refusal("--inspect", "--inspect stays inside the project, and "+path+" is outside it")
	case request.Kind != Write:
	case c.Plan && path != plan && request.Typed == plan:
		return refusal("plan mode", PlanFile+" is behind a link, and the plan file follows none")
	case c.Plan && path != plan:
		return refusal("plan mode", "plan mode writes only "+PlanFile)
	case c.Sandbox == "" || Within(c.TempDir, path):
	case c.Sandbox != "workspace":
		return refusal("--sandbox", "the sandbox is read-only")
	case !slices.ContainsFunc(g.Roots.Folders(), func(dir string) bool { return Within(dir, path) }):
		return refusal("--sandbox", "the sandbox writes only in the project and added directories, and "+path+" is in neither")
	}
	return Verdict{}
}
