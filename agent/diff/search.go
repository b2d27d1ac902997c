package diff

import (
	"iter"
	"slices"
	"strings"
)

// These bound the time and the memory of one search. Texts that differ by more are compared in
// stretches, which gives a correct diff though perhaps not the shortest.
const (
	maxEdits     = 512
	stretchLines = 4 * maxEdits
)

// A change is whole lines of the old text, and those that the new one has in their place.
type change struct {
	kept           string // the lines since the change before
	removed, added string
}

// changes compares only as far as its caller reads. The last change holds nothing but kept lines.
func changes(old, new string) iter.Seq[change] {
	return func(yield func(change) bool) {
		var ops []byte
		for {
			size := sharedLines(old, new)
			c := change{kept: new[:size]}
			old, new = old[size:], new[size:]
			// What is left of the last search still holds if it keeps the same lines.
			if kept := runLength(ops, true); kept == strings.Count(c.kept, "\n") {
				ops = ops[kept:]
			} else {
				ops = nil
			}
			if c.removed, c.added = old, new; old != "" && new != "" {
				if len(ops) == 0 {
					ops = nextStretch(old, new)
				}
				changed := runLength(ops, false)
				removed := strings.Count(string(ops[:changed]), "-")
				c.removed, c.added, ops = firstLines(old, removed), firstLines(new, changed-removed), ops[changed:]
			}
			if !yield(c) || old == "" && new == "" {
				return
			}
			old, new = old[len(c.removed):], new[len(c.added):]
		}
	}
}

// nextStretch returns the operations that turn the start of old into that of new.
func nextStretch(old, new string) []byte {
	a, b := firstLines(old, stretchLines), firstLines(new, stretchLines)
	ops, _, _ := advance(slices.Collect(strings.Lines(a)), slices.Collect(strings.Lines(b)))
	if last := strings.LastIndexByte(string(ops), ' '); last > 0 && len(a)+len(b) < len(old)+len(new) {
		return ops[:last] // the changes after it may only come from where the texts were cut
	}
	return ops
}

// sharedStart counts the bytes that both texts start with.
func sharedStart(a, b string) (n int) {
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

// sharedLines counts the bytes of the whole lines that both texts start with.
func sharedLines(a, b string) int {
	n := sharedStart(a, b)
	if n == len(a) && n == len(b) {
		return n
	}
	return strings.LastIndexByte(a[:n], '\n') + 1
}

// runLength counts the leading operations that keep a line, or those that do not.
func runLength(ops []byte, kept bool) int {
	n := 0
	for n < len(ops) && (ops[n] == ' ') == kept {
		n++
	}
	return n
}

// advance is Myers' search. It returns the operations that turn a[:x] into b[:y], for the
// furthest x and y that maxEdits changes reach.
func advance(a, b []string) (ops []byte, x, y int) {
	// reach[d][r] is the furthest x after d changes, r of them removals; -1 if there is none.
	var reach [][]int
	bestD, bestR := 0, 0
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
