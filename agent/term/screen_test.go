package term

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"crucible/agent/term/termtest"
)

// desk is an editor above a two-row footer on an emulated terminal.
type desk struct {
	*Screen
	seen   *termtest.Emulator
	editor Editor
}

func newDesk(mode Mode, width, height int) *desk {
	seen := termtest.New(width, height)
	return &desk{Screen: NewScreen(seen, mode, width, height), seen: seen}
}

// draw returns the number of bytes sent.
func (d *desk) draw() int {
	before := len(d.seen.Raw())
	width, height := d.Room()
	block := d.editor.View("> ", width, min(10, height-2))
	block.Rows = append(block.Rows, Dim.Paint("footer: the place, the user and the tokens"), Green.Paint("footer: the state, the model and the cost"))
	d.Draw(block)
	return len(d.seen.Raw()) - before
}

func (d *desk) resize(width, height int) {
	d.seen.Resize(width, height)
	d.Resize(width, height)
	d.draw()
}

func (d *desk) wantFinal(t *testing.T, want string) {
	t.Helper()
	d.Release()
	if got := d.seen.Text(); got != strings.TrimRight(want, "\n") || len(d.seen.Unknown()) > 0 {
		t.Fatalf("the terminal shows\n%q, want\n%q; unknown codes: %q", got, want, d.seen.Unknown())
	}
}

func TestTextInAnyPiecesLandsOnce(t *testing.T) {
	words := []string{"a", "word ", "世界", "e\u0301", "\n", "\n\n", "🙂", strings.Repeat("long", 9)}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		d := newDesk(Colour, 5+random.IntN(40), 5+random.IntN(10))
		want := ""
		for range 80 {
			word := words[random.IntN(len(words))]
			switch want += word; random.IntN(3) {
			case 0:
				press(&d.editor, []string{"x", "世", "\x7f", "\n", "\x1b[A", "\x15"}[random.IntN(6)])
			case 1:
				if word[0] != '\n' {
					word = Bold.Paint(word)
				}
			}
			if d.Print(word); random.IntN(2) == 0 {
				d.draw()
			}
		}
		d.wantFinal(t, want)
	}
}

func TestResizingLeavesEachLineOnceAndNoOldFooter(t *testing.T) {
	d := newDesk(Colour, 80, 24)
	want := ""
	for i := range 200 {
		want += fmt.Sprintf("line %d\n", i)
	}
	d.Print(want)
	press(&d.editor, strings.Repeat("世", 60)+"\x7f")
	d.draw()
	if got := d.seen.Column(); got != 2+2*21 {
		t.Errorf("the cursor is in column %d", got)
	}
	for _, size := range [][2]int{{40, 24}, {100, 24}, {100, 10}, {30, 30}, {5, 60}, {80, 24}} {
		d.resize(size[0], size[1])
	}
	d.wantFinal(t, want)
}

func TestWidthsThatAreToldLateLoseAndDoubleNothing(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 1))
		d := newDesk(Colour, 80, 24)
		want, width := "", 80
		for i := range 120 {
			piece := fmt.Sprintf("%d%s.", i, strings.Repeat("x", random.IntN(50))) + []string{"", "", "\n"}[random.IntN(3)]
			want += piece
			d.Print(piece)
			switch random.IntN(4) {
			case 0:
				width = 30 + random.IntN(90)
				d.seen.Resize(width, 24)
			case 1:
				d.Resize(width, 24)
			}
			d.Draw(Block{Rows: []string{"", "> ", strings.Repeat("footer ", 10)}, Row: 1, Col: 2, Parked: true})
		}
		d.wantFinal(t, want)
	}
}

func TestSqueezedOnlyWhenNarrowAndOverflowing(t *testing.T) {
	d := newDesk(Colour, 80, 24)
	press(&d.editor, strings.Repeat("世", 60))
	d.draw()
	for size, want := range map[[2]int]bool{{5, 24}: true, {5, 100}: false, {40, 3}: false, {80, 24}: false} {
		if d.Squeezed(size[0], size[1]) != want {
			t.Errorf("Squeezed%v is not %v", size, want)
		}
	}
	if d.Print("news"); d.Squeezed(5, 24) {
		t.Error("text has to wait")
	}
}

func TestOnlyChangesAreSent(t *testing.T) {
	d := newDesk(Colour, 80, 24)
	d.Print(strings.Repeat("old\n", 30))
	d.draw()
	if sent := d.draw(); sent != 0 {
		t.Errorf("an unchanged frame sent %d bytes", sent)
	}
	for i := range 300 {
		press(&d.editor, "k")
		if sent := d.draw(); sent >= 100 {
			t.Fatalf("key %d sent %d bytes", i, sent)
		}
	}
	if text := d.seen.Text(); strings.Count(text, "footer") != 2 || strings.Count(text, "old") != 30 || !strings.HasSuffix(text, "cost") {
		t.Errorf("the terminal shows\n%s", text)
	}
}

func TestModesLimitTheCodes(t *testing.T) {
	for mode, want := range map[Mode]string{Colour: "\x1b[1m\x1b[31ma\x1b[m\x1b[1m\x1b[mb", NoColour: "\x1b[1ma\x1b[m\x1b[1m\x1b[mb", Dumb: "ab"} {
		if got := mode.restyle(Bold.Paint(Red.Paint("a")) + "\x1b]0;title\a\x1b[2J\x1b[8m\rb"); got != want {
			t.Errorf("mode %d: got %q, want %q", mode, got, want)
		}
	}
}

func TestDumbTerminalHearsNothingTwice(t *testing.T) {
	d := newDesk(Dumb, 80, 24)
	for _, input := range []string{"", "hi", "x", "\x7f"} {
		press(&d.editor, input)
		d.draw()
	}
	d.editor.SetText("")
	for _, text := range []string{"> hi\nHel", "lo", "\n"} {
		d.Print(text)
		d.draw()
	}
	if got, want := d.seen.Raw(), "> hix\b \b\r\nHello\r\n> "; got != want {
		t.Errorf("sent %q, want %q", got, want)
	}
}
