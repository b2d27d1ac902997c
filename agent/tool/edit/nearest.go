package edit

import (
	"fmt"
	"strings"

	"crucible/agent/tool/charset"
)

const (
	maxNearest    = 40  // lines shown
	maxNearestRow = 300 // bytes of each
)

// notFound shows the lines that are most like old, so that the next try needs no other read.
func notFound(text, old string) error {
	wanted := splitLines(strings.Trim(old, "\r\n"))
	last := nearest(text, wanted)
	if last == 0 {
		return refusal{"old_string was not found, and no line is like it", ". Read the file again"}
	}
	first := max(last-len(wanted), 1)
	last = min(last+2, first+maxNearest-1)
	var rows strings.Builder
	var near []string
	number := 0
	for line := range strings.Lines(text) {
		if number++; number > last {
			break
		}
		if number >= first {
			line = strings.TrimRight(line, "\r\n")
			near = append(near, line)
			fmt.Fprintf(&rows, "\n%d\t%s", number, readable(charset.Cut(line, maxNearestRow)))
		}
	}
	hint, shown := "", rows.String()
	switch old = "\n" + old; {
	case strings.Contains(shown, "\t\t") && strings.Contains(old, "\n ") && !strings.Contains(old, "\t"):
		hint = " The file indents with tabs, and old_string with spaces."
	case strings.Contains(shown, "\t ") && strings.Contains(old, "\n\t") && !strings.Contains(shown, "\t\t"):
		hint = " The file indents with spaces, and old_string with tabs."
	}
	return refusal{"old_string was not found." + hint + lookalikes(near, wanted), " The nearest lines:" + shown}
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
	word := longestWord(longest)
	window := make([]int, len(wanted))
	number, sum, best, bestSum := 0, 0, 0, 2
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		score := len(line)
		if !known[line] {
			score = likeness(line, longest, word)
		}
		slot := &window[number%len(window)]
		sum, *slot = sum+score-*slot, score
		if number++; sum > bestSum {
			best, bestSum = number, sum
		}
	}
	return best
}

// likeness counts the bytes that wanted shares with line at its start and at its end. It may
// start in the middle of the line. A line that holds word, a piece of wanted, has at least that much.
func likeness(line, wanted, word string) int {
	least := 0
	if strings.Contains(line, word) {
		least = len(word)
	}
	line = line[max(strings.Index(line, wanted[:min(len(wanted), 6)]), 0):]
	n := commonPrefix(line, wanted)
	for i := 1; n < min(len(line), len(wanted)) && line[len(line)-i] == wanted[len(wanted)-i]; i++ {
		n++
	}
	return max(n, least)
}
