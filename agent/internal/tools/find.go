package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"crucible/agent/internal/call"
	"crucible/agent/internal/search"
)

const (
	searchPatience = 30 * time.Second
	maxContext     = 100  // lines
	maxPattern     = 8192 // bytes
	narrowSearch   = "Narrow the pattern, or search one path at a time"
)

func glob() Tool {
	type args struct {
		Pattern string `json:"pattern"`
		Path    string `json:"path"`
	}
	return define("glob", call.Read,
		"Find files by path, as in **/*_test.go or src/*.{ts,tsx}. * stays in one folder and ** crosses folders. Skips what git ignores.",
		`{"type":"object","properties":{"pattern":{"type":"string"},`+
			`"path":{"type":"string","description":"folder to search; default: the project"}},"required":["pattern"]}`,
		func(a args) (call.Call, error) {
			if err := checkPattern(a.Pattern, ""); err != nil {
				return call.Call{}, err
			}
			root, pattern := splitGlob(a.Path, a.Pattern)
			glob, err := search.ParseGlob(pattern)
			if err != nil {
				return call.Call{}, err
			}
			return searching("glob", root, glob, func(ctx context.Context, walk search.Walker, out *listing) search.Skipped {
				left := 0
				skipped := walk(ctx, func(file search.Source) {
					if left > 0 || !out.add(oneLine(file.Path)) {
						left++
					}
				})
				if left > 0 {
					out.note("cut: %d more. %s", left, narrowSearch)
				}
				if out.lines == 0 && !strings.Contains(a.Pattern, "**") {
					out.note("without **/ in front, the pattern is matched from the top folder only")
				}
				if out.lines == 0 && strings.Contains(a.Pattern, "[") {
					out.note(`for a name with a bracket in it, write \[`)
				}
				return skipped
			})
		})
}

