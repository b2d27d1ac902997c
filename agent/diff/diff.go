// Package diff compares two texts line by line, for a person to read.
package diff

import (
	"iter"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Line is one row of a diff.
type Line struct {
	Op     byte   // ' ' kept, '-' removed, '+' added, or '@' for the gap between two hunks
	Number int    // from 1: in the old text for '-', else in the new one; 0 for a gap
	Text   string // without its line end
}

// A Row is a Line with the line that it replaces or that replaces it, if there is one.
type Row struct {
	Line
	Other string
}

// Unified returns the changed lines, with up to context kept lines on each side of a change.
// Equal texts give nothing.
func Unified(old, new string, context int) (lines []Line) {
	for row := range Rows(old, new, context, math.MaxInt) {
		lines = append(lines, row.Line)
	}
	return lines
}

// Rows yields what Unified returns, but a long change comes in groups of removed and added lines, so that
// any page shows both. It compares only as far as its caller reads, and copies neither text.
func Rows(old, new string, context, group int) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		oldLine, newLine, going := 1, 1, true
		emit := func(op byte, number int, lines, others string) (count int) {
			for ; going && lines != ""; count++ {
				line, other := firstLines(lines, 1), firstLines(others, 1)
				lines, others = lines[len(line):], others[len(other):]
				going = yield(Row{Line{op, number + count, withoutEnd(line)}, withoutEnd(other)})
			}
			return count
		}
		for first, texts := true, (comparison{old: old, new: new}); going; first = false {
			kept, removed, added := texts.next()
			last := removed == "" && added == ""
			var after, before string // the context of the change before, and of this one
			if !first {
				after = firstLines(kept, context)
			}
			if !last {
				before = lastLines(kept[len(after):], context)
			}
			emit(' ', newLine, after, "")
			if going = going && !last; going && !first && len(after)+len(before) < len(kept) {
				going = yield(Row{Line: Line{Op: '@'}})
			}
			count := strings.Count(kept, "\n")
			oldLine, newLine = oldLine+count, newLine+count
			emit(' ', newLine-strings.Count(before, "\n"), before, "")
			for going && (removed != "" || added != "") {
				out, in := firstLines(removed, group), firstLines(added, group)
				oldLine += emit('-', oldLine, out, in)
				newLine += emit('+', newLine, in, out)
				removed, added = removed[len(out):], added[len(in):]
			}
		}
	}
}

func firstLines(text string, n int) string {
	rest := text
	for ; n > 0 && rest != ""; n-- {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	return text[:len(text)-len(rest)]
}

func lastLines(text string, n int) string {
	start := len(text)
	for ; n > 0 && start > 0; n-- {
		start = strings.LastIndexByte(text[:start-1], '\n') + 1
	}
	return text[start:]
}

func withoutEnd(line string) string {
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
}

// These bound the time and the memory of one search. Texts that differ by more are compared in
// stretches, which gives a correct diff though perhaps not the shortest.
const (
	maxEdits     = 512
	stretchLines = 4 * maxEdits
)

// A comparison holds what is left of both texts, and of the operations that the last search found.
type comparison struct{ old, new, ops string }

// next returns the lines up to the next change, the lines that it removes and those that it adds. The end changes nothing.
func (c *comparison) next() (kept, removed, added string) {
	kept = c.new
	if c.old != c.new {
		kept = c.new[:strings.LastIndexByte(c.new[:SharedStart(c.old, c.new)], '\n')+1]
	}
	removed, added = c.old[len(kept):], c.new[len(kept):]
	if ops := strings.TrimLeft(c.ops, " "); removed != "" && added != "" {
		if ops == "" || len(c.ops)-len(ops) != strings.Count(kept, "\n") { // the last search holds only if it keeps the same lines
			ops = nextStretch(removed, added)
		}
		changed, _, _ := strings.Cut(ops, " ")
		c.ops = ops[len(changed):]
		removed, added = firstLines(removed, strings.Count(changed, "-")), firstLines(added, strings.Count(changed, "+"))
	}
	c.old, c.new = c.old[len(kept)+len(removed):], c.new[len(kept)+len(added):]
	return kept, removed, added
}

// nextStretch returns the operations that turn the start of old into that of new.
func nextStretch(old, new string) string {
	a, b := firstLines(old, stretchLines), firstLines(new, stretchLines)
	ops, _ := advance(slices.Collect(strings.Lines(a)), slices.Collect(strings.Lines(b)))
	if last := strings.LastIndexByte(ops, ' '); last > 0 && len(a)+len(b) < len(old)+len(new) {
		return ops[:last] // the changes after it may only come from where the texts were cut
	}
	return ops
}

// SharedStart counts the bytes that both texts start with.
func SharedStart(a, b string) (n int) {
	const block = 256
	limit := min(len(a), len(b))
	for n+block <= limit && a[n:n+block] == b[n:n+block] {
		n += block
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}

// advance is Myers' search. It returns the operations that turn a[:x] into the start of b, as
// far as maxEdits changes reach.
func advance(a, b []string) (operations string, x int) {
	// reach[d][r] is the furthest x after d changes, r of them removals; -1 if there is none.
	var reach [][]int
	y, bestD, bestR := 0, 0, 0
	for d := 0; d == 0 || d <= maxEdits && (x < len(a) || y < len(b)); d++ {
		row := make([]int, d+1)
		for r := range row {
			i, _ := step(reach, d, r)
			j := i + d - 2*r
			if i < 0 || i > len(a) || j > len(b) {
				row[r] = -1
				continue
			}
			for i < len(a) && j < len(b) && a[i] == b[j] {
				i, j = i+1, j+1
			}
			row[r] = i
			// Among equals, a balance of removals and additions keeps rewritten lines together.
			if i+j > x+y || i+j == x+y && r <= d/2 {
				x, y, bestD, bestR = i, j, d, r
			}
		}
		reach = append(reach, row)
	}
	var ops []byte
	for d, r := bestD, bestR; d >= 0; d-- {
		from, op := step(reach, d, r)
		ops = append(ops, strings.Repeat(" ", reach[d][r]-from)...)
		if ops = append(ops, op...); op == "-" {
			r--
		}
	}
	slices.Reverse(ops)
	return string(ops), x
}

// step picks the better way to make change number d, and returns the x that it leads to.
func step(reach [][]int, d, r int) (x int, op string) {
	if d == 0 {
		return 0, ""
	}
	x = -1
	if r < d {
		x = reach[d-1][r]
	}
	if r > 0 && reach[d-1][r-1] >= max(x, 0) {
		return reach[d-1][r-1] + 1, "-"
	}
	return x, "+"
}

// longestCompared bounds the part of a line that is compared word by word, in bytes.
const longestCompared = 500

// Parts cuts the row's text into pieces that the other line shares and pieces that it lacks, in
// turn. The first and the last are shared, and may be empty. It returns nil if the lines have so
// little in common that marking their words would not help.
func (r Row) Parts() []string {
	text, other := r.Text, r.Other
	start := SharedStart(text, other)
	for splitsWord(text, start) || splitsWord(other, start) {
		start--
	}
	end := 0
	for start+end < min(len(text), len(other)) && text[len(text)-1-end] == other[len(other)-1-end] {
		end++
	}
	for end > 0 && (splitsWord(text, len(text)-end) || splitsWord(other, len(other)-end)) {
		end--
	}
	middle, otherMiddle := text[start:len(text)-end], other[start:len(other)-end]
	parts := []string{text[:start], middle, ""}
	if len(middle)+len(otherMiddle) <= 2*longestCompared {
		parts = wordParts(words(middle), words(otherMiddle))
		parts[0] = text[:start] + parts[0]
	}
	parts[len(parts)-1] += text[len(text)-end:]
	shared := 0
	for i := 0; i < len(parts); i += 2 {
		shared += len(strings.TrimSpace(parts[i]))
	}
	if shared == 0 || 4*shared < min(len(strings.TrimSpace(text)), len(strings.TrimSpace(other))) {
		return nil
	}
	return parts
}

func wordParts(words, others []string) []string {
	parts := []string{""}
	ops, reached := advance(words, others)
	for _, op := range ops + strings.Repeat("-", len(words)-reached) {
		if op == '+' {
			continue
		}
		if inShared := len(parts)%2 == 1; inShared != (op == ' ') {
			parts = append(parts, "")
		}
		parts[len(parts)-1] += words[0]
		words = words[1:]
	}
	if len(parts)%2 == 0 {
		parts = append(parts, "")
	}
	return parts
}

// words cuts text into words and the single characters between them.
func words(text string) (all []string) {
	start := 0
	for i := 1; i <= len(text); i++ {
		if !splitsWord(text, i) {
			all, start = append(all, text[start:i]), i
		}
	}
	return all
}

func splitsWord(text string, at int) bool {
	return at > 0 && at < len(text) && inWord(text[at-1]) && inWord(text[at])
}

func inWord(c byte) bool {
	return c >= utf8.RuneSelf || c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
