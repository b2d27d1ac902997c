package perm

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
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
	if c.Dir != "" && len(c.Always) > 0 { // one key saves one kind of thing
		lasting = false
	}
	if !lasting || !g.permits(request, c.Always, c.Dir) {
		c.Always, c.Dir = nil, ""
	}
	if !g.permits(request, c.Base, "") {
		c.Base = nil
	}
	c.Look = request.Kind == Bash && g.Mode == "" && g.permitsUnder(Look, request)
	if g.Deny = withRules(g.Deny, c.Never); g.Decide(request).Decision != Deny {
		c.Never = nil
	}
	return c
}

func (g Gate) permits(request Request, rules []string, dir string) bool {
	g.Allow = withRules(g.Allow, rules)
	if dir != "" {
		g.Roots.Added = append(slices.Clip(g.Roots.Added), dir)
	}
	return utf8.ValidString(dir) && g.Decide(request).Decision == Allow
}

func (g Gate) permitsUnder(mode Mode, request Request) bool {
	g.Mode = mode
	return g.Decide(request).Decision == Allow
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
		rule = "fetch(" + hostRule(request.Target) + ")"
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

// maxRules is how many rules one key may save. A question could not show more.
const maxRules = 12

func (g Gate) proposeForLine(n needs) (c Choices, lasting bool) {
	add := func(list *[]string, rules ...string) {
		for _, rule := range rules {
			if len(*list) < maxRules && !slices.Contains(*list, rule) {
				*list = append(*list, rule)
			}
		}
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
		if c.Dir == "" {
			c.Dir = file.Dir
		}
		if len(n.commands) == 0 {
			add(&c.Never, file.Never...)
		}
	}
	if !based {
		c.Base = nil
	}
	return c, lasting
}
