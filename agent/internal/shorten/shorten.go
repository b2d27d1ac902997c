// Package shorten cuts the middle out of long texts, and says so where it has cut.
package shorten

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Least is about how many bytes are left of a text that has been shortened all the way.
const Least = 300

// To keeps about limit bytes from the two ends of text, and says what it left out.
func To(text string, limit int) string {
	head, tail := limit*2/3, len(text)-limit/3
	if tail-head < 100 {
		return text
	}
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return fmt.Sprintf("%s\n[cut: %d bytes left out here; ask for a smaller part to see them]\n%s", text[:head], tail-head, text[tail:])
}

// Together shortens the longest of the texts until they have at most room bytes in all, or until
// none can be cut further.
func Together(texts []string, room int) []string {
	short := slices.Clone(texts)
	for limit := max(room, Least); limit >= Least && len(strings.Join(short, "")) > room; limit -= limit / 10 {
		for i, text := range texts {
			short[i] = To(text, limit)
		}
	}
	return short
}
