package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"crucible/agent/internal/call"
	"crucible/agent/internal/search"
)

const (
	maxContext = 100    // lines
	maxMatches = 8_000  // bytes; more are summed up
	maxSummary = 12_000 // bytes, where maxMatches leaves no room for a match of each file
	maxFiles   = 1000   // with matches; a search stops there
)

func grep() Tool {
	type args struct {
		Pattern    string `json:"pattern" also:"query regex"`
		Path       string `json:"path" also:"file_path file dir directory folder"`
		Glob       string `json:"glob" also:"include file_pattern"`
		IgnoreCase flag   `json:"ignore_case" also:"case_insensitive -i"`
		Context    number `json:"context" also:"context_lines -C"`
	}
	return define("grep", call.Read,
		"Search inside files for an RE2 regular expression, line by line. Gives path:line:text. Skips binary files and what git ignores.",
		`{"type":"object","properties":{"pattern":{"type":"string"},`+
			`"path":{"type":"string","description":"file or folder; default: the project"},`+
			`"glob":{"type":"string","description":"only these files, as in *.{ts,tsx}"},"ignore_case":{"type":"boolean"},`+
			`"context":{"type":"integer","description":"lines around each match"}},"required":["pattern"]}`,
		func(a args) (call.Call, error) {
			if err := cmp.Or(checkPattern(a.Pattern), checkPattern(a.Glob)); err != nil {
				return call.Call{}, err
			}
			query, err := search.Compile(a.Pattern, bool(a.IgnoreCase), min(max(a.Context.count(), 0), maxContext))
			if err != nil {
				return call.Call{}, advise(err, `. The syntax is RE2: put \ before a literal ( [ { . * + or ?; there is no lookaround or backreference`)
			}
			filter, err := search.ParseFilter(a.Glob)
			if err != nil {
				return call.Call{}, err
			}
			return searching("grep", a.Path, filter, func(ctx context.Context, walk search.Walker, out *listing) search.Skipped {
				found := matches{withContext: a.Context > 0}
				skipped := search.Grep(ctx, walk, query, found.add)
				found.list(out)
				if out.lines == 0 && a.Glob != "" && isEmpty(ctx, walk) {
					out.note("nothing was searched, as glob selects no file", `. It is matched below path; write several as *.{a,b}, and a bracket as \[`)
				}
				if out.lines == 0 && (strings.Contains(a.Pattern, "\n") || strings.Contains(a.Pattern, `\n`)) {
					out.note("a match cannot span lines", "")
				}
				return skipped
			})
		})
}

// matches collects what a search finds.
type matches struct {
	withContext bool
	rows        []string // every line, while they are few
	size        int      // of the rows
	tooMany     bool
	foreign     bool
	total       int
	files       []matchingFile
}

type matchingFile struct {
	heading string
	count   int
	first   []string // its first matches
	shown   int
}

func (m *matches) add(found search.Found) (goOn bool) {
	path := oneLine(found.Path)
	file := matchingFile{heading: fmt.Sprintf("%s: %s", path, countOf(found.Matches, "matching line")), count: found.Matches}
	last := -1
	for _, line := range found.Lines {
		row := fmt.Sprintf("%s-%d-%s", path, line.Number, line.Text)
		if line.Match {
			row = fmt.Sprintf("%s:%d:%s", path, line.Number, line.Text)
			if m.size <= maxMatches || len(file.first) < search.FirstMatches {
				file.first = append(file.first, row)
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
	} else {
		for _, row := range m.rows {
			out.add(row)
		}
	}
	if m.foreign {
		out.note("some lines are not UTF-8: their encoding is unknown, and they are shown as Latin-1", "")
	}
}

// sumUp gives the count for each file, and shares out the room that is left among their first
// matches. Files with few matches come first in that, since they are more often the ones sought.
func (m *matches) sumUp(out *listing) {
	size := 0
	var listed []*matchingFile
	for i := 0; i < len(m.files) && size+len(m.files[i].heading) < maxSummary; i++ {
		size += len(m.files[i].heading) + 1
		listed = append(listed, &m.files[i])
	}
	slices.SortStableFunc(listed, func(a, b *matchingFile) int { return cmp.Compare(a.count, b.count) })
	for room, before := maxSummary, 0; size > before; room = maxMatches - 200 {
		before = size
		for _, file := range listed {
			if file.shown < len(file.first) && size+len(file.first[file.shown]) < room {
				size += len(file.first[file.shown]) + 1
				file.shown++
			}
		}
	}
	for _, file := range m.files[:len(listed)] {
		out.add(strings.Join(append([]string{file.heading}, file.first[:file.shown]...), "\n"))
	}
	fact := fmt.Sprintf("cut: only the first matches of each file are shown, of %s in %s", countOf(m.total, "matching line"), countOf(len(m.files), "file"))
	if len(listed) < len(m.files) {
		fact += fmt.Sprintf("; %d files are not listed", len(m.files)-len(listed))
	}
	if len(m.files) == maxFiles {
		fact += "; the search stopped there"
	}
	out.note(fact, narrowSearch)
}

// isEmpty reports whether the walk finds no file. It stops at the first.
func isEmpty(ctx context.Context, walk search.Walker) bool {
	ctx, found := context.WithCancel(ctx)
	defer found()
	walk(ctx, func(search.Source) { found() })
	return ctx.Err() == nil
}
