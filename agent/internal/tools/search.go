package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"crucible/agent/internal/call"
	"crucible/agent/internal/search"
	"crucible/agent/tool/charset"
)

const (
	searchPatience = 30 * time.Second
	maxPattern     = 8192 // bytes
	narrowSearch   = ". Narrow the pattern, or search one path at a time"
)

func glob() Tool {
	type args struct {
		Pattern string `json:"pattern" also:"glob glob_pattern"`
		Path    string `json:"path" also:"dir directory folder"`
	}
	return define("glob", call.Read,
		"Find files by path, as in **/*_test.go or src/*.{ts,tsx}. * stays in one folder and ** crosses folders. Skips what git ignores.",
		`{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string"}},"required":["pattern"]}`,
		func(a args) (call.Call, error) {
			root, pattern := splitGlob(a.Path, a.Pattern)
			glob, err := search.ParseGlob(charset.Cut(pattern, maxPattern))
			return searching(root, glob, false, func(ctx context.Context, walk search.Walker, out *listing) search.Skipped {
				left := 0
				skipped := walk(ctx, func(file search.Source) {
					if left > 0 || !out.add(oneLine(file.Path)) {
						left++
					}
				})
				if left > 0 {
					out.note(fmt.Sprintf("cut: %d more", left), narrowSearch)
				} else if out.lines == 0 && strings.Contains(a.Pattern, "[") {
					out.note("a bracket starts a set of characters", `; for a name with a bracket in it, write \[`)
				} else if out.lines == 0 && !strings.Contains(a.Pattern, "**") {
					out.note("without **/ in front, the pattern is matched from the top folder only", "")
				}
				return skipped
			}), cmp.Or(checkPattern(a.Pattern), err)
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

func checkPattern(pattern string) error {
	return refuseIf(len(pattern) > maxPattern, fmt.Sprintf("bad arguments: a pattern may have at most %d bytes", maxPattern), "")
}

// A finder fills out, and reports what it skipped.
type finder func(ctx context.Context, walk search.Walker, out *listing) search.Skipped

// searching is what glob and grep share: the root, the time limit and the notes.
func searching(root string, glob search.Glob, takesFile bool, find finder) call.Call {
	return call.Call{Target: root, Run: func(ctx context.Context, grant call.Grant) (call.Result, error) {
		if err := checkRoot(grant, takesFile); err != nil {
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
		} else if ctx.Err() != nil {
			out.note("stopped at the time limit, so there may be more matches", narrowSearch)
		}
		out.noteSkipped(skipped)
		if out.lines == 0 {
			out.add("No matches.")
		}
		return out.result(), nil
	}}
}

// checkRoot lets a folder through, and with takesFile a text file.
func checkRoot(grant call.Grant, takesFile bool) error {
	info, err := grant.Stat()
	if err != nil || info.IsDir() {
		return err
	} else if !takesFile {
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
	note := func(n int, noun, fact, advice string) {
		if n > 0 {
			l.note(fmt.Sprintf(fact, countOf(n, noun)), advice)
		}
	}
	note(skipped.Hidden, "file", "%s hidden by a permission rule", "")
	note(skipped.Ignored, "path", ".gitignore excluded %s", "; to search one, give it as path")
	note(skipped.Unreadable, "path", "%s could not be read", "")
	note(skipped.UTF16, "UTF-16 file", "skipped %s", "; iconv -f UTF-16 converts one")
	note(skipped.Binary, "binary file", "skipped %s", "")
}

const (
	maxContext = 100    // lines
	maxMatches = 8_000  // bytes; more are summed up
	maxSummary = 12_000 // bytes, where maxMatches leaves no room for a match of each file
	maxFiles   = 1000   // with matches; a search stops there
)

func grep() Tool {
	type args struct {
		Pattern    string  `json:"pattern" also:"query regex"`
		Path       string  `json:"path" also:"file_path file dir directory folder"`
		Glob       string  `json:"glob" also:"include file_pattern"`
		IgnoreCase bool    `json:"ignore_case" also:"case_insensitive -i"`
		Context    float64 `json:"context" also:"context_lines -C"`
	}
	return define("grep", call.Read,
		"Search inside files for an RE2 regular expression, line by line. Skips binary files and what git ignores.",
		`{"type":"object","properties":{"pattern":{"type":"string"},"path":{"type":"string","description":"file or folder"},`+
			`"glob":{"type":"string","description":"only these files, as in *.{ts,tsx}"},"ignore_case":{"type":"boolean"},`+
			`"context":{"type":"integer","description":"lines around each match"}},"required":["pattern"]}`,
		func(a args) (call.Call, error) {
			filter, badGlob := search.ParseFilter(charset.Cut(a.Glob, maxPattern))
			query, err := search.Compile(charset.Cut(a.Pattern, maxPattern), a.IgnoreCase, min(max(whole(a.Context), 0), maxContext))
			if err != nil {
				err = advise(err.Error(), `. The syntax is RE2: put \ before a literal ( [ { . * + or ?; there is no lookaround or backreference`)
			}
			return searching(a.Path, filter, true, func(ctx context.Context, walk search.Walker, out *listing) search.Skipped {
				found, files := matches{withContext: a.Context > 0}, 0
				skipped := search.Grep(ctx, func(ctx context.Context, visit func(search.Source)) search.Skipped {
					return walk(ctx, func(file search.Source) { files++; visit(file) })
				}, query, found.add)
				if found.list(out); files == 0 && a.Glob != "" {
					out.note("nothing was searched, as glob selects no file", `. It is matched below path; write several as *.{a,b}, and a bracket as \[`)
				} else if out.lines == 0 && (strings.Contains(a.Pattern, "\n") || strings.Contains(a.Pattern, `\n`)) {
					out.note("a match cannot span lines", "")
				}
				return skipped
			}), cmp.Or(checkPattern(a.Pattern), checkPattern(a.Glob), err, badGlob)
		})
}

// matches collects what a search finds.
type matches struct {
	withContext, tooMany, foreign bool

	rows  []string // every line, while they are few
	size  int      // of the rows
	total int
	files []*matchingFile
}

type matchingFile struct {
	count int
	rows  []string // a heading, and its first matches
	shown int      // of the rows
}

func (m *matches) add(found search.Found) (goOn bool) {
	path, last := oneLine(found.Path), -1
	file := &matchingFile{count: found.Matches, rows: []string{path + ": " + countOf(found.Matches, "matching line")}}
	for _, line := range found.Lines {
		row := fmt.Sprintf("%s-%d-%s", path, line.Number, line.Text)
		if line.Match {
			row = fmt.Sprintf("%s:%d:%s", path, line.Number, line.Text)
			if m.size <= maxMatches || len(file.rows) <= search.FirstMatches {
				file.rows = append(file.rows, row)
			}
		}
		if m.withContext && m.size > 0 && line.Number != last+1 {
			row = "--\n" + row
		}
		if last, m.size = line.Number, m.size+len(row)+1; m.size <= maxMatches {
			m.rows = append(m.rows, row)
		}
	}
	m.tooMany, m.foreign = m.tooMany || found.Cut || m.size > maxMatches, m.foreign || found.Foreign
	m.files, m.total = append(m.files, file), m.total+found.Matches
	return len(m.files) < maxFiles
}

func (m *matches) list(out *listing) {
	if m.tooMany {
		m.sumUp(out)
	}
	for _, row := range m.rows {
		out.add(row)
	}
	if m.foreign {
		out.note("some lines are not UTF-8: their encoding is unknown, and they are shown as Latin-1", "")
	}
}

// sumUp replaces the rows by the count for each file, and shares out the room that is left among their
// first matches. Files with few matches come first in that, since they are more often the ones sought.
func (m *matches) sumUp(out *listing) {
	fewestFirst := slices.SortedStableFunc(slices.Values(m.files), func(a, b *matchingFile) int { return a.count - b.count })
	size := 0
	for round, room, before := 0, maxSummary, -1; size > before; round++ {
		before = size
		for _, file := range fewestFirst {
			if file.shown == round && round < len(file.rows) && size+len(file.rows[round]) < room {
				size += len(file.rows[round]) + 1
				file.shown++
			}
		}
		if round == 1 { // beyond a heading and one match for each
			room = maxMatches - 200
		}
	}
	fact := "cut: only the first matches of each file are shown, of " + countOf(m.total, "matching line") + " in " + countOf(len(m.files), "file")
	m.rows = nil
	for _, file := range m.files {
		m.rows = append(m.rows, file.rows[:file.shown]...)
	}
	if unlisted := slices.DeleteFunc(fewestFirst, func(file *matchingFile) bool { return file.shown > 0 }); len(unlisted) > 0 {
		fact += fmt.Sprintf("; %d files are not listed", len(unlisted))
	}
	if len(m.files) == maxFiles {
		fact += "; the search stopped there"
	}
	out.note(fact, narrowSearch)
}
