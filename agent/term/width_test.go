package term

import (
	"slices"
	"testing"
)

func TestWidth(t *testing.T) {
	for text, want := range map[string]int{
		"": 0, "pão": 3, "pa\u0303o": 3, "世界": 4, "ｱＡ": 3, "한": 2, "\u1112\u1161\u11ab": 2,
		"🙂": 2, "👍🏽": 2, "👩\u200d👩\u200d👧": 2, "🇧🇷🇵🇹": 4, "❤": 1, "❤\ufe0f": 2, "⌚⌛": 4, "●↳": 2,
		Bold.Paint(Red.Paint("ab") + "c"): 3,
	} {
		if got := Width(text); got != want {
			t.Errorf("Width(%q) = %d, want %d", text, got, want)
		}
	}
}

func TestClip(t *testing.T) {
	for _, c := range []struct {
		text  string
		width int
		want  string
	}{
		{"abc", 3, "abc"}, {"abcd", 3, "ab…"}, {"世界世", 4, "世…"}, {"ab", 0, ""},
		{Red.Paint("abcd"), 3, Red.Paint("ab…")}, {Red.Paint("abc"), 3, Red.Paint("abc")},
	} {
		if got := Clip(c.text, c.width); got != c.want {
			t.Errorf("Clip(%q, %d) = %q, want %q", c.text, c.width, got, c.want)
		}
	}
}

func TestWrapKeepsStylesAndWideCharactersWhole(t *testing.T) {
	got := Wrap("a"+Bold.Paint("b世界")+"c", 3)
	want := []string{"a" + Bold.Paint("b"), Bold.Paint("世"), Bold.Paint("界") + "c"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := Wrap("世界", 1); len(got) != 2 {
		t.Errorf("in one column: %q", got)
	}
}
