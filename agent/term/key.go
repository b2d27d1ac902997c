package term

import (
	"bytes"
	"strings"
	"time"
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
	case 'O':
		return Key{Name: sequenceName("", s[2])}, 3
	case '[', ']', 'P', '_':
		if strings.HasPrefix(s, "\x1b[[") { // a function key on the Linux console
			return Key{}, 4
		}
		size, whole := sequenceLength(s)
		if !whole && size < longestSequence {
			return Key{}, 0
		} else if s[1] == '[' && size >= 3 {
			key.Name = sequenceName(s[2:size-1], s[size-1])
		}
		return key, size
	}
	_, size = utf8.DecodeRuneInString(s[1:])
	known := map[byte]string{'b': "alt+b", 'f': "alt+f", 'd': "alt+d", 0x7f: "alt+backspace", '\r': "alt+enter"}
	return Key{Name: known[s[1]]}, 1 + size // any other Alt key means nothing here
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

const (
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"

	// How long the decoder waits for more bytes. A slow link may split anything.
	linePatience     = 5 * time.Millisecond   // after a whole line that came at once
	pastePatience    = 50 * time.Millisecond  // in a paste without marks
	escapePatience   = 500 * time.Millisecond // after Esc, which also starts every Alt key
	sequencePatience = time.Second

	longestSequence = 4096
	longestBurst    = 64 // bytes that typing may bring in one read
)

// A decoder turns a terminal's bytes into keys, however the reads split them.
// Unknown sequences and invalid UTF-8 are dropped.
type decoder struct {
	pending  []byte
	pasting  bool // pending is pasted text that awaits its end mark
	unmarked bool // pending is text that came at once, and only silence will end it
	stalled  bool // the last paste fell silent before its end mark
}

// feed returns the keys that chunk completes.
func (d *decoder) feed(chunk []byte) (keys []Key) {
	if d.stalled { // either the link has recovered, or the mark was lost and this is typing
		d.pasting, d.stalled = len(chunk) > longestBurst || bytes.Contains(chunk, []byte(pasteEnd)), false
	}
	if d.unmarked && !hasSeveralLines(d.pending) && !isPlainText(chunk) {
		return append(d.flush(), d.feed(chunk)...)
	}
	if len(d.pending) == 0 && !d.pasting && len(chunk) > 1 {
		d.unmarked = isPlainText(chunk) && bytes.ContainsAny(chunk, "\r\n")
	}
	searched := max(0, len(d.pending)-len(pasteEnd)) // for a paste's end
	d.pending = append(d.pending, chunk...)
	for len(d.pending) > 0 && !d.unmarked {
		if d.pasting {
			end := bytes.Index(d.pending[searched:], []byte(pasteEnd))
			if end < 0 {
				break
			}
			keys = append(keys, pasted(d.pending[:searched+end]))
			d.pending, d.pasting = bytes.Clone(d.pending[searched+end+len(pasteEnd):]), false
			continue
		}
		key, size := nextKey(d.pending)
		if size == 0 {
			break
		}
		d.pasting, searched = string(d.pending[:size]) == pasteStart, 0
		d.pending = d.pending[size:]
		if key != (Key{}) {
			keys = append(keys, key)
		}
	}
	return keys
}

// patience says after how much silence flush is due; zero means never.
func (d *decoder) patience() time.Duration {
	switch {
	case len(d.pending) == 0 && !d.pasting:
		return 0
	case d.unmarked && hasSeveralLines(d.pending):
		return pastePatience
	case d.unmarked:
		return linePatience
	case onlyEscapes(d.pending) && !d.pasting:
		return escapePatience
	}
	return sequencePatience
}

// flush stops waiting for more bytes.
func (d *decoder) flush() []Key {
	was := *d
	*d = decoder{stalled: was.pasting}
	switch {
	case was.pasting, was.unmarked && hasSeveralLines(was.pending):
		return []Key{pasted(was.pending)}
	case was.unmarked:
		d.pending = was.pending
	case len(was.pending) == 0 || was.pending[0] != esc || bytes.HasPrefix(was.pending, []byte("\x1b[")):
	case onlyEscapes(was.pending):
		return []Key{{Name: "esc"}}
	default: // an Alt key that looked like the start of a sequence, and what was typed after it
		d.pending = was.pending[2:]
	}
	return d.feed(nil)
}

func onlyEscapes(b []byte) bool { return len(bytes.Trim(b, "\x1b")) == 0 }

func isPlainText(b []byte) bool {
	return !bytes.ContainsFunc(b, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}

// hasSeveralLines recognises a paste from a terminal that does not mark them: text after a line's end.
func hasSeveralLines(b []byte) bool { return bytes.ContainsAny(bytes.TrimRight(b, "\r\n"), "\r\n") }

func pasted(text []byte) Key {
	lines := strings.ReplaceAll(strings.ReplaceAll(string(text), "\r\n", "\n"), "\r", "\n")
	return Key{Name: "paste", Text: Clean(lines)}
}
