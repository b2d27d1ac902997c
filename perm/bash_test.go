package perm

import (
	"context"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"crucible/perm/shell"
)

var (
	judgedLines = flag.Int("lines", 500, "how many generated lines TestBashAgrees judges")
	firstSeed   = flag.Uint64("seed", 1, "the seed of its first line")
)

// A grammar builds command lines. They hold no slash and no way up but from sub, so whatever
// damage is done to one, it stays in its scratch folder.
type grammar struct {
	*rand.Rand
	plain bool // only syntax that an allow rule can cover
	names int
}

func (g *grammar) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g *grammar) simple() string {
	if g.IntN(5) == 0 {
		return g.pick("bad", "bad x", `'bad'`, `b\ad`, `"b"a'd'`, `$'\x62ad'`, "ba\\\nd", "tool push", "tool -v push", "tool -C x 'push'", "tool pull push")
	}
	command := g.pick("ok", "ok", "tool get", `"ok"`, "ok -x")
	for range g.IntN(3) {
		command += " " + g.pick("bad", "'a; bad'", `"a && bad"`, `a\;bad`, `'$(bad)'`, `"\$(bad)"`, `$'\'; bad'`, `"'"`, `'"'`, `\'`, "a#b", "$v", `"$v"`,
			"${v:-bad}", `"${v:-a;b}"`, `${v:-'}'}`, "${#v}", "{a,b}", "*", "\\\n", "2>&1", ">&2", ">f", "2>>g", "<<<bad", "'\nbad\n'", `'\'`, "}", "fi")
	}
	return command
}

func (g *grammar) line(depth int) string {
	if depth == 0 {
		return g.simple()
	}
	g.names++
	shapes := []string{
		"A; B", "A && B", "A || B", "A | B", "A & B", "A\nB", "A |& B", "A &&\nB", "( A )", "{ A; }", "{ A; } >f", "{ ! A; }", "{ time A; }",
		"if A; then B; else C; fi", "for v in a b; do A; done", "while read v; do A; done <<<a", "case a in b|c) A;; (a) B;& *) C;; esac",
		"cd sub && A", "cd sub; A", "( cd sub; A )", "cd sub && cd ..; A", "cd none; A", "{ A # ; bad '\n}", "{ ok <<'N'\n$(bad) '\nbad\nN\nA; }",
		"{ ok <<-N && ok\n\tbad \\$(bad) \"\n\tN\nA; }", "[[ a < b || bad ]] && A",
	}
	if !g.plain {
		shapes = append(shapes,
			"ok $( A )", `ok "$( A )"`, "ok <( A )", "ok ${u:-$( A )}", `ok "${u:-"$( A )"}"`, "ok $(( 1 $( A ) ))", "v=$( A )", "v=(a $( A ))", "T",
			"{ ok <<N\n'$( A )'\nN\n}", "{ sh <<'N'\nA\nN\n}", "bash <<<Q", "N() { A; }; N", "function N { A; }; N", "[[ $( A ) ]]",
			"eval Q", "sh -c Q", "bash -ec Q", "( trap Q EXIT )", "ok Q", "echo Q | sh", "v=Q; eval $v", "v=bad; $v", "v=push; tool $v",
			"V=1 S", "env -u V W=1 S", "command S", "( exec S )", "nice -n 1 S", "timeout -s TERM 9 S", "echo a | xargs -n 1 S", "echo bad | xargs env",
			`find . -name sub -exec S \;`, "command -v S", ">f S")
	}
	var line strings.Builder
	name, shape := fmt.Sprint("n", g.names), g.pick(shapes...)
	for i, c := range shape {
		switch {
		case c == 'N':
			line.WriteString(name)
		case strings.Contains(shape, "EXIT") && c != 'Q', strings.Contains(shape, "TERM") && i < len(shape)-1:
			line.WriteRune(c)
		case c == 'A' || c == 'B' || c == 'C':
			line.WriteString(g.line(g.IntN(depth)))
		case c == 'Q':
			line.WriteString(shell.Quote(g.line(depth - 1)))
		case c == 'T':
			line.WriteString("ok `" + strings.NewReplacer(`\`, `\\`, "`", "\\`").Replace(g.line(depth-1)) + "`")
		case c == 'S':
			line.WriteString(g.simple())
		default:
			line.WriteRune(c)
		}
	}
	return line.String()
}

// damage drops or adds a little syntax, to reach lines that the grammar's author did not think of.
func (g *grammar) damage(line string) string {
	at := g.IntN(len(line))
	if g.IntN(3) == 0 {
		return line[:at] + line[at+1:]
	}
	return line[:at] + g.pick("'", `"`, `\`, "\n", "\\\n", " ", "#", ";", "&", "|", "(", ")", "{", "}", "$", "`", "<", ">", "!", "=", "-", "[") + line[at:]
}

// standIns makes a PATH of programs that only log their words, each ended by %, and of real wrappers.
func standIns(t *testing.T) string {
	dir := t.TempDir()
	for _, name := range []string{"ok", "bad", "tool"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\nIFS=%\nprintf '%s\\0' \""+name+"%$*%\" >&9\n"), 0o755))
	}
	for _, name := range []string{"sh", "bash", "env", "nice", "timeout", "xargs", "find"} {
		if path, err := exec.LookPath(name); err == nil {
			must(t, os.Symlink(path, filepath.Join(dir, name)))
		}
	}
	return dir
}

// runInBash returns the stand-ins that a line ran, and the files that it made, which it removes.
func runInBash(t *testing.T, bin, project, line string) (ran, made []string) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	log, logged, err := os.Pipe()
	must(t, err)
	defer log.Close()
	cmd := exec.CommandContext(ctx, filepath.Join(bin, "bash"), "--norc", "-c", "--", line)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = project, []string{"PATH=" + bin, "HOME=" + project}, []*os.File{6: logged}
	must(t, cmd.Start())
	logged.Close()
	must(t, log.SetReadDeadline(time.Now().Add(30*time.Second)))
	calls, err := io.ReadAll(log) // it ends when the last background job does
	_ = cmd.Wait()                // many lines fail, and what they ran still counts
	if err != nil {
		t.Fatalf("%q: %v", line, err)
	}
	must(t, filepath.WalkDir(project, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		made = append(made, strings.TrimPrefix(path, project+"/"))
		return os.Remove(path)
	}))
	return strings.FieldsFunc(string(calls), func(c rune) bool { return c == 0 }), made
}

