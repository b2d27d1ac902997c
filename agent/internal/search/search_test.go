package search

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"crucible/agent/internal/disk"
	"crucible/agent/tool/charset"
)

func plant(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func walked(t *testing.T, tree Tree) (names []string) {
	tree.Disk = disk.Folders{}
	tree.Walk(t.Context(), func(path string) {
		names = append(names, strings.TrimPrefix(path, tree.Root+"/"))
	})
	return names
}

func TestGlobs(t *testing.T) {
	root := plant(t, map[string]string{"a.go": "", "a/b.go": "", "a/b/c_test.go": "", "a/x.ts": "", "é.tsx": "", "[id]/{x}": ""})
	for _, c := range []struct {
		parse      func(string) (Glob, error)
		glob, want string
	}{
		{ParseGlob, "*.go", "a.go"},
		{ParseGlob, "./a/*", "a/b.go a/x.ts"},
		{ParseGlob, "**/*.go", "a.go a/b.go a/b/c_test.go"},
		{ParseGlob, "a/**/b*", "a/b.go"},
		{ParseGlob, "a/", "a/b.go a/b/c_test.go a/x.ts"},
		{ParseGlob, "**/?.{ts{,x},rs}", "a/x.ts é.tsx"},
		{ParseGlob, "{a/b,z}/*", "a/b/c_test.go"},
		{ParseGlob, "*/[!a-c].*", "a/x.ts"},
		{ParseGlob, `\[id\]/{x}`, "[id]/{x}"},
		{ParseFilter, "*_test.go", "a/b/c_test.go"},
		{ParseFilter, "a/*.go", "a/b.go"},
		{ParseFilter, "!*.{go,ts}", "[id]/{x} é.tsx"},
	} {
		glob, err := c.parse(c.glob)
		if got := strings.Join(walked(t, Tree{Root: root, Glob: glob}), " "); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.glob, got, err, c.want)
		}
	}
	for _, bad := range []string{"[a", strings.Repeat("{a,b}", 40)} {
		if _, err := ParseGlob(bad); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

// Random .gitignore files must leave the same files as they do for git, from the top and from below it.
func TestIgnoreAgreesWithGit(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	ignoreFile := func() (text string) {
		for range random.IntN(5) {
			text += pick("", "", "!") + pick("", "", "/", "**/", "a/", "*/", "b/**/") +
				pick("a", "b", "*", "**", "*.o", "x.?", "[xy].c", "[!x].o", "[[:digit:]]*", "[]a-]", `\#h`, "#h", `s\ `, "x**c", "[z") +
				pick("", "", "", "/", "/*", "/**", "  ") + pick("\n", "\r\n")
		}
		return text
	}
	files := map[string]string{}
	for round := range 40 {
		for _, folder := range []string{"", "a/", "a/b/", "b/", "b/a/"} {
			folder = fmt.Sprintf("r%d/%s", round, folder)
			files[folder+".gitignore"] = ignoreFile()
			for _, name := range []string{"x.c", "y.o", "1", "-", "#h", "s "} {
				files[folder+name] = ""
			}
		}
	}
	root := plant(t, files)
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-C", root, "-c", "core.excludesFile=/dev/null"}, args...)...)
		cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	git("init", "-q")
	os.WriteFile(filepath.Join(root, ".git/info/exclude"), []byte("r1*/1\n"), 0o644)
	want := strings.Split(strings.TrimSuffix(git("ls-files", "-z", "--others", "--exclude-standard"), "\x00"), "\x00")
	if got := walked(t, Tree{Root: root}); !slices.Equal(got, want) {
		for name := range files {
			if slices.Contains(got, name) != slices.Contains(want, name) {
				t.Errorf("%q: git lists it: %v", name, slices.Contains(want, name))
			}
		}
		t.Fatal("the lists differ")
	}
	for round := range 40 {
		folder := fmt.Sprintf("r%d/a", round)
		var below []string
		for _, name := range want {
			if rest, ok := strings.CutPrefix(name, folder+"/"); ok {
				below = append(below, rest)
			}
		}
		if got := walked(t, Tree{Root: filepath.Join(root, folder)}); below != nil && !slices.Equal(got, below) {
			t.Errorf("%s: got %q, want %q", folder, got, below)
		}
	}
}

func TestWhereIgnoreFilesCount(t *testing.T) {
	root := plant(t, map[string]string{
		".gitignore": "*.c", "p/.gitignore": "*.o", "p/sub/x.o": "", "p/sub/x.c": "", "p/sub/clone/.git/HEAD": "", "p/sub/clone/y.o": "",
	})
	tree := Tree{Root: root + "/p/sub", Project: root + "/p"}
	if got := strings.Join(walked(t, tree), " "); got != "clone/y.o x.c" {
		t.Errorf("got %q", got)
	}
	tree.NoIgnore = true
	if got := strings.Join(walked(t, tree), " "); got != "clone/y.o x.c x.o" {
		t.Errorf("with NoIgnore: got %q", got)
	}
}

// compare searches text through a buffer so small that lines cross and exceed it, and holds the
// result against running regexp on every line.
func compare(t *testing.T, pattern, text string, ignoreCase bool, around int) {
	q, err := Compile(pattern, ignoreCase, around)
	if err != nil || q.keepCR || strings.ContainsAny(text, "\x00\uFEFF") {
		return
	}
	q.accents = false
	s := scanner{Query: q, file: strings.NewReader(text), buffer: make([]byte, 2*maxShown), room: 1 << 30}
	if s.scan(t.Context(), int64(len(text)*(around%2))).Unreadable > 0 {
		t.Fatal("the text could not be read")
	}
	if ignoreCase {
		pattern = "(?i)" + pattern
	}
	re := regexp.MustCompile(pattern)
	var lines []string
	var matches []bool
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		lines, matches = append(lines, line), append(matches, re.MatchString(line))
	}
	var got, want []string
	for i := range lines {
		if slices.Contains(matches[max(i-around, 0):min(i+around+1, len(lines))], true) {
			want = append(want, fmt.Sprint(i+1, matches[i]))
		}
	}
	for _, line := range s.Lines {
		got = append(got, fmt.Sprint(line.Number, line.Match))
		if whole := lines[min(line.Number, len(lines))-1]; len(whole) <= maxShown && line.Text != string(charset.Lenient([]byte(whole))) {
			t.Fatalf("line %d is %q, not %q", line.Number, whole, line.Text)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%q in %q:\ngot  %v\nwant %v", pattern, text, got, want)
	}
}

func TestGrepAgreesWithRegexp(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 6))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	letter := func() string {
		return pick("a", "b", "B", "k", "K", "s", "S", "é", "É", "\u212A", "\u017F", "ß", "ẞ", "в", "В", "\u1C80", " ", "1")
	}
	var pattern func(depth int) string
	pattern = func(depth int) (p string) {
		for range 1 + random.IntN(3) {
			switch n := random.IntN(10); {
			case n < 5 || depth == 0:
				p += letter() + pick("", letter())
			case n < 7:
				p += pick("^", "$", `\b`, ".", `\w+`, `\d`, "[ab]", "[^a]", ".*", `\x{FFFD}`, "(?i:sk)", "(?-i:B)")
			default:
				p += "(" + pattern(depth-1) + pick("", "|", "|"+pattern(depth-1)) + ")" + pick("", "", "?", "*", "+", "{2}", "{0,2}")
			}
		}
		return p
	}
	for range 1500 {
		var text strings.Builder
		for range random.IntN(60) {
			for range random.IntN(8) {
				text.WriteString(letter())
			}
			if random.IntN(20) == 0 {
				text.WriteString(strings.Repeat("-", 700+random.IntN(1000)))
			}
			text.WriteString(pick("\n", "\n", "\r\n", "", "\xE9"))
		}
		compare(t, pattern(2), text.String(), random.IntN(2) == 0, random.IntN(4))
	}
}

