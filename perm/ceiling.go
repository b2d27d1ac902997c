package perm

import (
	"path/filepath"
	"slices"
	"strings"
)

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
