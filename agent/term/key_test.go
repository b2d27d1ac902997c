package term

import (
	"cmp"
	"slices"
	"strings"
	"testing"
)

func decode(chunks ...string) []Key {
	var d decoder
	var keys []Key
	for _, chunk := range chunks {
		keys = append(keys, d.feed([]byte(chunk))...)
	}
	for d.patience() > 0 {
		keys = append(keys, d.flush()...)
	}
	return keys
}

func describe(keys []Key) string {
	var names []string
	for _, key := range keys {
		if key.Name == "paste" {
			key.Name = "paste:" + key.Text
		}
		names = append(names, cmp.Or(key.Name, key.Text))
	}
	return strings.Join(names, " ")
}

func TestKeysDecodeHoweverTheyAreSplit(t *testing.T) {
	for in, want := range map[string]string{
		"aé世\r":                                     "a é 世 enter",
		"\x01\x7f\t\b\x1f\n":                        "ctrl+a backspace tab backspace ctrl+_ ctrl+j",
		"\x1b[A\x1bOB\x1b[C\x1bOD":                  "up down right left",
		"\x1b[H\x1b[1~\x1bOF\x1b[4~":                "home home end end",
		"\x1b[3~\x1b[5~\x1b[6~\x1b[Z":               "delete pgup pgdn shift+tab",
		"\x1b[1;5D\x1b[1;3C\x1bb\x1bd":              "alt+b alt+f alt+b alt+d",
		"\x1b\x7f\x1b\r\x1b[13;2u":                  "alt+backspace alt+enter alt+enter",
		"\x1b":                                      "esc",
		"\x1b\x1b":                                  "esc",
		"\x1bx\x1b.\x1bé\x1b\x01a":                  "a",
		"\x1b\x1b[A\x1b\x03":                        "up ctrl+c",
		"\x1bPl":                                    "l",
		"\x1bO":                                     "",
		"\x1b[99;99Xa\x1b[[Ab\x1bOPc":               "a b c",
		"\x1b]11;rgb:00/00/00\x1b\\a":               "a",
		"\xff\xe4a\xc2\x9b\x1b[1":                   "a",
		"\x1b[200~a\r\nb\rc\x1b[31m\x03\x1b[201~\r": "paste:a\nb\nc enter",
		"\x1b[200~never closed\r":                   "paste:never closed\n",
	} {
		for split := range len(in) {
			if got := describe(decode(in[:split], in[split:])); got != want {
				t.Errorf("%q split at %d = %q, want %q", in, split, got, want)
			}
		}
	}
}

func TestUnmarkedPasteIsOneKey(t *testing.T) {
	for reads, want := range map[string]string{
		"a\rb\rc|\rd\r": "paste:a\nb\nc\nd\n",
		"a\rb":          "paste:a\nb",
		"a\r|b\r":       "paste:a\nb\n",
		"a\n\tb":        "paste:a\n\tb",
		"a|\r|b|\r":     "a enter b enter",
		"ab\r":          "a b enter",
		"a\r|\x03":      "a enter ctrl+c",
	} {
		if got := describe(decode(strings.Split(reads, "|")...)); got != want {
			t.Errorf("%q became %q, want %q", reads, got, want)
		}
	}
}

func TestPasteOutlastsAStalledLink(t *testing.T) {
	long := strings.Repeat("x", 100)
	for rest, want := range map[string]string{
		"\rb\x1b[201~\r":   "paste:a paste:\nb enter",
		long + "\r" + long: "paste:a paste:" + long + "\n" + long,
		"\x03":             "paste:a ctrl+c",
	} {
		var d decoder
		got := slices.Concat(d.feed([]byte(pasteStart+"a")), d.flush(), d.feed([]byte(rest)), d.flush())
		if describe(got) != want {
			t.Errorf("%q after the stall gave %q, want %q", rest, describe(got), want)
		}
	}
}

func FuzzDecoder(f *testing.F) {
	for _, seed := range []string{"a\x1b[1;5Cé", "\x1b[200~x\ry\x1b[201~\x1b[200~", "\x1b]0;\x1b\x1bO", "\x1b[[\xf0\x9f"} {
		f.Add(seed, uint(3))
	}
	f.Fuzz(func(t *testing.T, in string, at uint) {
		whole := decode(in)
		for _, key := range whole {
			if key == (Key{}) || key.Text != Clean(key.Text) {
				t.Errorf("%q gave the key %q", in, key)
			}
		}
		if !strings.ContainsAny(in, "\r\n") { // an unmarked paste depends on the reads by design
			at %= uint(len(in) + 1)
			if split := decode(in[:at], in[at:]); !slices.Equal(split, whole) {
				t.Errorf("%q gave %q, but split at %d %q", in, whole, at, split)
			}
		}
	})
}
