package term

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestClean(t *testing.T) {
	for in, want := range map[string]string{
		"pão\t世界\n":                                 "pão\t世界\n",
		"\x1b[1;31mred\x1b[0m":                      "red",
		"\x1b[?1049h\x1b[2Jx":                       "x",
		"a\x1b]0;title\ab":                          "ab",
		"\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\.": "link.",
		"\x1b]52;c;never closed\nnext":              "\nnext",
		"\x1bPq#0\x1b\\a\x1b(Bb\x1bcc":              "abc",
		"a\r\nb\a\b\x00\x7f\u009b":                  "a\nb",
		"\x1b[1\nkept":                              "\nkept",
		"\x1b\x1b[31m\x1bé":                         "é",
		"cut \x1b[3":                                "cut ",
		"p\xe3o":                                    "p\ufffdo",
	} {
		if got := Clean(in); got != want {
			t.Errorf("Clean(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestVisible(t *testing.T) {
	for in, want := range map[string]string{
		"ls pão 世界":           "ls pão 世界",
		"rm x\r\x1b[2Kls\n\t": `rm x\r\x1b[2Kls\n\t`,
		"a\u202eb\u200b":      `a\u202eb\u200b`,
		"\u009b\xff\x7f":      `\u009b\xff\x7f`,
		"\U000e0041":          `\U000e0041`,
	} {
		if got := Visible(in); got != want {
			t.Errorf("Visible(%q) = %q, want %q", in, got, want)
		}
	}
}

func FuzzClean(f *testing.F) {
	for _, seed := range []string{"\x1b[31mx", "\x1b]0;t\x1b", "\xc2\x1b[m\x9b", "\x1b\x1b[[A"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, in string) {
		cleaned := Clean(in)
		if Clean(cleaned) != cleaned {
			t.Errorf("cleaning %q twice changes it", in)
		}
		for _, out := range []string{strings.NewReplacer("\n", "", "\t", "").Replace(cleaned), Visible(in)} {
			if !utf8.ValidString(out) || strings.ContainsFunc(out, unicode.IsControl) {
				t.Errorf("%q became %q", in, out)
			}
		}
	})
}
