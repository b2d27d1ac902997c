package edit

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"crucible/agent/tool/charset"
)

const (
	maxNearest    = 40  // lines shown
	maxNearestRow = 300 // bytes of each
	maxLookalikes = 6   // characters named on each side
)

// notFound shows the lines that are most like old, so that the next try needs no other read.
func notFound(text, old string) error {
	wanted := splitLines(strings.Trim(old, "\r\n"))
	best := nearest(text, wanted)
	if best == 0 {
		return Refusal{"old_string was not found, and no line is like it", ". Read the file again"}
	}
	first := max(best-len(wanted), 1)
	rows, alike, number := "", "", 0 // alike has the lines without their context
	for line := range strings.Lines(text) {
		if number++; number > min(best+2, first+maxNearest-1) {
			break
		} else if number < first {
			continue
		}
		line = readable(charset.Cut(strings.TrimRight(line, "\r\n"), 64<<10))
		if rows += fmt.Sprintf("\n%d\t%s", number, charset.Cut(line, maxNearestRow)); number > best-len(wanted) && number <= best {
			alike += line
		}
	}
	hint := ""
	switch old = "\n" + old; {
	case strings.Contains(rows, "\t\t") && strings.Contains(old, "\n ") && !strings.Contains(old, "\t"):
		hint = " The file indents with tabs, and old_string with spaces."
	case strings.Contains(rows, "\t ") && strings.Contains(old, "\n\t") && !strings.Contains(rows, "\t\t"):
		hint = " The file indents with spaces, and old_string with tabs."
	}
	return Refusal{"old_string was not found." + hint + lookalikes(alike, strings.Join(wanted, "")), " The nearest lines:" + rows}
}

// nearest returns the number of the last of those len(wanted) lines that have most in common
// with wanted, or 0 if none have much.
func nearest(text string, wanted []string) int {
	known, longest := map[string]bool{}, ""
	for _, line := range wanted {
		line = strings.TrimSpace(line)
		if known[line] = true; len(line) > len(longest) {
			longest = line
		}
	}
	pieces := regexp.MustCompile(`[\pL\pN]{1,4}`).FindAllString(longest, 32) // punctuation is what most often differs
	window := make([]int, len(wanted))
	number, sum, best, bestSum := 0, 0, 0, 2
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		score := len(line)
		if !known[line] {
			score = min(likeness(line, pieces), max(len(longest)-1, 3))
		}
		slot := &window[number%len(window)]
		sum, *slot = sum+score-*slot, score
		if number++; sum > bestSum {
			best, bestSum = number, sum
		}
	}
	return best
}

// likeness counts the bytes of those pieces that line has. Up to a third of them count as none.
func likeness(line string, pieces []string) (shared int) {
	all := 0
	for _, piece := range pieces {
		if all += len(piece); strings.Contains(line, piece) {
			shared += len(piece)
		}
	}
	if 3*shared <= all {
		return 0
	}
	return shared + 2 // for the quotes or dashes that may be around them
}

// lookalikes names the characters that only the file's lines or only old have, unless all are ASCII.
// Curly quotes, dashes and invisible characters are easy to miss in a listing.
func lookalikes(lines, old string) (hint string) {
	inFile, inOld := onlyIn(lines, old), onlyIn(old, lines)
	if slices.Max(slices.Concat(inFile, inOld, []rune{0})) < utf8.RuneSelf {
		return ""
	}
	if inFile != nil {
		hint = fmt.Sprintf(" Only the file has %#U.", inFile)
	}
	if inOld != nil {
		hint += fmt.Sprintf(" Only old_string has %#U.", inOld)
	}
	return hint
}

// onlyIn returns the first characters of text that other lacks: those outside ASCII, and then those that have look-alikes.
func onlyIn(text, other string) (only []rune) {
	for i, r := range text + `'"-. ` {
		wanted := r >= utf8.RuneSelf || i >= len(text) && strings.ContainsRune(text, r)
		if wanted && len(only) < maxLookalikes && !slices.Contains(only, r) && !strings.ContainsRune(other, r) {
			only = append(only, r)
		}
	}
	return only
}

func readable(text string) string { return string(charset.Lenient([]byte(text))) }
