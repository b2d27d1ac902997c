package perm

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"crucible/perm/shell"
)

// Choices are what the answers to a question would save. One that is empty is not offered.
type Choices struct {
	Always []string // allow rules for this call and those like it
	Base   []string // allow rules for its programs, with any arguments
	Never  []string // deny rules
	Dir    string   // the folder that "always" would add; it has passed CheckAdd, but may not exist yet
	Look   bool     // turning Look on would let this command run
}

// Choices returns what can be saved for a request that asks. Each choice is tried on the gate
// first: saving it does allow, or deny, this request.
func (g Gate) Choices(request Request) Choices {
	if g.Decide(request).Decision != Ask {
		return Choices{}
	}
	c, lasting := g.propose(request)
	mixed := c.Dir != "" && len(c.Always) > 0 // one key saves one kind of thing
	if mixed || !lasting || !g.permits(request, c.Always, c.Dir) {
		c.Always, c.Dir = nil, ""
	}
	if !g.permits(request, c.Base, "") {
		c.Base = nil
	}
	c.Look = g.Mode == "" && g.lookPermits(request)
	if g.Deny = withRules(g.Deny, c.Never); g.Decide(request).Decision != Deny {
		c.Never = nil
	}
	return c
}

// Hint returns the narrowest flags that would permit a request, quoted for a shell. It is empty if
// the request is allowed, or if no flag would help.
func (g Gate) Hint(request Request) string {
	var flags []string
	if request.Kind == Fetch && g.Ceiling.Offline {
		g.Ceiling.Offline, flags = false, []string{"--sandbox-net"}
	}
	if g.Decide(request).Decision == Allow {
		return strings.Join(flags, " ")
	}
	c, lasting := g.propose(request)
	for c.Dir != "" && !isDir(c.Dir) { // the flag takes a folder that exists
		c.Dir = g.addable(filepath.Dir(c.Dir))
	}
	helps, approving := g.permits(request, c.Always, c.Dir), g
	approving.ApproveAll = true
	isWrite := func(o opening) bool { return o.Kind == Write }
	switch {
	case !(helps && lasting) && g.lookPermits(request) && !slices.ContainsFunc(g.read(request.Target).opens, isWrite):
		return "--look"
	case helps:
		for _, rule := range c.Always {
			flags = append(flags, "--allow", shell.Quote(rule))
		}
		if c.Dir != "" {
			flags = append(flags, "--add-dir", shell.Quote(c.Dir))
		}
		return strings.Join(flags, " ")
	case g.permits(request, []string{"bash(*)"}, ""):
		return "--allow 'bash(*)'"
	case approving.Decide(request).Decision == Allow:
		return strings.Join(append(flags, "--auto-approve"), " ")
	}
	return ""
}

// Instead tells a model what would be allowed in place of a request that needs approval. It may be empty.
func (g Gate) Instead(request Request) string {
	var allowed []string
	for _, rule := range g.Allow {
		if rule.kind == request.Kind && len(allowed) < maxRules {
			allowed = append(allowed, rule.String())
		}
	}
	switch {
	case g.Decide(request).Decision != Ask:
		return ""
	case request.Kind == Bash && (g.ApproveAll || g.Confinement(Request{Kind: Bash}) != ""):
		allowed = append(allowed, "any command that is named in plain words and does not ask to run outside")
	case request.Kind == Write && g.Mode == Work:
		allowed = append(allowed, "edits in the project, but not of .git or "+SettingsFile)
	}
	return "Allowed without approval: " + strings.Join(append(allowed, "the tools that read"), ", ") + "."
}

func (g Gate) permits(request Request, rules []string, dir string) bool {
	g.Allow = withRules(g.Allow, rules)
	if dir != "" {
		g.Roots.Added = append(slices.Clip(g.Roots.Added), dir)
	}
	return utf8.ValidString(dir) && g.Decide(request).Decision == Allow
}

func (g Gate) lookPermits(request Request) bool {
	g.Mode = Look
	return request.Kind == Bash && g.Decide(request).Decision == Allow
}

// withRules adds rules, unless one of them would not come back from a settings file as it is.
func withRules(rules []Rule, texts []string) []Rule {
	all := slices.Clip(rules)
	for _, text := range texts {
		rule, err := ParseRule(text)
		if err != nil || rule.String() != text || !utf8.ValidString(text) {
			return rules
		}
		all = append(all, rule)
	}
	return all
}

// propose words the choices. Lasting is false if Always would cover more than the question shows.
func (g Gate) propose(request Request) (c Choices, lasting bool) {
	var rule string
	switch request.Kind {
	case Bash:
		return g.proposeForLine(g.needs(g.read(request.Target)))
	case Read, Write:
		return g.proposeForPath(request), true
	case Fetch:
		a, usualPort := addressOf(request.Target)
		rule = "fetch(" + strings.TrimSuffix(net.JoinHostPort(a.host, a.port), ":"+usualPort) + ")"
	case MCP:
		rule = "mcp(" + request.Target + ")"
	case Spawn:
		rule = string(Spawn)
	}
	if strings.Contains(rule, "*") {
		return Choices{}, false
	}
	return Choices{Always: []string{rule}, Never: []string{rule}}, true
}

