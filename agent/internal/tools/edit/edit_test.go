package edit

import (
	"context"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func apply(file, old, new string, all bool) (string, error) {
	text, _, err := Edit{Old: old, New: new, All: all, Limit: 1 << 20}.Apply(context.Background(), file)
	return text, err
}

func TestEdits(t *testing.T) {
	for _, c := range []struct{ name, file, old, new, want string }{
		{"new lines take CRLF", "a\r\nb\r\n", "a", "x\ny", "x\r\ny\r\nb\r\n"},
		{"on a last line without an end", "a\r\nb", "b", "x\ny", "a\r\nx\r\ny"},
		{"LF matches CRLF", "0 a\r\nb 1\r\n", "a\nb", "a\nX\nb", "0 a\r\nX\r\nb 1\r\n"},
		{"CRLF matches LF", "a\nb\n", "a\r\nb", "a\r\nc", "a\nc\n"},
		{"mixed ends", "a\nb\r\nc\nd\r\n", "a\nb\nc\nd\n", "a\nb\nC\nd\n", "a\nb\r\nC\nd\r\n"},
		{"a CRLF is not split", "a\r\nb\r\n", "\nb", "", "a\r\n"},
		{"a line end changed on purpose", "a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"},
		{"a line removed", "a\r\nb\r\nc\r\n", "b\n", "", "a\r\nc\r\n"},
		{"blank lines", "a\r\n\r\n\r\nb", "\n\n\n", "\n\n", "a\r\n\r\nb"},
		{"BOM", "\uFEFFa\nb\n", "a\n", "x\n", "\uFEFFx\nb\n"},
		{"BOM in the old text", "\uFEFFa\n", "\uFEFFa", "x", "\uFEFFx\n"},
		{"Latin-1 elsewhere", "n=1\n# p\xE3o\n", "1", "2", "n=2\n# p\xE3o\n"},
		{"Latin-1 matched", "# p\xE3o\n", "pão", "maçã", "# ma\xE7\xE3\n"},
		{"Latin-1 added", "n\n\xE3\n", "n", "é", "\xE9\n\xE3\n"},
		{"Windows quotes", "\x93a\x94\n", "“a”", "“b”", "\x93b\x94\n"},
		{"a stray byte in UTF-8", "é é \xE3 n\n", "n", "€", "é é \xE3 €\n"},
		{"the stray byte itself", "é é p\xE3o\n", "pão", "pães", "é é p\xE3es\n"},
		{"no final newline", "a\nb", "a", "x", "x\nb"},
		{"two final newlines", "a\nb\n\n", "a", "x", "x\nb\n\n"},
		{"a final newline that is not there", "a\nb", "b\n", "c\nd\n", "a\nc\nd"},
		{"no expansion", "a\n", "a", `$1 $& $$ \1`, "$1 $& $$ \\1\n"},
		{"blanks stay on kept lines", "a  \nb\t\nc \n", "a\nb\nc", "a\nX\nc", "a  \nX\nc \n"},
		{"blanks in the old text", "a\nb\n", "a \nb  ", "x", "x\n"},
		{"exact beats loose", "a \nb\na\nb\n", "a\nb", "x", "a \nb\nx\n"},
		{"shift right", "\tif a {\n\n\t\tb\n\t}\n", "if a {\n\n\tb\n}\n", "if a {\n\n\tb\n\n\tc\n}\n", "\tif a {\n\n\t\tb\n\n\t\tc\n\t}\n"},
		{"shift left", "a:\n  b\n", "    a:\n      b", "    a:\n      c\n    d", "a:\n  c\nd\n"},
	} {
		if got, err := apply(c.file, c.old, c.new, false); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestReplaceAll(t *testing.T) {
	for _, c := range []struct{ file, old, new, want string }{
		{"aaa aa", "aa", "b", "ba b"},
		{"a\r\na\n", "a", "a\na", "a\r\na\r\na\na\n"},
		{"a \nb a \nb\n", "a\nb", "x", "x x\n"},
		{" a\n b\n\ta\n\tb\n", "a\nb", "x\ny", " x\n y\n\tx\n\ty\n"},
	} {
		if got, err := apply(c.file, c.old, c.new, true); got != c.want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", c.file, got, err, c.want)
		}
	}
	if _, err := apply(strings.Repeat("a", 2000), "a", strings.Repeat("b", 2000), true); err == nil {
		t.Error("the text grew without limit")
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ name, file, old, new, want string }{
		{"twice", "a\nb\na\n", "a", "x", "matches 2 times, at lines 1, 3"},
		{"overlapping", "}\n}\n}\n", "}\n}", "x", "matches 2 times, at lines 1, 2"},
		{"twice when shifted", " a\n b\n  a\n  b\n", "a\nb", "x", "at lines 1, 3"},
		{"very often", strings.Repeat("a\n", 5000), "a", "x", "1000 or more times"},
		{"spaces for tabs", "f {\n\tcall()\n}\n", "f {\n    call()\n}", "x", "file indents with tabs, and old_string with spaces"},
		{"tabs for spaces", "f:\n    call()\n", "\tcall()", "x", "file indents with spaces, and old_string with tabs"},
		{"uneven shift", "  one\n    two\n", "one\ntwo", "x", "1\t  one\n2\t    two"},
		{"near", strings.Repeat("filler\n", 50) + "x := total(a, b)\n", "total(a, c)", "x", "51\tx := total(a, b)"},
		{"nothing near", "abc\n", "uvwxyz", "x", "no line is like it"},
		{"half of a character", "é\n", "Ã", "x", "not found"},
		{"beyond Latin-1", "n \xE3\n", "n", "€", "Latin-1"},
		{"curly quotes", "x\nsay(“hello”) # greet\n", `"hello"`, "x", `Only the file has [U+201C '“' U+201D '”' U+0020 ' ']. Only old_string has [U+0022 '"']`},
		{"one letter in quotes", "x\nsay “a”\n", `"a"`, "x", "U+201C"},
		{"straight quotes", "one\nit's fine\n", "one\nit’s fine", "x", "file has [U+0027 ''']. Only old_string has [U+2019 '’']"},
		{"Windows quotes", "say \x93hello\x94\n", `say "hello"`, "x", "U+201C '“'"},
		{"short words between look-alikes", "x\nsay “hi” – ok\n", `say "hi" - ok`, "x", "U+2013"},
		{"a dash", "pages 1–2\n", "pages 1-2", "x", "[U+2013 '–']. Only old_string has [U+002D '-']"},
		{"a no-break space", "price:\u00a0high\n", "price: high", "x", "[U+00A0]. Only old_string has [U+0020 ' ']"},
		{"a zero-width space", "user\u200bname = 1\n", "username = 1", "x", "file has [U+200B]"},
		{"a combining accent", "um cafe\u0301 bom\n", "um café bom", "x", "[U+0301 '\u0301']. Only old_string has [U+00E9 'é']"},
		{"an ellipsis", "wait… done\n", "wait... done", "x", "[U+2026 '…']. Only old_string has [U+002E '.']"},
		{"a Cyrillic letter", "p\u0430ssword = 1\n", "password = 1", "x", "file has [U+0430"},
		{"no change", "a \nb\n", "a\nb", "a\r\nb", "already has"},
	} {
		if _, err := apply(c.file, c.old, c.new, false); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

// However a file ends and indents its lines, an edit to the middle of a block changes one line.
func TestOnlyTheChangedLineChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range 2000 {
		shift, changed := pick("", "  ", "\t"), 1+random.IntN(4)
		var file, want, old, new string
		for i := range 6 {
			line, blanks, end := pick("", " ", "\t")+"line"+string(rune('0'+i)), pick("", "", " "), pick("\n", "\r\n")
			edited := line
			if i == changed {
				edited, blanks = line+"!", ""
			}
			file, want = file+shift+line+blanks+end, want+shift+edited+blanks+end
			if i > 0 && i < 5 {
				old, new = old+line+"\n", new+edited+"\n"
			}
		}
		if got, err := apply(file, old, new, false); got != want {
			t.Fatalf("%q to %q in %q: got %q, %v", old, new, file, got, err)
		}
	}
}

func TestRewriteKeepsWhatAReadHides(t *testing.T) {
	for _, c := range []struct{ name, old, new, want string }{
		{"BOM and CRLF", "\uFEFFa\r\nb\r\n", "a\nx\ny\n", "\uFEFFa\r\nx\r\ny\r\n"},
		{"both given", "\uFEFFa\r\n", "\uFEFFb\r\n", "\uFEFFb\r\n"},
		{"mixed ends", "a\r\nb\na\nc\n", "a\nb\na\nx\na\n", "a\r\nb\na\nx\na\n"},
		{"Latin-1", "p\xE3o\n", "pão\nmaçã\n", "p\xE3o\nma\xE7\xE3\n"},
		{"GBK", "\xC4\xE3\x81\x40\nn=1\n", "Äã\u0081@\nn=2\n", "\xC4\xE3\x81\x40\nn=2\n"},
		{"a stray byte", "é é\np\xE3o\n", "é €\npão\n", "é €\np\xE3o\n"},
		{"no final newline", "a\r\nb", "x\nb\n", "x\r\nb"},
		{"a line after the last", "a\r\nb", "a\nb\nc\n", "a\r\nb\r\nc\r\n"},
		{"emptied", "\uFEFFa\n", "", ""},
	} {
		if got, err := Rewrite(c.old, c.new); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
	if _, err := Rewrite("p\xE3o\n", "中\n"); err == nil {
		t.Error("a character that does not fit was written")
	}
}

func TestACancelStopsASlowSearch(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	slow := Edit{Old: strings.Repeat("a\n", 3000) + "b", New: "x", Limit: 1 << 30}
	if _, _, err := slow.Apply(ctx, strings.Repeat("a"+strings.Repeat(" ", 500)+"\n", 6000)); err != context.DeadlineExceeded {
		t.Errorf("got %v", err)
	}
}

func TestAnEditMakesOneCopy(t *testing.T) {
	file := "\uFEFFfirst\r\n" + strings.Repeat("some filler text é\r\n", 50_000) + "p\xE3o\r\n"
	for _, e := range []Edit{{Old: "first", New: "longer"}, {Old: "pão", New: "pães"}, {Old: "filler", New: "a\nb", All: true}} {
		e.Limit = 1 << 30
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := e.Apply(context.Background(), file)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > uint64(len(file))*11/10 {
			t.Errorf("%q: %d bytes for a file of %d, %v", e.Old, used, len(file), err)
		}
	}
}

func FuzzApply(f *testing.F) {
	f.Add("a \r\n\tb\n", "a\n\tb", "c\n", false)
	f.Add("\uFEFF p\xE3o\r\n\r\n", "\n", "é\n\n", true)
	f.Add("0", " \n", "0", true)
	f.Add("a\na\n", "  a\n", "b", true)
	f.Fuzz(func(t *testing.T, file, old, new string, all bool) {
		if !utf8.ValidString(old) || !utf8.ValidString(new) {
			return
		}
		got, err := apply("<<\n"+file+"\n>>", old, new, all)
		if err != nil {
			return
		}
		if utf8.ValidString(file) && !utf8.ValidString(got) {
			t.Errorf("UTF-8 became %q", got)
		}
		if !strings.ContainsAny(old, "<>") && (!strings.HasPrefix(got, "<<") || !strings.HasSuffix(got, ">>")) {
			t.Errorf("text outside the match changed: %q", got)
		}
		apply(file, old, new, all)
	})
}
