package perm

import (
	"cmp"
	"errors"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"crucible/perm/shell"
)

// ParseClaudeDeny reads a deny rule of Claude Code's settings, and returns rules that mean what it
// means there. They serve only to deny, and their String is only for showing.
func ParseClaudeDeny(text string) ([]Rule, error) {
	name, argument, opened := strings.Cut(strings.TrimSpace(text), "(")
	argument, closed := strings.CutSuffix(argument, ")")
	rule := Rule{argument: cmp.Or(strings.TrimSpace(argument), "*"), claude: true}
	host, isHost := strings.CutPrefix(rule.argument, "domain:")
	switch tool := strings.ToLower(strings.TrimSpace(name)); {
	case opened != closed:
		return nil, errors.New("its bracket is not closed")
	case tool == "read":
		return rule.claudePath(Read, Write)
	case tool == "edit", tool == "write", tool == "multiedit" && opened, tool == "notebookedit" && opened:
		return rule.claudePath(Write)
	case tool == "bash":
		rule.kind = Bash
		rule.command, _ = parseCommand(rule.argument) // what is not one plain command is matched as text alone
	case tool == "webfetch" && (isHost || host == "*") && !strings.Contains(host, "/"):
		rule.kind, rule.argument = Fetch, strings.ToLower(host)
	case strings.HasPrefix(tool, "mcp__") && !opened:
		server, remote, _ := strings.Cut(name[len("mcp__"):], "__")
		rule.kind, rule.argument = MCP, server+":"+cmp.Or(remote, "*")
	case (tool == "agent" || tool == "task") && rule.argument == "*":
		rule.kind = Spawn
	default:
		return nil, errors.New("crucible has no such tool or kind of rule")
	}
	return []Rule{rule}, nil
}

// claudePath translates a pattern that is written as in .gitignore.
func (r Rule) claudePath(kinds ...Kind) (rules []Rule, err error) {
	pattern := strings.TrimSuffix(r.argument, "/")
	switch {
	case strings.HasPrefix(pattern, "!") || strings.Contains(strings.ReplaceAll(pattern, `\[`, ""), "["):
		return nil, errors.New("! and [ ] are not supported in a path")
	case pattern == "*":
		pattern = "/**"
	case strings.HasPrefix(r.argument, "//"):
		pattern = pattern[1:]
	case r.argument[0] == '/':
		pattern = "." + pattern
	case strings.HasPrefix(r.argument, "~/"), strings.HasPrefix(r.argument, "./"), strings.HasPrefix(r.argument, "../"):
	case !strings.Contains(strings.TrimSuffix(pattern, "/**"), "/"): // one name counts at any depth
		pattern = "./**/" + pattern
	default:
		pattern = "./" + pattern
	}
	if last := path.Base(pattern); last != "**" && strings.ContainsAny(last, "*?") { // it may match a folder
		pattern += "/**"
	}
	r.argument = pattern
	r.path, err = parsePath(pattern)
	for _, r.kind = range kinds {
		rules = append(rules, r)
	}
	return rules, err
}

var otherSigns = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^\w*-]`) })

// asClaudeNames spells server:tool as Claude Code does, which has a _ for each other sign, such as a dot.
func asClaudeNames(tool string) string {
	return otherSigns().ReplaceAllString(strings.Replace(tool, ":", "__", 1), "_")
}

// fitsText reports whether text fits a pattern in which * is any text, and nothing else is special.
func fitsText(pattern, text string) bool {
	return match(strings.NewReplacer("*", "**", "?", `\?`, "/", `\/`, `\`, `\\`).Replace(pattern), text)
}

// claudeCovers finds what only Claude Code's rules deny in a line: a wildcard that spans words, and
// a file that cat, head, tail or sed is given.
func (g Gate) claudeCovers(rule Rule, line commandLine) bool {
	pattern := rule.argument
	if prefix, ok := strings.CutSuffix(pattern, ":*"); ok {
		pattern = prefix + " *"
	}
	fits := func(text string) bool {
		return fitsText(pattern, text) || strings.HasSuffix(pattern, " *") && fitsText(pattern, text+" ")
	}
	switch rule.kind {
	case Bash:
		return rule.command.words == nil && fits(strings.TrimSpace(line.text)) ||
			slices.ContainsFunc(line.Commands, func(c shell.Command) bool { return fits(asWritten(c.Words)) })
	case Read:
		return slices.ContainsFunc(line.Commands, func(c shell.Command) bool { return g.prints(c, rule) })
	}
	return false
}

// prints reports whether a command is given a file that the read rule covers.
func (g Gate) prints(command shell.Command, rule Rule) bool {
	if !slices.Contains([]string{"cat", "head", "tail", "sed"}, command.Name()) {
		return false
	}
	covers, from := rule.path.covers(g.Roots), g.Roots
	for _, from.Project = range command.Dirs {
		for i, name := range slices.DeleteFunc(slices.Clone(command.Words[1:]), isOption) {
			file, _ := from.Request("", Read, strings.NewReplacer("$HOME/", "~/", "${HOME}/", "~/").Replace(name.Text))
			if _, err := os.Stat(file.Target); err != nil && i == 0 && command.Name() == "sed" {
				continue // its script, unless an option gave that
			}
			if anyCovers(covers, file.Target) || anyCovers(covers, file.Typed) {
				return true
			}
		}
	}
	return false
}
