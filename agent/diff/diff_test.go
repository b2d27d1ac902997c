package diff

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestUnified(t *testing.T) {
	for _, c := range []struct{ name, old, new, want string }{
		{"equal", "a\nb\n", "a\nb\n", ""},
		{"created", "", "a\nb\n", "+1a +2b"},
		{"emptied", "a\n", "", "-1a"},
		{"context", "a\nb\nc\nd\ne\n", "a\nb\nX\nd\ne\n", "=2b -3c +3X =4d"},
		{"gap", "a\nb\nc\nd\ne\n", "X\nY\nb\nc\nd\n", "-1a +1X +2Y =3b @0 =5d -5e"},
		{"hunks that touch", "a\nb\nc\nd\n", "X\nb\nc\nY\n", "-1a +1X =2b =3c -4d +4Y"},
		{"final newline", "a", "a\n", "-1a +1a"},
		{"CRLF", "a\r\nb\r\n", "a\r\nc\r\n", "=1a -2b +2c"},
	} {
		var got []string
		for _, line := range Unified(c.old, c.new, 1) {
			got = append(got, strings.ReplaceAll(fmt.Sprintf("%c%d%s", line.Op, line.Number, line.Text), " ", "="))
		}
		if got := strings.Join(got, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestDiffHoldsBothTextsAndIsShortest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(size int) (lines []string) {
		for range random.IntN(size) {
			lines = append(lines, fmt.Sprintln(random.IntN(4)))
		}
		return lines
	}
	for round := range 2000 {
		size := 12
		if round < 5 {
			size = 8 * maxEdits
		}
		a, b := text(size), text(size)
		if slices.Equal(a, b) {
			continue
		}
		var old, new []string
		lines := Unified(strings.Join(a, ""), strings.Join(b, ""), size)
		for _, line := range lines {
			if line.Op != '+' {
				old = append(old, line.Text+"\n")
			}
			if line.Op != '-' {
				new = append(new, line.Text+"\n")
			}
		}
		if !slices.Equal(old, a) || !slices.Equal(new, b) {
			t.Fatalf("%q to %q gave %v", a, b, lines)
		}
		if kept := len(a) + len(b) - len(lines); size < maxEdits && kept != longestCommon(a, b) {
			t.Fatalf("%q to %q keeps only %d lines", a, b, kept)
		}
	}
}

func TestWordsThatChangedAreMarked(t *testing.T) {
	for _, c := range [][3]string{
		{"listen 8080 ssl;", "listen 8443 ssl;", "listen |8080| ssl;"},
		{"a := f(one, two, three)", "a := g(one, two, four)", "a := |f|(one, two, |three|)"},
		{"total=$((price))", "total=$((total + price))", "total=$((price))"},
		{"o pão está quente", "o põe está quente", "o |pão| está quente"},
		{"nothing alike here", "completely different", ""},
		{"a new line", "", ""},
	} {
		if got := strings.Join(Row{Line{Text: c[0]}, c[1]}.Parts(), "|"); got != c[2] {
			t.Errorf("%q against %q is cut as %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func FuzzParts(f *testing.F) {
	f.Add("a b c d", "a x c é")
	f.Add("aa a", "a")
	f.Add("", "")
	f.Fuzz(func(t *testing.T, text, other string) {
		if parts := (Row{Line{Text: text}, other}).Parts(); parts != nil && (len(parts)%2 == 0 || strings.Join(parts, "") != text) {
			t.Errorf("%q against %q is cut as %q", text, other, parts)
		}
	})
}

func TestMemoryFollowsWhatIsRead(t *testing.T) {
	half := strings.Repeat("the same line\n", 300_000)
	for name, new := range map[string]string{"one word": half + "new\n" + half, "every line": strings.Repeat("another line\n", 600_000)} {
		old := half + "old\n" + half
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		rows := 0
		for range Rows(old, new, 2, 10) {
			if rows++; rows == 40 {
				break
			}
		}
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; rows < 6 || used > 3<<20 {
			t.Errorf("%s: %d rows took %d bytes", name, rows, used)
		}
	}
}

func longestCommon(a, b []string) int {
	row := make([]int, len(b)+1)
	for _, line := range a {
		above := slices.Clone(row)
		for j := range b {
			row[j+1] = max(row[j], above[j+1])
			if line == b[j] {
				row[j+1] = above[j] + 1
			}
		}
	}
	return row[len(b)]
}
