// Package charset converts between UTF-8 and the one legacy encoding that the tools know:
// Latin-1, read as its superset Windows-1252, as browsers and editors do.
package charset

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

// BOM is the mark that some editors put at the start of a UTF-8 file.
const BOM = "\uFEFF"

// windows holds the characters of the bytes 0x80 to 0x9F.
var windows = [32]rune{
	'€', 0x81, '‚', 'ƒ', '„', '…', '†', '‡', 'ˆ', '‰', 'Š', '‹', 'Œ', 0x8D, 'Ž', 0x8F,
	0x90, '‘', '’', '“', '”', '•', '–', '—', '˜', '™', 'š', '›', 'œ', 0x9D, 'ž', 'Ÿ',
}

func character(b byte) rune {
	if b >= 0x80 && b < 0xA0 {
		return windows[b-0x80]
	}
	return rune(b)
}

// Decode reads every byte as Windows-1252.
func Decode(data []byte) []byte {
	text := make([]byte, 0, len(data))
	for _, b := range data {
		text = utf8.AppendRune(text, character(b))
	}
	return text
}

// Lenient keeps what is valid UTF-8, and reads each other byte as Windows-1252.
func Lenient(data []byte) []byte {
	if utf8.Valid(data) {
		return data
	}
	text := make([]byte, 0, len(data)+len(data)/8)
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if size == 1 {
			r = character(data[0])
		}
		text, data = utf8.AppendRune(text, r), data[size:]
	}
	return text
}

// Encode writes text in the legacy encoding of file, and reports whether it fits. A character
// that Latin-1 lacks fits only if the file has it already.
func Encode(text, file string) (string, bool) {
	var encoded []byte
	for _, r := range text {
		if r > 0xFF {
			i := slices.Index(windows[:], r)
			if i < 0 || strings.IndexByte(file, byte(0x80+i)) < 0 {
				return "", false
			}
			r = rune(0x80 + i)
		}
		encoded = append(encoded, byte(r))
	}
	return string(encoded), true
}

// Legacy reports whether most of what is not ASCII in text is not UTF-8 either.
func Legacy(text string) bool {
	balance := 0
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD") {
			balance++
		} else if r >= utf8.RuneSelf {
			balance--
		}
	}
	return balance > 0
}

// Binary reports whether a file that starts with head is something other than text.
func Binary(head []byte) bool {
	return bytes.IndexByte(head[:min(len(head), 8000)], 0) >= 0
}

// UTF16 reports whether a file starts with the byte order mark of UTF-16.
func UTF16(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\xFF\xFE")) || bytes.HasPrefix(head, []byte("\xFE\xFF"))
}

// Cut returns at most limit bytes from the start of text, without splitting a character.
func Cut[T string | []byte](text T, limit int) T {
	if len(text) <= limit {
		return text
	}
	for end := limit; end >= 0 && end > limit-utf8.UTFMax; end-- {
		if utf8.RuneStart(text[end]) {
			return text[:end]
		}
	}
	return text[:limit]
}
