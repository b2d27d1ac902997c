package perm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"crucible/perm/shell"
)

// A commandLine is a line as read, with the files of its redirections resolved.
type commandLine struct {
	shell.Line
	text  string
	opens []opening
}

type opening struct {
	Request
	guessed, wrapped bool
}

func (g Gate) read(text string) commandLine {
	line := commandLine{text: text, Line: shell.Read(text, shell.Start{Dir: g.Roots.Project, UserHome: g.Roots.UserHome, IsDir: isDir})}
	seen := make(map[shell.File]bool)
	for _, file := range line.Files {
		if seen[file] {
			continue
		}
		seen[file] = true
		kind := Read
		if file.Write {
			kind = Write
		}
		request, err := g.Roots.Request("", kind, file.Path)
		if err != nil {
			request = Request{Kind: kind, Target: filepath.Clean(file.Path)}
		}
		// Links under /proc and /dev lead elsewhere for the shell than they do for this process.
		own := Within("/proc", request.Typed) || Within("/dev/fd", request.Typed) || request.Typed == "/dev/stdin"
		line.opens = append(line.opens, opening{request, file.Guessed || err != nil || own, file.Wrapped})
	}
	return line
}

func isDir(path string) bool {
	info, err := os.Stat(path + "/.") // which also needs the right to enter it
	return err == nil && info.IsDir()
}

func (g Gate) lineDenial(line commandLine) Verdict {
	for _, rule := range g.Deny {
		if rule.kind == Bash && rule.argument == "*" {
			return deniedBy(rule, "every command")
		}
		for _, command := range line.Commands {
			if rule.kind == Bash && rule.command.denies(command) == alike {
				return deniedBy(rule, describe(command))
			}
		}
		if rule.claude && g.claudeCovers(rule, line) {
			return deniedBy(rule, "this command")
		}
	}
	for _, file := range line.opens {
		if verdict := g.pathDenial(file.Request); verdict != (Verdict{}) {
			return verdict
		}
	}
	return Verdict{}
}

// needs is what stands between a line and its being allowed by rules.
type needs struct {
	obstacle string // why only bash(*) can cover the line
	commands []shell.Command
	writes   []Request
	met      []string // the rules that cover the rest
}

func (g Gate) needs(line commandLine) (n needs) {
	for _, command := range line.Commands {
		switch rule := g.commandRule(command); {
		case command.Wrapped || g.staysInside(command):
		case rule != "":
			n.met = appendNew(n.met, rule)
		default:
			n.commands = append(n.commands, command)
		}
	}
	for _, file := range line.opens {
		if file.Kind != Write || file.wrapped {
			continue
		}
		if file.guessed {
			n.obstacle = "it writes to a file that is known only at run time"
		} else if verdict := g.writeVerdict(file.Request); verdict.Decision == Allow {
			n.met = appendNew(n.met, verdict.By)
		} else {
			n.writes = append(n.writes, file.Request)
		}
	}
	if line.Indirect != "" {
		n.obstacle = "it has " + line.Indirect
	}
	if line.Unknown != "" && !line.OnlyWrapped {
		n.obstacle = line.Unknown
	}
	return n
}

// staysInside reports whether the command is a cd that can only lead to folders of the project.
func (g Gate) staysInside(command shell.Command) bool {
	return len(command.Enters) > 0 && !slices.ContainsFunc(command.Enters, func(dir string) bool {
		resolved, err := follow(dir)
		return err != nil || !Within(g.Roots.Project, resolved) || Within("/proc", dir)
	})
}

// commandRule returns the allow rule for a command, or "". A rule for a wrapper covers what that runs, but
// one for find was meant for searching: unless it spells the action out, that needs its own.
func (g Gate) commandRule(command shell.Command) string {
	for _, rule := range g.Allow {
		isUncovered := func(action shell.Command) bool {
			return g.commandRule(action) == "" && !slices.Contains(rule.command.words, action.Words[0])
		}
		if rule.kind == Bash && rule.command.allows(command) && (rule.command.exact || !slices.ContainsFunc(command.Actions, isUncovered)) {
			return rule.String()
		}
	}
	return ""
}

func (g Gate) lineVerdict(line commandLine) Verdict {
	if slices.ContainsFunc(g.Allow, func(rule Rule) bool { return rule.kind == Bash && rule.argument == "*" }) {
		return allowedBy("bash(*)")
	}
	switch n := g.needs(line); {
	case n.obstacle != "":
		return ask("no rule but bash(*) covers this line, as " + n.obstacle)
	case len(n.commands) > 0:
		var parts []string
		for _, command := range n.commands[:min(len(n.commands), 4)] {
			parts = append(parts, describe(command))
		}
		return ask("no rule allows " + strings.Join(slices.Compact(parts), " or "))
	case len(n.writes) > 0:
		return ask("the line redirects output, and " + g.writeVerdict(n.writes[0]).Reason)
	case len(n.met) > 0:
		return allowedBy(strings.Join(n.met, ", "))
	}
	return allow("free", "it runs no command that needs a rule")
}

func describe(command shell.Command) string {
	return fmt.Sprintf("%.120q", asWritten(command.Words[:min(len(command.Words), 20)]))
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
