package edit

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"crucible/agent/diff"
	"crucible/agent/tool/charset"
)

const (
	maxLookalikes = 6
	maxCompared   = 400 // bytes of a line
	maxDiffering  = 3   // characters in a row, as in "..." for an ellipsis
)

// lookalikes names the characters outside ASCII in which the wanted lines differ from the nearest
// lines of the file. Curly quotes, dashes and invisible characters are easy to miss in a listing.
func lookalikes(near, wanted []string) string {
	var found []string
	for _, want := range wanted[:min(len(wanted), maxNearest)] {
		want = charset.Cut(strings.TrimSpace(want), maxCompared)
		word := longestWord(want)
		line := slices.MaxFunc(near, func(a, b string) int { return likeness(a, want, word) - likeness(b, want, word) })
		if strings.Contains(line, want) {
			continue
		}
		line = line[len(charset.Cut(line, max(strings.Index(line, word)-maxCompared, 0))):]
		for _, pair := range differences(readable(charset.Cut(line, 2*maxCompared)), want) {
			if !slices.Contains(found, pair) && len(found) < maxLookalikes {
				found = append(found, pair)
			}
		}
	}
	if found == nil {
		return ""
	}
	return " The file has " + strings.Join(found, ", and ") + "."
}

// differences compares two lines by character. want may be only a part of line.
func differences(line, want string) (pairs []string) {
	oneEach := func(text string) string { return strings.Join(strings.Split(text, ""), "\n") + "\n" }
	var has, wants []rune
	atStart := true
	endRun := func(atEnd bool) {
		if atStart {
			has = has[max(len(has)-len(wants), 0):]
		} else if atEnd {
			has = has[:min(len(has), len(wants))]
		}
		both := string(has) + string(wants)
		if max(len(has), len(wants)) <= maxDiffering && utf8.RuneCountInString(both) < len(both) {
			pairs = append(pairs, spell(has)+" where old_string has "+spell(wants))
		}
		has, wants, atStart = nil, nil, false
	}
	for _, row := range diff.Unified(oneEach(line), oneEach(want), math.MaxInt32) {
		switch row.Op {
		case '-':
			has = append(has, []rune(row.Text)...)
		case '+':
			wants = append(wants, []rune(row.Text)...)
		default:
			endRun(false)
		}
	}
	endRun(true)
	return pairs
}

func spell(characters []rune) string {
	if len(characters) == 0 {
		return "nothing"
	}
	return fmt.Sprintf("%s (%s)", string(characters), strings.Trim(fmt.Sprintf("%U", characters), "[]"))
}

// longestWord returns the longest run of letters and digits in line, without accented ones, which
// a file can spell in several ways.
func longestWord(line string) (longest string) {
	splits := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) || r >= utf8.RuneSelf && unicode.Is(unicode.Latin, r)
	}
	for word := range strings.FieldsFuncSeq(line, splits) {
		if len(word) > len(longest) {
			longest = word
		}
	}
	return longest
}

func readable(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return string(charset.Lenient([]byte(text)))
}
