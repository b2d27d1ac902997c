package jsonc

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"crucible/agent/tool/charset"
)

// Text returns the content of a file that a person saved, as valid UTF-8 without a byte order
// mark. UTF-16 is converted, and a byte that is not UTF-8 is read as Windows-1252.
func Text(data []byte) string {
	text, _ := unwrap(data)
	return repair(text)
}

// An encoding is how a file stores its text.
type encoding struct {
	mark  int              // bytes of byte order mark
	order binary.ByteOrder // nil unless UTF-16
}

func unwrap(data []byte) (string, encoding) {
	var e encoding
	switch {
	case bytes.HasPrefix(data, []byte("\ufeff")):
		e.mark = 3
	case len(data) < 2:
	case data[0] == 0xFF && data[1] == 0xFE:
		e = encoding{2, binary.LittleEndian}
	case data[0] == 0xFE && data[1] == 0xFF:
		e = encoding{2, binary.BigEndian}
	case len(data) >= 4 && data[2] != 0 && data[3] != 0: // one NUL, as after the first name from find -print0
	case data[0] != 0 && data[1] == 0:
		e.order = binary.LittleEndian
	case data[0] == 0 && data[1] != 0:
		e.order = binary.BigEndian
	}
	data = data[e.mark:]
	if e.order == nil {
		return string(data), e
	}
	units := make([]uint16, len(data)/2)
	binary.Decode(data, e.order, units) // data is long enough
	return string(utf16.Decode(units)), e
}

func (e encoding) encode(text string) []byte {
	if e.order == nil {
		return []byte(text)
	}
	data, _ := binary.Append(nil, e.order, utf16.Encode([]rune(text))) // a list of numbers always encodes
	return data
}

// repair reads the bytes of text that are not UTF-8 as Windows-1252.
func repair(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return string(charset.Lenient([]byte(text)))
}

// lineAt counts from 1, and takes LF, CRLF and a lone CR as line ends.
func lineAt(text string, offset int) int {
	before := text[:offset]
	return 1 + strings.Count(before, "\n") + strings.Count(before, "\r") - strings.Count(before, "\r\n")
}
