package search

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

const maxAlternatives = 256

// A Glob selects paths. It knows *, ?, [a-z], {a,b}, and ** for any number of folders.
// The zero Glob selects every path.
type Glob struct {
	alternatives []pattern
	negated      bool
}

// ParseGlob reads a glob that is matched against the whole path below the root.
func ParseGlob(text string) (Glob, error) { return parseGlob(text, false) }

// ParseFilter is like ParseGlob, but text without a slash matches a name at any depth, a
// leading ! excludes, and empty text selects everything.
func ParseFilter(text string) (Glob, error) {
	if text == "" {
		return Glob{}, nil
	}
	text, negated := strings.CutPrefix(text, "!")
	glob, err := parseGlob(text, true)
	glob.negated = negated
	return glob, err
}

func parseGlob(text string, anyDepth bool) (Glob, error) {
	texts := expandBraces(text)
	if len(texts) > maxAlternatives {
		return Glob{}, fmt.Errorf("bad glob %q: too many {a,b} alternatives", text)
	}
	var glob Glob
	for _, one := range texts {
		if anyDepth && !strings.Contains(strings.TrimSuffix(one, "/"), "/") {
			one = "**/" + one
		}
		if strings.HasSuffix(one, "/") {
			one += "**"
		}
		one = path.Clean(one)
		if folder, name := path.Split(one); strings.HasPrefix(name, "**") && strings.Trim(name, "*") != "" { // **.go means **/*.go
			one = folder + "**/" + name[1:]
		}
		p, err := parsePattern(one)
		if err != nil {
			return Glob{}, fmt.Errorf(`bad glob %q: close each [, or write \[ for the character itself`, text)
		}
		glob.alternatives = append(glob.alternatives, p)
	}
	return glob, nil
}

// expandBraces turns a{b,c} into ab and ac. Braces without a comma are ordinary characters.
// It stops when it has more than maxAlternatives.
func expandBraces(text string) (all []string) {
	var open [][]int // for each unclosed brace, its index and those of its commas
	for i := 0; i < len(text); i++ {
		last := len(open) - 1
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '{':
			open = append(open, []int{i})
		case c == ',' && last >= 0:
			open[last] = append(open[last], i)
		case c == '}' && last >= 0 && len(open[last]) == 1:
			open = open[:last]
		case c == '}' && last >= 0:
			marks := append(open[last], i)
			for k := 0; k < len(marks)-1 && len(all) <= maxAlternatives; k++ {
				all = append(all, expandBraces(text[:marks[0]]+text[marks[k]+1:marks[k+1]]+text[i+1:])...)
			}
			return all
		}
	}
	return []string{text}
}

func (g Glob) selects(names []string) bool {
	return g.alternatives == nil ||
		g.negated != slices.ContainsFunc(g.alternatives, func(p pattern) bool { return p.matches(names) })
}

// enters reports whether anything in the folder could be selected.
func (g Glob) enters(folder []string) bool {
	return g.alternatives == nil || g.negated ||
		slices.ContainsFunc(g.alternatives, func(p pattern) bool { return p.reaches(folder) })
}

// A pattern has a test for each name of a path, or nil for **.
type pattern []func(name string) bool

func parsePattern(text string) (p pattern, err error) {
	for part := range strings.SplitSeq(strings.TrimPrefix(text, "/"), "/") {
		switch suffix, starred := strings.CutPrefix(part, "*"); {
		case len(part) > 1 && strings.Trim(part, "*") == "":
			p = append(p, nil)
		case !strings.ContainsAny(suffix, `*?[\`): // most lines of a .gitignore, for which path.Match is too slow
			p = append(p, func(name string) bool { return name == part || starred && strings.HasSuffix(name, suffix) })
		default:
			part = translateClasses(part)
			if _, err := path.Match(part, ""); err != nil {
				return nil, err
			}
			p = append(p, func(name string) bool {
				matches, _ := path.Match(part, name)
				return matches
			})
		}
	}
	if p[len(p)-1] == nil { // a/** is what lies in a, not a itself
		p = append(p, func(string) bool { return true })
	}
	return p, nil
}

// translateClasses rewrites the shell's bracket expressions in the stricter syntax of path.Match.
func translateClasses(name string) string {
	if strings.Contains(name, "[:") {
		name = strings.NewReplacer("[:alpha:]", "a-zA-Z", "[:digit:]", "0-9", "[:alnum:]", "a-zA-Z0-9",
			"[:lower:]", "a-z", "[:upper:]", "A-Z", "[:xdigit:]", "0-9a-fA-F", "[:space:]", " \t-\r",
			"[:blank:]", " \t", "[:punct:]", `\!-/:-@[-`+"`{-~").Replace(name)
	}
	var out []byte
	first := -1 // inside a class, the index of its first member
	for i := 0; i < len(name); i++ {
		switch c, rest := name[i], name[i+1:]; {
		case c == '\\' && rest != "":
			out = append(out, c, rest[0])
			i++
		case c == '[' && first < 0:
			out = append(out, c)
			if strings.IndexAny(rest, "!^") == 0 {
				out = append(out, '^')
				i++
			}
			first = i + 1
		case c == ']' && i == first, c == '-' && first >= 0 && (i == first || strings.HasPrefix(rest, "]")):
			out = append(out, '\\', c)
		case c == ']':
			out, first = append(out, c), -1
		default:
			out = append(out, c)
		}
	}
	return string(out)
}

// matches backs up to the latest ** only, which is enough and keeps the time polynomial.
func (p pattern) matches(names []string) bool {
	if !p[len(p)-1](names[len(names)-1]) {
		return false
	}
	i, retryPart, retryName := 0, -1, 0
	for n := 0; n < len(names); {
		switch {
		case i < len(p) && p[i] == nil:
			i++
			retryPart, retryName = i, n
		case i < len(p) && p[i](names[n]):
			i, n = i+1, n+1
		case retryPart >= 0:
			retryName++
			i, n = retryPart, retryName
		default:
			return false
		}
	}
	return i == len(p)
}

func (p pattern) reaches(folder []string) bool {
	for i, name := range folder {
		if p[i] == nil {
			return true
		}
		if i == len(p)-1 || !p[i](name) {
			return false
		}
	}
	return true
}
