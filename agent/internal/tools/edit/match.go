package edit

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"strings"

	"crucible/agent/diff"
)

type way int

const (
	exactly way = iota
	loosely     // but for line ends and trailing blanks
	shifted     // and for one shift of indentation
)

// maxComparisons bounds a loose search, which in a file of equal lines could take minutes.
const maxComparisons = 30_000_000

// A finder looks for one piece of text in one way.
type finder struct {
	ctx       context.Context
	text, old string
	way       way
	lines     []string // of old, without line ends; the last is empty if old ends with one
	patience  int
}

type match struct {
	start, end int
	shift      shift
}

// A shift is the indentation that the file has more than the model's text, or less.
type shift struct{ more, less string }

func (s shift) apply(line string) string {
	if blank(line) {
		return line
	}
	return s.more + line[diff.SharedStart(line, s.less):]
}

// find returns the first match that starts at or after from. After a cancel it finds none.
func (f *finder) find(from int) (match, bool) {
	if from >= len(f.text) || f.ctx.Err() != nil || f.way != exactly && len(f.lines) == 1 && blank(f.old) {
		return match{}, false
	}
	if f.way == exactly {
		i := strings.Index(f.text[from:], f.old)
		m := match{start: from + i, end: from + i + len(f.old)}
		if i > 0 && f.old[0] == '\n' && f.text[m.start-1] == '\r' { // a CRLF is not to be split
			m.start--
		}
		return m, i >= 0
	}
	atStart := f.way == loosely || from == 0 || f.text[from-1] == '\n' // a shifted match starts with its line
	for line := range strings.Lines(f.text[from:]) {
		if f.patience < 0 || f.ctx.Err() != nil {
			break
		}
		if m, ok := f.matchLines(from); ok && atStart {
			return m, true
		}
		from, atStart = from+len(line), true
	}
	return match{}, false
}

// next returns the match after m. Unless apart is set it may overlap m, which is an ambiguity too.
func (f *finder) next(m match, apart bool) (match, bool) {
	from := m.start + 1
	if strings.HasPrefix(f.text[m.start:m.end], "\r\n") {
		from++
	}
	if apart {
		from = max(from, m.end)
	}
	return f.find(from)
}

// matchLines tries a loose match that starts in the line at the given offset. As in an exact match,
// the first line of old may be the end of a line, and the last may be the start of one.
func (f *finder) matchLines(at int) (m match, ok bool) {
	m.start = at
	shiftKnown := f.way != shifted
	for i, want := range f.lines {
		f.patience--
		line, end, _ := cutLine(f.text[at:])
		if !shiftKnown && !blank(want) {
			has, wants := indentation(line), indentation(want)
			if more, ok := strings.CutSuffix(has, wants); ok {
				m.shift.more = more
			} else if less, ok := strings.CutSuffix(wants, has); ok {
				m.shift.less = less
			}
			shiftKnown = true
		}
		if !blank(want) && !strings.HasPrefix(want, m.shift.less) {
			return m, false
		}
		want = m.shift.apply(want)
		first, last := i == 0 && f.way == loosely, i == len(f.lines)-1
		switch {
		case last && !first && strings.HasPrefix(line, want):
			m.end = at + len(want)
			return m, true
		case first && blank(want):
			m.start = at + len(line)
		case first && strings.HasSuffix(trim(line), trim(want)):
			m.start = at + len(trim(line)) - len(trim(want))
		case trim(line) != trim(want):
			return m, false
		}
		// The file may lack the line end that old ends with, and nothing more.
		if !last && end == "" && (blank(want) || i != len(f.lines)-2 || f.lines[i+1] != "") {
			return m, false
		}
		m.end, at = at+len(line), at+len(line)+len(end)
	}
	return m, true
}

// rewriter returns the function that gives the replacement for a match. A line that new shares with
// old is taken from the file, so that it keeps its blanks and its line end. A result is valid until
// the next call.
func (f *finder) rewriter(new string) func(match) []byte {
	lines := splitLines(new)
	rows := diff.Unified(strings.Join(f.lines, "\n")+"\n", strings.Join(lines, "\n")+"\n", math.MaxInt32)
	if f.way == exactly && (rows == nil || strings.Contains(new, "\r") || len(lines) == 1) {
		same := []byte(new)
		return func(match) []byte { return same } // line ends, if any, are what the edit is about
	}
	lineEnd, lineEndAt := "", -1
	var out bytes.Buffer
	return func(m match) []byte {
		out.Reset()
		rest := f.text[m.start:m.end]
		if rows == nil {
			return []byte(rest)
		}
		if m.start > lineEndAt {
			lineEnd, lineEndAt = f.lineEnd(m.start)
		}
		local, written := lineEnd, 0
		for _, row := range rows {
			var line, end string
			if row.Op == '+' {
				line = m.shift.apply(lines[written])
			} else {
				line, end, rest = cutLine(rest)
				local = cmp.Or(end, local)
			}
			if row.Op != '-' {
				out.WriteString(line)
				if written++; written < len(lines) {
					out.WriteString(local)
				}
			}
		}
		if strings.HasSuffix(f.old, "\n") && !strings.HasSuffix(f.text[:m.end], "\n") {
			return bytes.TrimSuffix(out.Bytes(), []byte(local))
		}
		return out.Bytes()
	}
}

// lineEnd returns the end of the line that holds an offset, and where it is. A last line without
// one goes by the line before it.
func (f *finder) lineEnd(offset int) (end string, at int) {
	at = len(f.text)
	if i := strings.IndexByte(f.text[offset:], '\n'); i >= 0 {
		at = offset + i
	}
	upTo := f.text[:min(at+1, len(f.text))]
	if strings.HasSuffix(upTo[:strings.LastIndexByte(upTo, '\n')+1], "\r\n") {
		return "\r\n", at
	}
	return "\n", at
}

func cutLine(text string) (line, end, rest string) {
	line, rest, found := strings.Cut(text, "\n")
	if found {
		line = strings.TrimSuffix(line, "\r")
	}
	return line, text[len(line) : len(text)-len(rest)], rest
}

func splitLines(text string) []string {
	return strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
}

func trim(line string) string        { return strings.TrimRight(line, " \t") }
func blank(line string) bool         { return trim(line) == "" }
func indentation(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }
