// Package diff compares two texts line by line, for a person to read.
package diff

import (
	"slices"
	"strings"
)

// A Line is one row of a diff.
type Line struct {
	Op     byte   // ' ' kept, '-' removed, '+' added, or '@' for the gap between two hunks
	Number int    // from 1: in the old text for '-', else in the new one; 0 for a gap
	Text   string // without its line end
}

// maxEdits bounds the memory of one search. Texts that differ by more are compared in
// stretches, which gives a correct diff though perhaps not the shortest.
const maxEdits = 512

// Unified returns the changed lines, with up to context kept lines on each side of a change.
// Equal texts give nothing.
func Unified(old, new string, context int) []Line {
	a, b := slices.Collect(strings.Lines(old)), slices.Collect(strings.Lines(new))
	var lines []Line
	i, j := 0, 0
	emit := func(op byte, index int, text string) {
		lines = append(lines, Line{op, index + 1, strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")})
	}
	for ops := script(a, b); len(ops) > 0; {
		kept := runLength(ops, true)
		ops = ops[kept:]
		after, before := context, context
		if i+j == 0 {
			after = 0
		}
		if len(ops) == 0 {
			before = 0
		}
		for k := range kept {
			if k < after || kept-k <= before {
				emit(' ', j+k, b[j+k])
			} else if k == after && i+j > 0 && len(ops) > 0 {
				lines = append(lines, Line{Op: '@'})
			}
		}
		i, j = i+kept, j+kept

		changed := runLength(ops, false)
		removed := strings.Count(string(ops[:changed]), "-")
		for range removed {
			emit('-', i, a[i])
			i++
		}
		for range changed - removed {
			emit('+', j, b[j])
			j++
		}
		ops = ops[changed:]
	}
	return lines
}

// runLength counts the leading operations that keep a line, or those that do not.
func runLength(ops []byte, kept bool) int {
	n := 0
	for n < len(ops) && (ops[n] == ' ') == kept {
		n++
	}
	return n
}

// script returns the operations that turn a into b.
func script(a, b []string) []byte {
	var ops []byte
	for len(a) > 0 && len(b) > 0 {
		stretch, x, y := advance(a, b)
		ops, a, b = append(ops, stretch...), a[x:], b[y:]
	}
	ops = append(ops, strings.Repeat("-", len(a))...)
	return append(ops, strings.Repeat("+", len(b))...)
}

// advance is Myers' search. It returns the operations that turn a[:x] into b[:y], for the
// furthest x and y that maxEdits changes reach.
func advance(a, b []string) (ops []byte, x, y int) {
	// reach[d][r] is the furthest x after d changes, r of them removals; -1 if there is none.
	var reach [][]int
	bestD, bestR := 0, 0
	for d := 0; d <= maxEdits && (x < len(a) || y < len(b)); d++ {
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
	for d, r := bestD, bestR; d >= 0; d-- {
		from, op := step(reach, d, r)
		ops = append(ops, strings.Repeat(" ", reach[d][r]-from)...)
		if d > 0 {
			ops = append(ops, op)
		}
		if op == '-' {
			r--
		}
	}
	slices.Reverse(ops)
	return ops, x, y
}

// step picks the better way to make change number d, and returns the x that it leads to.
func step(reach [][]int, d, r int) (x int, op byte) {
	if d == 0 {
		return 0, ' '
	}
	x = -1
	if r < d {
		x = reach[d-1][r]
	}
	if r > 0 && reach[d-1][r-1] >= max(x, 0) {
		return reach[d-1][r-1] + 1, '-'
	}
	return x, '+'
}
