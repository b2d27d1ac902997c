package diff

import (
	"strings"
	"unicode/utf8"
)

// longestCompared bounds the part of a line that is compared word by word, in bytes.
const longestCompared = 500

// Parts cuts the row's text into pieces that the other line shares and pieces that it lacks, in
// turn. The first and the last are shared, and may be empty. It returns nil if the lines have so
// little in common that marking their words would not help.
func (r Row) Parts() []string {
	text, other := r.Text, r.Other
	start := sharedStart(text, other)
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
	for _, op := range string(ops) + strings.Repeat("-", len(words)-reached) {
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