// splitGlob moves the folders that start a pattern such as /etc/*.conf or ../lib/*.c into the
// root, so that the gate judges the folder that is really searched.
func splitGlob(root, pattern string) (string, string) {
	fixed := pattern
	if i := strings.IndexAny(pattern, `*?[{\`); i >= 0 {
		fixed = pattern[:i]
	}
	folder := fixed[:strings.LastIndexByte(fixed, '/')+1]
	if pattern == folder {
		pattern += "**"
	}
	switch {
	case strings.HasPrefix(folder, "/"), strings.HasPrefix(folder, "~/"), strings.Contains(folder, "../") && root == "":
		return folder, pattern[len(folder):]
	case strings.Contains(folder, "../"):
		return root + "/" + folder, pattern[len(folder):]
	}
	return root, pattern
}

func grep() Tool {
	type args struct {
		Pattern    string `json:"pattern"`
		Path       string `json:"path"`
		Glob       string `json:"glob"`
		IgnoreCase bool   `json:"ignore_case"`
		Context    number `json:"context"`
	}
	return define("grep", call.Read,
		"Search inside files for an RE2 regular expression, line by line. Gives path:line:text. Skips binary files and what git ignores. Prefer it to grep in the shell.",
		`{"type":"object","properties":{"pattern":{"type":"string"},`+
			`"path":{"type":"string","description":"file or folder; default: the project"},`+
			`"glob":{"type":"string","description":"only these files, as in *.go or src/**/*.{ts,tsx}"},"ignore_case":{"type":"boolean"},`+
			`"context":{"type":"integer","description":"lines around each match"}},"required":["pattern"]}`,
		func(a args) (call.Call, error) {
			if err := checkPattern(a.Pattern, a.Glob); err != nil {
				return call.Call{}, err
			}
			query, err := search.Compile(a.Pattern, a.IgnoreCase, min(max(a.Context.count(), 0), maxContext))
			if err != nil {
				return call.Call{}, fmt.Errorf(`%w. The syntax is RE2: put \ before a literal ( [ { . * + or ?; there is no lookaround or backreference`, err)
			}
			filter, err := search.ParseFilter(a.Glob)
			if err != nil {
				return call.Call{}, err
			}
			return searching("grep", a.Path, filter, func(ctx context.Context, walk search.Walker, out *listing) search.Skipped {
				var last search.Line
				skipped, cut := search.Grep(ctx, walk, query, func(line search.Line) bool {
					row, mark := "", '-'
					if a.Context > 0 && out.lines > 0 && (line.Path != last.Path || line.Number != last.Number+1) {
						row = "--\n"
					}
					if last = line; line.Match {
						mark = ':'
					}
					return out.add(fmt.Sprintf("%s%s%c%d%c%s", row, oneLine(line.Path), mark, line.Number, mark, line.Text))
				})
				if cut {
					out.note("cut: there are more matches from here on. %s", narrowSearch)
				}
				if out.lines == 0 && a.Glob != "" && isEmpty(ctx, walk) {
					out.note(`nothing was searched, as glob selects no file. It is matched below path; write several as *.{a,b}, and a bracket as \[`)
				}
				if out.lines == 0 && (strings.Contains(a.Pattern, "\n") || strings.Contains(a.Pattern, `\n`)) {
					out.note("a match cannot span lines")
				}
				return skipped
			})
		})
}

// isEmpty reports whether the walk finds no file. It stops at the first.
func isEmpty(ctx context.Context, walk search.Walker) bool {
	ctx, found := context.WithCancel(ctx)
	defer found()
	walk(ctx, func(search.Source) { found() })
	return ctx.Err() == nil
}

func checkPattern(pattern, glob string) error {
	if pattern == "" {
		return missing("pattern")
	}
	if max(len(pattern), len(glob)) > maxPattern {
		return fmt.Errorf("bad arguments: a pattern may have at most %d bytes", maxPattern)
	}
	return nil
}

// A finder fills out, and reports what it skipped.
type finder func(ctx context.Context, walk search.Walker, out *listing) search.Skipped

// searching is what glob and grep share: the root, the time limit and the notes.
func searching(tool, root string, glob search.Glob, find finder) (call.Call, error) {
	return call.Call{Target: root, Run: func(ctx context.Context, grant call.Grant) (call.Result, error) {
		if err := checkRoot(tool, grant); err != nil {
			return call.Result{}, cannot("search", grant, err)
		}
		ctx, cancel := context.WithTimeout(ctx, searchPatience)
		defer cancel()
		var out listing
		walk := func(ctx context.Context, visit func(search.Source)) search.Skipped {
			return grant.Walk(ctx, glob, visit)
		}
		skipped := find(ctx, walk, &out)
		if errors.Is(ctx.Err(), context.Canceled) {
			return call.Result{}, ctx.Err()
		}
		if ctx.Err() != nil {
			out.note("stopped at the time limit, so there may be more matches. %s", narrowSearch)
		}
		out.noteSkipped(skipped)
		result := out.result()
		if out.lines == 0 {
			result.Text = strings.TrimSpace("No matches.\n" + result.Text)
		}
		return result, nil
	}}, nil
}

// checkRoot lets a folder through, and for grep a text file.
func checkRoot(tool string, grant call.Grant) error {
	info, err := grant.Stat()
	if err != nil || info.IsDir() {
		return err
	}
	if tool == "glob" {
		return errors.New("it is not a folder")
	}
	file, err := grant.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	head, _ := io.ReadAll(io.NewSectionReader(file, 0, 8000))
	return checkText(head, info.Size())
}

func (l *listing) noteSkipped(skipped search.Skipped) {
	if skipped.Hidden > 0 {
		l.note("%s hidden by a permission rule", countOf(skipped.Hidden, "file"))
	}
	if skipped.Ignored > 0 {
		l.note(".gitignore excluded %s; to search one, give it as path", countOf(skipped.Ignored, "path"))
	}
	if skipped.Unreadable > 0 {
		l.note("%s could not be read", countOf(skipped.Unreadable, "path"))
	}
}
