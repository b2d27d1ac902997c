package diff

import (
	"fmt"
	"math/rand/v2"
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