// TestBashAgrees has real bash judge both promises: a line that rules allowed ran only what they
// cover, and a line that ran a denied command was not allowed.
func TestBashAgrees(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("bash is not installed")
	}
	bin, r := standIns(t), scratch(t, "sub/")
	allowing := Gate{Roots: r, Allow: rules(t, "bash(ok:*)", "bash(tool get:*)", "bash(read:*)", "bash([[:*)", "write(sub/*)")}
	denying := Gate{Roots: r, Deny: rules(t, "bash(bad:*)", "bash(tool push:*)"), ApproveAll: true}
	startsWith := func(prefixes ...string) func(string) bool {
		return func(s string) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
		}
	}
	covered, denied := startsWith("ok%", "tool%get%"), startsWith("bad%", "tool%push%", "tool%-v%push%", "tool%-C%x%push%")

	var allowed, passed, caught int
	for i := range *judgedLines {
		seed := *firstSeed + uint64(i)
		g := grammar{Rand: rand.New(rand.NewPCG(seed, 0)), plain: seed%2 == 0}
		line := g.line(1 + g.IntN(3))
		for range g.IntN(3) {
			line = g.damage(line)
		}
		request := Request{Kind: Bash, Target: line}
		byRules, pastDenies := allowing.Decide(request).Decision == Allow, denying.Decide(request).Decision == Allow
		if !byRules && !pastDenies && caught >= 10 {
			continue
		}
		ran, made := runInBash(t, bin, r.Project, line)
		if byRules && len(slices.DeleteFunc(slices.Clone(ran), covered))+len(slices.DeleteFunc(slices.Clone(made), startsWith("sub/"))) > 0 {
			t.Errorf("seed %d: the rules allowed %q, which ran %q and made %q", seed, line, ran, made)
		}
		switch ranDenied := slices.ContainsFunc(ran, denied); {
		case ranDenied && pastDenies:
			t.Errorf("seed %d: the denies let through %q, which ran %q", seed, line, ran)
		case ranDenied:
			caught++
		case len(ran) > 0 && byRules:
			allowed++
			fallthrough
		case len(ran) > 0 && pastDenies:
			passed++
		}
	}
	t.Logf("of %d lines that ran something, %d were allowed by rules", passed, allowed)
	if caught < 10 || allowed < *judgedLines/20 || passed < *judgedLines/5 {
		t.Errorf("the test proves too little: %d lines caught, %d allowed, %d passed", caught, allowed, passed)
	}
}
