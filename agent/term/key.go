package term

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Key is one key press, one typed character or one paste.
type Key struct {
	// Name is "enter", "esc", "tab", "shift+tab", "backspace", "delete", "up", "down",
	// "left", "right", "home", "end", "pgup", "pgdn", "ctrl+" or "alt+" before a letter
	// or one of those, or "paste". It is empty for a typed character.
	Name string
	// Text is the character or the pasted text, already cleaned.
	Text string
}

// Cancels reports whether the key is Esc or Ctrl+C.
func (k Key) Cancels() bool { return k.Name == "esc" || k.Name == "ctrl+c" }

// nextKey decodes the key at the start of b. The size is zero if more bytes are needed.
func nextKey(b []byte) (key Key, size int) {
	switch c := b[0]; {
	case c == esc:
		return escapedKey(string(b[:min(len(b), longestSequence)]))
	case c == '\r':
		return Key{Name: "enter"}, 1
	case c == '\t':
		return Key{Name: "tab"}, 1
	case c == '\b' || c == 0x7f:
		return Key{Name: "backspace"}, 1
	case c < ' ':
		return Key{Name: "ctrl+" + strings.ToLower(string(rune(c+'@')))}, 1
	case !utf8.FullRune(b):
		return Key{}, 0
	}
	r, size := utf8.DecodeRune(b)
	if r == utf8.RuneError || unicode.IsControl(r) {
		return Key{}, size
	}
	return Key{Text: string(r)}, size
}

func escapedKey(s string) (key Key, size int) {
	if !utf8.FullRuneInString(s[1:]) || s == "\x1b\x1b" || s == "\x1bO" || s == "\x1b[[" {
		return Key{}, 0
	}
	switch s[1] {
	case esc:
		if s[2] == '[' || s[2] == 'O' { // some terminals send Alt with an arrow so
			return Key{}, 1
		}
		return Key{Name: "esc"}, 2
	case '\x03': // Ctrl+C always counts
		return Key{}, 1
	case 'b', 'f', 'd':
		return Key{Name: "alt+" + s[1:2]}, 2
	case 0x7f:
		return Key{Name: "alt+backspace"}, 2
	case '\r':
		return Key{Name: "alt+enter"}, 2
	case 'O':
		return Key{Name: sequenceName("", s[2])}, 3
	case '[', ']', 'P', '_':
		if strings.HasPrefix(s, "\x1b[[") { // a function key on the Linux console
			return Key{}, 4
		}
		size, whole := sequenceLength(s)
		if !whole && size < longestSequence {
			return Key{}, 0
		}
		if s[1] != '[' || size < 3 {
			return Key{}, size
		}
		return Key{Name: sequenceName(s[2:size-1], s[size-1])}, size
	}
	_, size = utf8.DecodeRuneInString(s[1:])
	return Key{}, 1 + size // an Alt key that means nothing here
}

// sequenceName names the key that a CSI or SS3 sequence stands for, or returns "".
func sequenceName(parameters string, final byte) string {
	number, modifier, _ := strings.Cut(parameters, ";")
	code := string(rune(final))
	if final == '~' || final == 'u' {
		code = number + code
	}
	if byWord := modifier == "3" || modifier == "5"; byWord && (code == "C" || code == "D") { // Alt or Ctrl is held
		code = "word " + code
	}
	return map[string]string{
		"A": "up", "B": "down", "C": "right", "D": "left", "word C": "alt+f", "word D": "alt+b",
		"H": "home", "1~": "home", "7~": "home", "F": "end", "4~": "end", "8~": "end",
		"3~": "delete", "5~": "pgup", "6~": "pgdn", "Z": "shift+tab",
		"13u": "alt+enter", // Enter with any modifier
	}[code]
}
