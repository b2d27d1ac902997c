package perm

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
)

// A Rule names calls that are allowed or denied. The zero Rule covers nothing.
type Rule struct {
	kind     Kind
	argument string // as written; * for every command, host or MCP tool

	command commandPattern
	path    pathPattern
	address address
	claude  bool // it is from ParseClaudeDeny
}

// ParseRule reads a rule such as bash(npm test:*), write(src/**), fetch(example.com),
// mcp(server:tool) or spawn. The error names the rule.
func ParseRule(text string) (Rule, error) {
	rule, err := parseRule(strings.TrimSpace(text))
	if err != nil {
		return Rule{}, fmt.Errorf("malformed rule %q: %w", text, err)
	}
	return rule, nil
}

func parseRule(text string) (rule Rule, err error) {
	kind, argument, opened := strings.Cut(text, "(")
	argument, closed := strings.CutSuffix(argument, ")")
	rule.kind, rule.argument = Kind(strings.ToLower(strings.TrimSpace(kind))), strings.TrimSpace(argument)
	switch example := rule.kind.example(); {
	case example == "":
		return rule, errors.New("a rule starts with bash, read, write, fetch, mcp or spawn, as in bash(npm test:*)")
	case rule.kind == Spawn && (!opened || closed && rule.argument == "*"):
		return Rule{kind: Spawn, argument: "*"}, nil
	case rule.kind == Spawn || !closed || rule.argument == "":
		return rule, fmt.Errorf("write it like %s", example)
	case rule.kind == Read || rule.kind == Write:
		rule.path, err = parsePath(rule.argument)
	case rule.argument == "*":
	case rule.kind == Bash:
		rule.command, err = parseCommand(rule.argument)
	case rule.kind == Fetch:
		rule.address, err = parseHost(rule.argument)
	default:
		name := strings.TrimSuffix(rule.argument, "*")
		if server, tool, _ := strings.Cut(rule.argument, ":"); server == "" || tool == "" ||
			strings.Contains(name, "*") || name != rule.argument && !strings.HasSuffix(name, ":") {
			err = fmt.Errorf("write it like %s", example)
		}
	}
	return rule, err
}

func (k Kind) example() string {
	return map[Kind]string{
		Bash:  "bash(npm test), bash(npm test:*) or bash(*)",
		Read:  "read(src/**)",
		Write: "write(src/**)",
		Fetch: "fetch(example.com) or fetch(localhost:3000)",
		MCP:   "mcp(server:tool) or mcp(server:*)",
		Spawn: "spawn, with nothing after it",
	}[k]
}

// String returns the rule in a form that ParseRule reads back.
func (r Rule) String() string {
	if r.kind == Spawn {
		return string(Spawn)
	}
	return string(r.kind) + "(" + r.argument + ")"
}

// From returns the rule with a relative path starting at dir, unless that is empty or the rule denies a name anywhere.
func (r Rule) From(dir string, deny bool) Rule {
	isRelative := (r.kind == Read || r.kind == Write) && !r.path.inHome && !filepath.IsAbs(r.path.base)
	if dir != "" && isRelative && !(deny && r.path.isAnywhere()) {
		r.argument, r.path.base = escapePath(dir)+"/"+strings.TrimPrefix(r.argument, "./"), filepath.Join(dir, r.path.base)
	}
	return r
}

// names reports whether the rule covers a fetch, an MCP call or a spawn, or allows a path. A deny covers more paths.
func (r Rule) names(request Request, roots Roots) bool {
	switch {
	case r.kind != request.Kind:
		return false
	case r.kind == Read || r.kind == Write:
		return r.path.allows(roots, request.Target)
	case r.argument == "*":
		return true
	case r.claude && r.kind == Fetch:
		target, _ := addressOf(request.Target)
		return fitsText(r.argument, target.host)
	case r.claude:
		return fitsText(asClaudeNames(r.argument), asClaudeNames(request.Target))
	case r.kind == Fetch:
		target, usualPort := addressOf(request.Target)
		return target.host == r.address.host && (target.port == r.address.port || r.address.port == "" && target.port == usualPort)
	}
	server, every := strings.CutSuffix(r.argument, "*")
	return r.argument == request.Target || every && strings.HasPrefix(request.Target, server)
}

// An address is a host and port, each in one spelling.
type address struct{ host, port string }

func parseHost(argument string) (address, error) {
	u, err := url.Parse("//" + argument)
	if err != nil || u.Host != argument || u.Hostname() == "" || strings.ContainsAny(argument, "*,()") ||
		strings.Contains(u.Hostname(), ":") && argument[0] != '[' {
		return address{}, fmt.Errorf("name one host, without scheme, path or wildcard, like %s", Fetch.example())
	}
	return newAddress(u), nil
}

func newAddress(u *url.URL) address {
	a := address{host: strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), port: u.Port()}
	if ip, err := netip.ParseAddr(a.host); err == nil {
		a.host = ip.Unmap().String()
	}
	if port, err := strconv.Atoi(a.port); err == nil {
		a.port = strconv.Itoa(port)
	}
	return a
}

// addressOf returns where a URL leads, and the usual port of its scheme.
func addressOf(target string) (a address, usualPort string) {
	u, err := url.Parse(target)
	if err != nil || u.Host == "" {
		if u, err = url.Parse("https://" + target); err != nil {
			return address{}, ""
		}
	}
	a, usualPort = newAddress(u), "443"
	if u.Scheme == "http" {
		usualPort = "80"
	}
	a.port = cmp.Or(a.port, usualPort)
	return a, usualPort
}

// hasPlainHost is false for a name that is mapped before it is looked up: a full-width letter becomes the plain one.
func hasPlainHost(target string) bool {
	a, _ := addressOf(target)
	return !strings.ContainsFunc(a.host, func(c rune) bool { return c > unicode.MaxASCII })
}
