package perm

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// A pathPattern is the argument of a read or write rule.
type pathPattern struct {
	inHome bool   // it starts with ~/
	base   string // the leading names that have no wildcard, unescaped
	rest   string // the others, as a pattern
}

func parsePath(argument string) (p pathPattern, err error) {
	if argument == "~" || strings.HasPrefix(argument, "~/") {
		p.inHome, argument = true, "."+argument[1:]
	}
	if strings.HasSuffix(argument, "/") {
		argument += "**"
	}
	// In syntax, what is escaped is blotted out, and the rest keeps its place.
	syntax := strings.NewReplacer(`\\`, "__", `\*`, "__", `\?`, "__", `\(`, "__", `\)`, "__", `\{`, "__", `\,`, "__").Replace(argument)
	if wildcard := strings.IndexAny(syntax, "*?"); wildcard >= 0 {
		folderEnd := strings.LastIndexByte(syntax[:wildcard], '/') + 1
		argument, p.rest = argument[:folderEnd], argument[folderEnd:]
	}
	p.base = strings.NewReplacer(`\\`, `\`, `\`, "").Replace(argument)
	beforeClosing, _, closes := strings.Cut(syntax, ")")
	switch _, list, _ := strings.Cut(syntax, "{"); {
	case strings.Contains(syntax+"/", `\/`):
		return p, errors.New(`a \ must stand before a character of a name`)
	case slices.Contains(strings.Split(p.rest, "/"), ".."):
		return p, errors.New(".. cannot follow a wildcard")
	case closes && !strings.Contains(beforeClosing, "("):
		return p, errors.New(`it goes on after its ): write one rule at a time, or \) in a name`)
	case strings.Contains(list, ","):
		return p, errors.New(`{a,b} is not supported: write one rule for each, or \{ for a brace`)
	case p.rest != "":
		p.rest = filepath.Clean(p.rest)
	}
	return p, nil
}

// starts returns the folders, or files, that the pattern's base can stand for.
func (p pathPattern) starts(r Roots, roots ...string) (starts []string) {
	switch {
	case p.inHome && r.UserHome == "":
		return nil
	case p.inHome:
		return []string{filepath.Join(r.UserHome, p.base), filepath.Join(r.places().userHome, p.base)}
	case filepath.IsAbs(p.base):
		return []string{filepath.Clean(p.base)}
	}
	for _, root := range roots {
		starts = append(starts, filepath.Join(root, p.base))
	}
	return starts
}

// allows reports whether the pattern, in an allow rule, covers a resolved path.
func (p pathPattern) allows(r Roots, path string) bool {
	return slices.ContainsFunc(p.starts(r, r.Project), func(start string) bool {
		return start == path && p.rest == "" || p.rest != "" && matchUnder(start, p.rest, path)
	})
}

func (p pathPattern) isAnywhere() bool { return p.base == "" && strings.HasPrefix(p.rest, "**/") }

// denyStarts is starts for a deny rule, which also holds in added directories, behind links, or anywhere.
func (p pathPattern) denyStarts(r Roots) []string {
	starts := p.starts(r, r.Folders()...)
	switch {
	case len(starts) > 0 && (p.inHome || filepath.IsAbs(p.base)):
		return slices.Compact(append(starts, locate(starts[0], "")))
	case p.isAnywhere():
		return []string{"/"}
	}
	return starts
}

// covers returns what the pattern denies. A name without wildcards at its end stands for a folder's content too.
func (p pathPattern) covers(r Roots) (covers []cover) {
	pattern := p.rest
	if !strings.ContainsAny(filepath.Base(pattern), "*?") {
		pattern = strings.TrimPrefix(pattern+"/**", "/")
	}
	for _, start := range p.denyStarts(r) {
		covers = append(covers, newCover(start, pattern))
	}
	return covers
}

// A cover is a pattern under a folder, made ready for many paths. It ignores case.
type cover struct {
	dir, pattern string
	texts        []string // the plain parts of the pattern: a path without one of them cannot match
}

func newCover(dir, pattern string) cover {
	pattern = strings.ToLower(pattern)
	return cover{strings.ToLower(dir), pattern, strings.FieldsFunc(pattern, func(c rune) bool { return strings.ContainsRune(`*?\/`, c) })}
}

func anyCovers(covers []cover, path string) bool {
	path = strings.ToLower(path)
	lacks := func(text string) bool { return !strings.Contains(path, text) }
	return slices.ContainsFunc(covers, func(c cover) bool {
		return c.dir != "" && strings.HasPrefix(path, c.dir) && !slices.ContainsFunc(c.texts, lacks) && matchUnder(c.dir, c.pattern, path)
	})
}

func matchUnder(dir, pattern, path string) bool {
	rel, ok := relative(dir, path)
	return ok && (pattern == "**" || path != dir && match(pattern, rel))
}

// match reports whether name fits pattern. It keeps every length of name that the pattern so far
// can match, so no pattern takes more than len(pattern) * len(name) steps.
func match(pattern, name string) bool {
	text := []rune(name)
	reached := append(make([]bool, 0, 256), make([]bool, len(text)+1)...)
	for reached[0] = true; pattern != "" && slices.Contains(reached, true); {
		c, width := utf8.DecodeRuneInString(pattern)
		switch {
		case pattern == "/**" && reached[len(text)]: // it stands for the folder itself too
			return true
		case strings.HasPrefix(pattern, "**"):
			folders := strings.HasPrefix(pattern, "**/")
			if width = 2; folders {
				width = 3
			}
			for i := slices.Index(reached, true) + 1; i <= len(text); i++ {
				reached[i] = reached[i] || !folders || text[i-1] == '/'
			}
		case c == '*':
			for i := range text {
				reached[i+1] = reached[i+1] || reached[i] && text[i] != '/'
			}
		default:
			if c == '\\' && len(pattern) > 1 {
				c, width = utf8.DecodeRuneInString(pattern[1:])
				width++
			}
			for i := len(text) - 1; i >= 0; i-- {
				reached[i+1] = reached[i] && (text[i] == c || pattern[0] == '?' && text[i] != '/')
			}
			reached[0] = false
		}
		pattern = pattern[width:]
	}
	return reached[len(text)]
}
