package skill

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write creates files from pairs of name and content. Content "-> X" makes a link, "fifo" a FIFO.
func write(t testing.TB, dir string, pairs ...string) string {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		path := filepath.Join(dir, pair[0])
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(pair[1], "-> "); ok {
			must(t, os.Symlink(target, path))
		} else if pair[1] == "fifo" {
			must(t, syscall.Mkfifo(path, 0o600))
		} else {
			must(t, os.WriteFile(path, []byte(pair[1]), 0o644))
		}
	}
	return dir
}

func newPlaces(t testing.TB) Places { return Places{Home: t.TempDir(), Project: t.TempDir()} }

func described(description string) string {
	return "---\ndescription: " + description + "\n---\nDo it.\n"
}

// summary lists the skills as name:scope:description.
func summary(p Places) string {
	skills, _ := p.Skills()
	var items []string
	for _, s := range skills {
		items = append(items, s.Name+":"+s.Scope+":"+s.Description)
	}
	return strings.Join(items, " ")
}

func wantAll(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("no %q in %.2000v", part, got)
		}
	}
}

func utf16LE(text string) string {
	data := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func frontMatters() map[string]string {
	const whole = "Revisão: bugs first"
	long := "notes: " + strings.Repeat("é", 3*usualHead) + "\n"
	return map[string]string{
		described(whole): whole,
		described(`"Revis\u00e3o: bugs first" # why`):                      whole,
		described("'Revisão:\n  bugs first'"):                              whole,
		described(">-\n  Revisão:\n  bugs first"):                          whole,
		described("|-\n  Revisão:\n\n  bugs first"):                        whole,
		described("\n  Revisão: bugs\n  first\nname: x"):                   whole,
		described("\n\tRevisão: bugs\n\tfirst"):                            whole,
		described(">\n\tRevisão: bugs first"):                              whole,
		described("Revisão: bugs\nfirst\n# why\nname: x"):                  whole,
		described("Revis\xe3o: bugs first"):                                whole,
		described("|\n  Revisão: bugs first\nhint: [a] [b]"):               whole,
		described(`"Say "go" now"`):                                        `Say "go" now`,
		described(`"Go" starts it`):                                        `"Go" starts it`,
		described("[TODO: fill in]"):                                       "[TODO: fill in]",
		described("|\n  a\n  ---\n  b"):                                    "a --- b",
		described(""):                                                      "Do it.",
		"\ufeff" + strings.ReplaceAll(described(whole), "\n", " \r\n"):     whole,
		strings.ReplaceAll(described(whole), "\n", "\r"):                   whole,
		"\n" + described(whole):                                            whole,
		utf16LE(described(whole)):                                          whole,
		"---\n  Description:Go\n  name: x\n...\nDo it.":                    "Go",
		"---\nmeta:\n  description: inner\ndescription: a: b\n---\nDo it.": "a: b",
		"---\n" + long + "description: late\n---\nDo it.":                  "late",
		"# Title\n\nDo it.":                                                "Title",
	}
}

func TestFrontMatterLoadsAsPeopleWriteIt(t *testing.T) {
	p := newPlaces(t)
	for text, want := range frontMatters() {
		write(t, p.Home, "skills/s.md", text)
		skills, skipped := p.Skills()
		if len(skills) != 1 || skills[0].Description != want {
			t.Errorf("%.80q: got %v, %q, want %q", text, skills, skipped, want)
		} else if body, err := skills[0].Body(); !strings.HasSuffix(body, "\n\nDo it.") {
			t.Errorf("%.80q: body %q, %v", text, body, err)
		}
	}
}

// FuzzFrontMatter checks that reading only the head of a file never changes its description.
func FuzzFrontMatter(f *testing.F) {
	for text := range frontMatters() {
		f.Add([]byte(text), uint(len(text)-3))
	}
	f.Fuzz(func(t *testing.T, data []byte, cut uint) {
		whole, err := parseDocument(data, false)
		if err != nil {
			return
		}
		if whole.description == "" || strings.Contains(whole.description, "\n") || !utf8.ValidString(whole.description+whole.body) {
			t.Fatalf("got %+v", whole)
		}
		if head, err := parseDocument(data[:cut%uint(len(data))], true); err == nil && head.description != whole.description {
			t.Fatalf("the head gives %q, the whole %q", head.description, whole.description)
		}
	})
}

func TestFolderAndProjectWin(t *testing.T) {
	p := newPlaces(t)
	write(t, p.Home+"/skills", "a.md", described("file"), "a/SKILL.md", described("folder"), "a-b.md", described("own"),
		"b/SKILL.md", described("user"), "README.md", "About", "notes.txt", "x", ".git/HEAD", "x")
	write(t, p.Project, ".crucible/skills/b.md", described("project"))
	if got := summary(p); got != "a:user:folder a-b:user:own b:project:project" {
		t.Error(got)
	}
	if _, skipped := p.Skills(); skipped != nil {
		t.Error(skipped)
	}
	if got := summary(Places{Home: p.Home}); !strings.HasSuffix(got, "b:user:user") {
		t.Error(got)
	}
}

func TestBrokenSkillsAreSkippedWithTheReason(t *testing.T) {
	p := newPlaces(t)
	write(t, p.Home+"/skills", "good.md", described("ok"), "open.md", "---\ndescription: x\n", "empty.md", "", "binary.md", "\x7fELF\x00\x00",
		"quote.md", described(`"half`), "pipe.md", "fifo", "zero.md", "-> /dev/zero", "bare/notes.md", "x", "gone.md", "-> nowhere",
		"huge.md", "---\n"+strings.Repeat("a: b\n", maxFrontMatter), "e\x1b[2J.md", described("x"))
	_, skipped := p.Skills()
	wantAll(t, skipped, "open.md: the front matter is never closed", "empty.md: it has neither", "binary.md: it is not a text file",
		"quote.md: the quote", "pipe.md: it is not a regular", "zero.md: it is not a regular", "bare/SKILL.md: no such file",
		"gone.md: the link leads nowhere", "within 64 KB", "cannot be a name")
	if got := summary(p); got != "good:user:ok" {
		t.Error(got)
	}
}

func TestAProjectsLinksLeadNowhere(t *testing.T) {
	outside := write(t, t.TempDir(), "skills/s/SKILL.md", described("secret"))
	for link, target := range map[string]string{
		".crucible":                   "",
		".crucible/skills":            "/skills",
		".crucible/skills/s":          "/skills/s",
		".crucible/skills/s.md":       "/skills/s/SKILL.md",
		".crucible/skills/s/SKILL.md": "/skills/s/SKILL.md",
	} {
		p := Places{Project: write(t, t.TempDir(), link, "-> "+outside+target)}
		skills, skipped := p.Skills()
		if wantAll(t, skipped, "a link leads out of the project"); skills != nil {
			t.Errorf("%s: loaded %v", link, skills)
		}
	}
	p := newPlaces(t)
	write(t, p.Home, "skills/mine", "-> "+outside+"/skills/s")
	write(t, p.Project, "docs/in.md", described("inside"), ".crucible/skills/in.md", "-> ../../docs/in.md")
	if got := summary(p); got != "in:project:inside mine:user:secret" {
		t.Fatal(got)
	}
	skills, _ := p.Skills()
	must(t, os.Remove(p.Project+"/docs/in.md"))
	write(t, p.Project, "docs/in.md", "-> "+outside+"/skills/s/SKILL.md")
	if body, err := skills[0].Body(); err == nil {
		t.Errorf("read through a link made after the start: %s", body)
	}
}

func TestPromptAndCutBody(t *testing.T) {
	p := newPlaces(t)
	long := described("x")
	for line := 5; line < 9000; line++ {
		long += fmt.Sprintf("line %d é\n", line)
	}
	write(t, p.Home+"/skills", "a/SKILL.md", described("x"), "b.md", "Fix $ARGUMENTS now", "c.md", long)
	skills, _ := p.Skills()
	prompt, _ := skills[0].Prompt(" only $1 ")
	wantAll(t, prompt, "folder is "+p.Home+"/skills/a\n", "Do it.\n\nArguments: only $1")
	prompt, _ = skills[1].Prompt("the gate")
	wantAll(t, prompt, "Fix the gate now")
	body, _ := skills[2].Body()
	next := strings.Count(body, "\nline ") + 5
	wantAll(t, body[maxBody-100:], fmt.Sprintf("line %d é\n\n[The skill is cut at 28 KB", next-1), fmt.Sprintf("c.md, offset %d.]", next))
	if len(body) > 30_000 {
		t.Errorf("%d bytes do not fit a result", len(body))
	}
}

func TestDescribeKeepsToItsLimit(t *testing.T) {
	for _, c := range []struct {
		count, length int
		text, cut     string
	}{
		{0, 0, "", ""},
		{200, 70, "- s199: é", ""},
		{1, 600, "é…\n", "1 of 1 skill descriptions cut to 1024"},
		{200, 300, "- s199: é", "200 of 200 skill descriptions cut"},
		{2000, 300, "more skills are not listed", "of 2000"},
	} {
		var skills []Skill
		for i := range c.count {
			skills = append(skills, Skill{Name: fmt.Sprint("s", i), Description: strings.Repeat("é", c.length)})
		}
		text, cut := Describe(skills)
		wantAll(t, text, c.text)
		wantAll(t, cut, c.cut)
		if (text == "") != (c.text == "") || (cut == "") != (c.cut == "") || len(text) > maxList+200 || !utf8.ValidString(text) {
			t.Errorf("%d skills: %d bytes, notice %q", c.count, len(text), cut)
		}
	}
}

// The first request waits for every skill's description, and fresh memory is most of that time.
func TestATidyDescriptionIsNotCopied(t *testing.T) {
	if n := testing.AllocsPerRun(10, func() { oneLine("Use this for a review.\n") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
	for _, untidy := range []string{" a  b ", "a\nb", "a\tb", "a\u00a0b", "a \r\n b"} {
		if got := oneLine(untidy); got != "a b" {
			t.Errorf("%q became %q", untidy, got)
		}
	}
}