func (g Gate) proposeForPath(request Request) Choices {
	path, dir := request.Target, filepath.Dir(request.Target)
	rule := func(pattern string) []string { return []string{string(request.Kind) + "(" + pattern + ")"} }
	exact := rule(escapePath(g.Roots.Show(path)))
	c := Choices{Always: exact, Never: exact}
	inProject, userHome := Within(g.Roots.Project, path), g.Roots.places().userHome
	switch {
	case request.Kind == Write && !inProject:
		c.Always, c.Dir = nil, g.addable(dir)
	case !inProject || dir == userHome || isDir(path):
	case request.Kind == Read && (Within(g.Roots.Project, userHome) || g.isSecret(request)): // secrets lie beside it
	case dir == g.Roots.Project:
		c.Always = rule("*")
	default:
		c.Always = rule(escapePath(g.Roots.Show(dir)) + "/*")
	}
	return c
}

func (g Gate) addable(dir string) string {
	resolved, err := g.Roots.CheckAdd(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return resolved
}

// escapePath returns the pattern that matches only path.
func escapePath(path string) string {
	var pattern strings.Builder
	for i, c := range []byte(path) {
		if strings.IndexByte(`\*?{`, c) >= 0 || i == 0 && c == ' ' || c == ')' && !strings.Contains(path[:i], "(") {
			pattern.WriteByte('\\')
		}
		pattern.WriteByte(c)
	}
	return pattern.String()
}

// withoutSubcommands are the common programs whose operands can look like a subcommand, and never are one.
const withoutSubcommands = `ack ag basename cat cmp column comm cp cut date df diff dig dirname du echo egrep fd file find gofmt grep head id
	journalctl jq less ln ls mkdir mv nl od pgrep printenv printf ps pytest readlink realpath rg sort stat tac tail tee test touch
	tr tree type uniq wc which zcat zgrep`

// leadingWords returns the words that say what a command is for: the program, its subcommand with the
// options before it, and what a subcommand such as run would run. Files, numbers and texts differ
// from one call to the next, and are left out.
func leadingWords(command shell.Command) []shell.Word {
	words, keep := command.Words, 1
	if slices.Contains(strings.Fields(withoutSubcommands), command.Name()) {
		return words[:1]
	}
	if len(words) == 2 && slices.Contains([]string{"--version", "--help", "-v", "-V", "-h"}, words[1].Text) {
		return words
	}
	runs := false
	for i := 1; i < len(words) && words[i].Form <= shell.Pattern && !strings.Contains(words[i].Text, "\n"); i++ {
		if isOption(words[i]) {
			continue
		}
		if runs || isSubcommand(words[i].Text) {
			keep = i + 1
		}
		if _, valued := takesValue(words[i-1].Text, command.Name() == "git"); valued && isOption(words[i-1]) {
			continue // this word may only be the option's value
		}
		if runs = slices.Contains([]string{"run", "run-script", "exec", "x", "dlx", "tool", "compose"}, words[i].Text); !runs {
			break
		}
	}
	return words[:keep]
}

func isSubcommand(word string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return strings.IndexAny(word, letters) == 0 && strings.Trim(word, letters+"0123456789-_:") == ""
}

func ruleForWords(words []shell.Word, exact bool) string {
	command := asWritten(words)
	switch {
	case !exact:
		command += ":*"
	case strings.HasSuffix(command, " *") || strings.HasSuffix(command, ":*") || command == "*":
		command += ";" // or the star would stand for any words
	}
	return "bash(" + command + ")"
}

// maxRules is how many rules one key may save. A question could not show more.
const maxRules = 12

func (g Gate) proposeForLine(n needs) (c Choices, lasting bool) {
	add := func(list *[]string, rules ...string) {
		*list = appendNew(*list, rules...)
		*list = (*list)[:min(len(*list), maxRules)]
	}
	lasting, based := true, len(n.commands) > 0
	for _, command := range n.commands {
		program, rule := ruleForWords(command.Words[:1], false), ruleForWords(command.Words, true)
		switch {
		case !runsAnything(command):
			rule = ruleForWords(leadingWords(command), false)
			add(&c.Base, program)
		case runsModule(command):
			rule, based = ruleForWords(command.Words[:3], false), false
		default:
			lasting, based = lasting && saysAll(command), false
		}
		add(&c.Never, rule)
		if runsAnything(command) && !runsModule(command) && isOneOff(command) {
			rule, lasting = program, false
		}
		add(&c.Always, rule)
	}
	for _, write := range n.writes {
		file := g.proposeForPath(write)
		add(&c.Always, file.Always...)
		add(&c.Base, file.Always...)
		c.Dir = cmp.Or(c.Dir, file.Dir)
		if len(n.commands) == 0 {
			add(&c.Never, file.Never...)
		}
	}
	if !based {
		c.Base = nil
	}
	return c, lasting
}
