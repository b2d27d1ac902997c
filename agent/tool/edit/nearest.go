package edit

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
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
		return refusal{"old_string was not found, and no line is like it", ". Read the file again"}
	}
	first := max(best-len(wanted), 1)
	last := min(best+2, first+maxNearest-1)
	var rows strings.Builder
	var alike strings.Builder // the lines without their context
	number := 0
	for line := range strings.Lines(text) {
		if number++; number > last {
			break
		}
		if number >= first {
			line = strings.TrimRight(line, "\r\n")
			if number > best-len(wanted) && number <= best {
				alike.WriteString(readable(charset.Cut(line, 64<<10)))
			}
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
	return refusal{"old_string was not found." + hint + lookalikes(alike.String(), strings.Join(wanted, "")), " The nearest lines:" + shown}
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
// start in the middle of the line. A line that holds word, a piece of wanted, counts for at least that.
func likeness(line, wanted, word string) int {
	least := 0
	if word != "" && strings.Contains(line, word) {
		least = min(len(word)+2, len(wanted)) // with the quotes or dashes that may be around it
	}
	line = line[max(strings.Index(line, wanted[:min(len(wanted), 6)]), 0):]
	n := commonPrefix(line, wanted)
	for i := 1; n < min(len(line), len(wanted)) && line[len(line)-i] == wanted[len(wanted)-i]; i++ {
		n++
	}
	return max(n, least)
}

// longestWord returns the longest run of letters and digits in line, without accented ones, which
// a file can spell in several ways.
func longestWord(line string) (longest string) {
	splits := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) || !isASCII(r) && unicode.Is(unicode.Latin, r)
	}
	for word := range strings.FieldsFuncSeq(line, splits) {
		if len(word) > len(longest) {
			longest = word
		}
	}
	return longest
}

// lookalikes names the characters that only the file's lines or only old have, unless all are ASCII.
// Curly quotes, dashes and invisible characters are easy to miss in a listing.
func lookalikes(lines, old string) (hint string) {
	inFile, inOld := onlyIn(lines, old), onlyIn(old, lines)
	if !slices.ContainsFunc(slices.Concat(inFile, inOld), func(r rune) bool { return !isASCII(r) }) {
		return ""
	}
	for i, characters := range [][]rune{inFile, inOld} {
		if characters != nil {
			characters = characters[:min(len(characters), maxLookalikes)]
			hint += fmt.Sprintf(" Only %s has %#U.", []string{"the file", "old_string"}[i], characters)
		}
	}
	return hint
}

// onlyIn returns the characters of text that other lacks. Those outside ASCII come first.
func onlyIn(text, other string) []rune {
	var unusual, plain []rune
	for _, r := range text {
		switch {
		case len(unusual) == maxLookalikes, slices.Contains(unusual, r), slices.Contains(plain, r), strings.ContainsRune(other, r):
		case !isASCII(r):
			unusual = append(unusual, r)
		case strings.ContainsRune(`'"-. `, r): // those that have look-alikes
			plain = append(plain, r)
		}
	}
	return append(unusual, plain...)
}

func isASCII(r rune) bool { return r < utf8.RuneSelf }

func readable(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return string(charset.Lenient([]byte(text)))
}
