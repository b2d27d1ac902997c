package term

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func press(e *Editor, input string) {
	for _, key := range decode(strings.Split(input, "")...) {
		e.Handle(key)
	}
}

func TestEditing(t *testing.T) {
	const up, down, left, del = "\x1b[A", "\x1b[B", "\x1b[D", "\x1b[3~"
	for _, c := range []struct{ name, input, want string }{
		{"insert", "ac" + left + "b", "ab|c"},
		{"line ends", "bc\x01a\x05d", "abcd|"},
		{"delete", "abc\x01" + del + "\x04", "|c"},
		{"nothing to delete", "\x7f" + del + "\x17\x15\x0b\x14", "|"},
		{"accent", "ae\u0301\x7f", "a|"},
		{"joined emoji", "a👩\u200d👩\u200d👧\x7f", "a|"},
		{"flags", "🇧🇷🇵🇹\x7f", "🇧🇷|"},
		{"kill a word", "ls a/b.go \x17", "ls |"},
		{"kill part of a word", "ls a/bé\x1b\x7f", "ls a/|"},
		{"move by words", "um dois três\x1bb\x1bb\x1bd\x1bf", "um  três|"},
		{"kill and yank", "one two\x1bb\x0b\x01\x19", "two|one "},
		{"kill to the start", "a\nbc" + left + "\x15", "a\n|c"},
		{"transpose", "a世\x14", "世a|"},
		{"undo by words", "one two\x1f", "one |"},
		{"undo a kill", "one\x15\x1f", "one|"},
		{"backslash adds a line", "a\\\rb", "a\nb|"},
		{"up keeps the column", "世界x\nabcd" + up, "世界|x\nabcd"},
		{"down stops at the end", "abcd\nx" + up + "\x05" + down, "abcd\nx|"},
		{"history", up + up, "two\nlines|"},
		{"past a long entry", up + up + up + up, "Make test|"},
		{"history keeps the draft", "dra" + up + up + down + down + down, "dra|"},
		{"search", "\x12make", "make lint|"},
		{"search again", "\x12make\x12\x12\x05!", "Make test!|"},
		{"search, then backspace", "\x12make t\x7f", "make lint|"},
		{"search abandoned", "dra\x12make\x07", "dra|"},
	} {
		var e Editor
		e.AddHistory("Make test", "two\nlines", "make lint", "make lint")
		press(&e, c.input)
		if got := e.Before() + "|" + e.Text()[len(e.Before()):]; got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestHistoryKeepsItsNewestEntries(t *testing.T) {
	var e Editor
	for i := range longestHistory + 5 {
		e.AddHistory(strconv.Itoa(i))
	}
	if press(&e, strings.Repeat("\x10", 2*longestHistory)); e.Text() != "5" {
		t.Errorf("the oldest entry is %q", e.Text())
	}
}

func TestViewFollowsTheCursor(t *testing.T) {
	var e Editor
	e.SetText(strings.Repeat("世", 60))
	if view := e.View("> ", 79, 10); len(view.Rows) != 2 || view.Row != 1 || view.Col != 2+2*22 {
		t.Errorf("60 wide characters: %+v", view)
	}
	e.SetText(strings.Repeat("line\n", 1<<20) + "last")
	view := e.View("> ", 79, 3)
	if want := []string{Dim.Paint("…") + " line", "  line", "  last"}; !slices.Equal(view.Rows, want) || view.Row != 2 || view.Col != 6 {
		t.Errorf("a 5 MB text: %+v", view)
	}
}

func TestHiddenTextIsNeverShown(t *testing.T) {
	e := Editor{Hidden: true}
	press(&e, "sk-1")
	if view := e.View("Key: ", 40, 1); view.Rows[0] != "Key: ••••" || view.Plain != view.Rows[0] {
		t.Errorf("%+v", view)
	}
}

func FuzzEditor(f *testing.F) {
	f.Add("世a\u0301\n\x1b[D\x14\x7f\x12o\x1b[A\x1f", uint8(5))
	f.Add("\x1b[200~\ta\u200d🇧\n\x1b[201~\x1b[A\x0b\x19", uint8(0))
	f.Fuzz(func(t *testing.T, input string, width uint8) {
		var e Editor
		e.AddHistory("one", "two\nlines")
		for _, key := range decode(input) {
			e.Handle(key)
			if view := e.View("> ", int(width), 3); len(view.Rows) > 3 || view.Row < 0 || view.Row >= len(view.Rows) {
				t.Fatalf("after %q: %+v", key, view)
			}
			if e.Before() != Clean(e.Before()) {
				t.Fatalf("the cursor is inside a character: %q", e.Before())
			}
		}
	})
}