func FuzzGrep(f *testing.F) {
	f.Add(`func \w+Timeout\(`, "x\nfunc aTimeout(\n", false, uint8(1))
	f.Add(`^(ask|[0-3]+)$`, "A\u017F\u212A\r\n12", true, uint8(0))
	f.Add(`a$`, strings.Repeat("a", 2000)+"b\n", false, uint8(2))
	f.Fuzz(func(t *testing.T, pattern, text string, ignoreCase bool, around uint8) {
		compare(t, pattern, text, ignoreCase, int(around%4))
	})
}

// A folder that the walk prunes must hold nothing that the glob selects.
func FuzzGlobAndIgnore(f *testing.F) {
	f.Add("a/**/{b,c[!x]}/*.go", "a/q/cy/z.go")
	f.Add("!/x\\ \n[]-]/", "x /]")
	f.Fuzz(func(t *testing.T, text, path string) {
		names := strings.Split(path, "/")
		if ignored(parseIgnore(text+"\n!*", 0), names, true) {
			t.Errorf("the last rule of %q did not win", text)
		}
		glob, err := ParseGlob(text)
		for depth := 1; err == nil && depth < len(names); depth++ {
			if glob.selects(names) && !glob.enters(names[:depth]) {
				t.Errorf("%q selects %q but does not enter its folder", text, path)
			}
		}
	})
}

func TestGrepKeepsOrderAndStops(t *testing.T) {
	files := map[string]string{}
	for i := range 5 * batchFiles {
		files[fmt.Sprintf("d%d/f%d", i%7, i)] = "x\nhit\n"
	}
	tree := Tree{Root: plant(t, files), Disk: disk.Folders{}}
	walk := func(ctx context.Context, visit func(Source)) Skipped {
		return tree.Walk(ctx, func(path string) { visit(Source{path, func() (File, error) { return disk.Open(path) }}) })
	}
	q, _ := Compile("hit", false, 0)
	for _, limit := range []int{3, len(files)} {
		var paths []string
		Grep(t.Context(), walk, q, func(line Found) bool {
			paths = append(paths, line.Path)
			return len(paths) <= limit
		})
		if len(paths) != min(limit+1, len(files)) || !slices.IsSorted(paths) {
			t.Errorf("limit %d: got %q", limit, paths)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	Grep(ended, walk, q, func(line Found) bool {
		t.Errorf("searched %s after the cancel", line.Path)
		return true
	})
}
