package shell

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
)

func read(line string) Line {
	return Read(line, Start{Dir: "/p", UserHome: "/u", IsDir: func(dir string) bool { return !strings.Contains(dir, "missing") }})
}

func TestWords(t *testing.T) {
	for _, want := range []Word{
		{`a'b c'"d\"\e"\ f`, `ab cd"\e f`, Literal}, {`$'\t\x41\101\u00e9\q\''`, "\tAAé\\q'", Literal}, {`$"a"`, "a", Literal},
		{"{}", "{}", Literal}, {"HEAD@{1}", "HEAD@{1}", Literal}, {`'*'\?`, "*?", Literal}, {`"a$"`, "a$", Literal}, {`"~"`, "~", Literal},
		{"~/a", "~/a", Home}, {"*.go", "*.go", Pattern}, {"[ab]", "[ab]", Pattern}, {"~bob", "~bob", Value}, {`"$a/${b}"`, "$a/${b}", Value},
		{`"${a:-b c}"`, "$_", Value}, {"$a", "$a", Fields}, {`"$@"`, "$@", Fields}, {"{a,b}", "{a,b}", Fields}, {"{1..3}", "{1..3}", Fields},
	} {
		if got, err := Split("echo " + want.Source); err != nil || len(got) != 2 || got[1] != want {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestRedirectionsFollowTheDirectory(t *testing.T) {
	for line, want := range map[string]string{
		"a > f 2>&1 < g >/dev/null":          ">/p/f </p/g",
		"cd a && cd ../b && c > f":           ">/p/b/f",
		"cd missing && a > f; b > g":         ">/p/missing/f >/p/missing/g >/p/g",
		"cd missing || a > f":                ">/p/f",
		"! cd missing && a > f":              ">/p/f",
		"cd a > f":                           ">/p/f",
		"cd $x; a > f > /g > ~/h":            ">/p/$x/f? >/p/f? >/g >/u/h",
		"while a; do b > f; cd c; done":      ">/p/f?",
		"while a; do (cd c; b > f); done >g": ">/p/c/f >/p/g",
		"a <<A; cd b\n$(c > f)\nA":           ">/p/f",
	} {
		var got []string
		for _, file := range read(line).Files {
			got = append(got, map[bool]string{true: ">", false: "<"}[file.Write]+path.Clean(file.Path)+map[bool]string{true: "?"}[file.Guessed])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q opens %q, want %s", line, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"cd a && b 2>&1 | c > d &", "a \"$(b <<'E'\nc\nE\n)\" `d \\`e\\``", "for a in b; do case $a in c) d;; esac; done", "f() { [[ a < b ]]; }",
		"a=(b) c ${d:-\"$((1+(2)))\"} $'\\x41' <(e)", "sudo -u a env -S 'xargs -I{} sh -c {}'", "find . -exec a {} + -ok b \\;", "sh <<-E\n\ta\n\tE",
		"if ! time a; then (b); elif c; then { d; }; fi", "eval eval 'trap \"a\" 0'", "a {b}>c >&- 3<&0",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		line := read(text)
		for _, command := range line.Commands {
			if len(command.Words) == 0 {
				t.Fatal("a command has no name")
			}
		}
		if strings.ContainsRune(text, 0) {
			return
		}
		if words, err := Split("a " + Quote(text)); !hidesSubscript(text) && (err != nil || words[1] != Word{Quote(text), text, Literal}) {
			t.Fatalf("quoted, it reads back as %+v, %v", words, err)
		}
		// A line that is understood has ended, so it cannot hide the next one.
		longer := read(fmt.Sprintf("%s\n\nlast", text))
		isLast := func(c Command) bool { return c.Words[0].Source == "last" }
		if line.Unknown == "" && longer.Unknown == "" && !slices.ContainsFunc(longer.Commands, isLast) {
			t.Fatalf("the line after it is lost: %+v", longer)
		}
	})
}
