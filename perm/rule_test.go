package perm

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"crucible/perm/shell"
)

func TestParseRule(t *testing.T) {
	for text, want := range map[string]string{
		" BASH( npm test:* ) ": "bash(npm test:*)", "Spawn": "spawn", "spawn(*)": "spawn", "write(a (1)/*)": "write(a (1)/*)",
		"bash(echo '(a); b')": "bash(echo '(a); b')", "Fetch([::1]:80)": "fetch([::1]:80)", "mcp(a:b:*)": "mcp(a:b:*)",
	} {
		if rule, err := ParseRule(text); err != nil || rule.String() != want {
			t.Errorf("ParseRule(%q) = %v, %v; want %s", text, rule, err, want)
		}
	}
	for _, text := range []string{
		"", "rm", "bash", "bash()", "bash(rm", "bash(rm) x", "bash(rm))", "shell(rm)", "free(*)", "bash(:*)", "bash(rm*)", "bash(a && b)",
		"bash(a > b)", "bash(A=1 b)", "bash(a $(b))", "bash(a 'b)", "bash(a), bash(b)", "write", "write(*/../a)", "read(*.{pem,key})", `write(a\)`,
		"read(a), read(b)", "fetch(https://a.test)", "fetch(a.test/x)", "fetch(*.a.test)", "fetch(domain:a.test)", "fetch(u@a.test)", "fetch(:80)",
		"mcp(a)", "mcp(a:)", "mcp(:b)", "mcp(*:b)", "mcp(a:b*)", "spawn(a)", "bash(git\u00a0push:*)", "bash(rm \u2013rf:*)", "bash(rm\u200b:*)", "spawn(",
	} {
		if rule, err := ParseRule(text); err == nil {
			t.Errorf("ParseRule(%q) = %v, want an error", text, rule)
		}
	}
}

func FuzzParseRule(f *testing.F) {
	for _, seed := range []string{"bash(npm test:*)", "Bash(rm 'a b' *)", "write(~/a/**/b?\\*)", "read(/a/../b/)", "fetch([::1]:80)", "mcp(a:*)", "spawn"} {
		f.Add(seed)
	}
	r := scratch(f)
	calls := []Request{call(f, r, "bash npm -x test > a"), call(f, r, "write src/a"), call(f, r, "read ~/.netrc"), call(f, r, "fetch http://a"), call(f, r, "mcp a:b")}
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := ParseRule(text)
		if err != nil {
			return
		}
		if again, err := ParseRule(rule.String()); err != nil || !reflect.DeepEqual(again, rule) {
			t.Fatalf("%q is written as %q, which reads as %#v, %v", text, rule, again, err)
		}
		for _, request := range calls {
			plain := Gate{Roots: r}.Decide(request)
			if both := (Gate{Roots: r, Allow: []Rule{rule}, Deny: []Rule{rule}}).Decide(request); both.Decision > plain.Decision {
				t.Fatalf("%v as both allow and deny rule gave %v", rule, both)
			}
		}
	})
}

// The judge is the regular expression that a pattern stands for.
func FuzzMatch(f *testing.F) {
	for _, seed := range [][2]string{{"**/a/*.go", "x/a/b.go"}, {"a/**", "a"}, {"a/**/b", "a/b"}, {"a**b", "a/x/b"}, {"?*?", "é"}, {"*/**/b", "a/xb"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if len(pattern) > 40 || strings.Contains(pattern, `\`) || !utf8.ValidString(pattern) || !utf8.ValidString(name) {
			return
		}
		wildcards := strings.NewReplacer(`/\*\*$`, `(/.*)?$`, `\*\*/`, `(.*/)?`, `\*\*`, `.*`, `\*`, `[^/]*`, `\?`, `[^/]`)
		want := regexp.MustCompile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(pattern)+"$")).MatchString(name)
		if got := match(pattern, name); got != want {
			t.Fatalf("match(%q, %q) = %v", pattern, name, got)
		}
	})
}

func TestChoices(t *testing.T) {
	r := scratch(t)
	outside := strings.TrimSuffix(r.Project, "project") + "outside"
	g := Gate{Roots: r, AskReads: true, Allow: rules(t, "bash(tail:*)")}
	for _, c := range []struct{ call, always, base, never, dir, hint string }{
		{"bash npm test -- -t x", "bash(npm test:*)", "bash(npm:*)", "bash(npm test:*)", "", "--allow 'bash(npm test:*)'"},
		{"bash cd src && make | tail", "bash(make:*)", "bash(make:*)", "bash(make:*)", "", "--allow 'bash(make:*)'"},
		{"bash npm run build x", "bash(npm run build:*)", "bash(npm:*)", "bash(npm run build:*)", "", "--allow 'bash(npm run build:*)'"},
		{"bash git -C a log", "bash(git -C a log:*)", "bash(git:*)", "bash(git -C a log:*)", "", "--allow 'bash(git -C a log:*)'"},
		{"bash go test ./... 2>&1 | head -20 | grep -c FAIL", "bash(go test:*) bash(head:*) bash(grep:*)", "bash(go:*) bash(head:*) bash(grep:*)",
			"bash(go test:*) bash(head:*) bash(grep:*)", "", "--allow 'bash(go test:*)' --allow 'bash(head:*)' --allow 'bash(grep:*)'"},
		{"bash sed -n 10,20p a", "", "", "bash(sed -n 10,20p a)", "", "--allow 'bash(sed:*)'"},
		{"bash python3 -c 'a\nb'", "", "", "bash(python3 -c 'a\nb')", "", "--allow 'bash(python3:*)'"},
		{"bash go vet > src/a", "bash(go vet:*) write(src/*)", "bash(go:*) write(src/*)", "bash(go vet:*)", "", "--allow 'bash(go vet:*)' --allow 'write(src/*)'"},
		{"bash sudo make", "bash(sudo make)", "", "bash(sudo make)", "", "--allow 'bash(sudo make)'"},
		{"bash python3.12 -c 'f()'", "bash(python3.12 -c 'f()')", "", "bash(python3.12 -c 'f()')", "", `--allow 'bash(python3.12 -c '\''f()'\'')'`},
		{"bash /bin/rm *", "bash(/bin/rm *;)", "", "bash(/bin/rm *;)", "", "--allow 'bash(/bin/rm *;)'"},
		{"bash rm $f", "", "", "bash(rm $f)", "", "--allow 'bash(rm $f)'"},
		{"bash python3 <<A\nf()\nA", "", "", "bash(python3)", "", "--allow 'bash(python3)'"},
		{"bash tail | sh", "", "", "bash(sh)", "", "--allow 'bash(sh)'"},
		{"bash A=1 make", "", "", "bash(make:*)", "", "--allow 'bash(*)'"},
		{"bash tail > src/out/a", "", "", "write(" + outside + "/a)", outside, "--add-dir " + shell.Quote(outside)},
		{"write a.go", "write(*)", "", "write(a.go)", "", "--allow 'write(*)'"},
		{"write a*(1)/b?", `write(a\*(1)/*)`, "", `write(a\*(1)/b\?)`, "", `--allow 'write(a\*(1)/*)'`},
		{"write src/out/new/a", "", "", "write(" + outside + "/new/a)", outside + "/new", "--add-dir " + shell.Quote(outside)},
		{"write ~/.bashrc", "", "", "write(~/.bashrc)", "", "--auto-approve"},
		{"write .git/config", "", "", "write(.git/config)", "", "--auto-approve"},
		{"read ~/.ssh/config", "read(~/.ssh/config)", "", "read(~/.ssh/config)", "", "--allow 'read(~/.ssh/config)'"},
		{"read .", "read(.)", "", "read(.)", "", "--allow 'read(.)'"},
		{"fetch https://A.test:443/x", "fetch(a.test)", "", "fetch(a.test)", "", "--allow 'fetch(a.test)'"},
		{"fetch http://[::1]:3000", "fetch([::1]:3000)", "", "fetch([::1]:3000)", "", "--allow 'fetch([::1]:3000)'"},
		{"mcp s:t", "mcp(s:t)", "", "mcp(s:t)", "", "--allow 'mcp(s:t)'"},
		{"mcp s:*", "", "", "", "", "--auto-approve"},
		{"spawn", "spawn", "", "spawn", "", "--allow spawn"},
		{"write ~/.config/crucible/a", "", "", "", "", ""},
	} {
		request := call(t, r, c.call)
		choices := g.Choices(request)
		got := []string{strings.Join(choices.Always, " "), strings.Join(choices.Base, " "), strings.Join(choices.Never, " "), choices.Dir, g.Hint(request)}
		if want := []string{c.always, c.base, c.never, c.dir, c.hint}; !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", c.call, got, want)
		}
	}

	inHome := Gate{Roots: NewRoots(r.UserHome, r.Home, r.UserHome)}
	if got := inHome.Choices(call(t, inHome.Roots, "write notes")).Always; !slices.Equal(got, []string{"write(notes)"}) {
		t.Errorf("a file directly in the home directory would save %q", got)
	}
	confined := Gate{Roots: r, ApproveAll: true, Ceiling: Ceiling{Sandbox: "workspace", Offline: true}}
	for text, want := range map[string]string{"fetch http://a.test": "--sandbox-net", "write src/out/a": "--add-dir " + shell.Quote(outside)} {
		if got := confined.Hint(call(t, r, text)); got != want {
			t.Errorf("in the sandbox, the hint for %s is %q, want %q", text, got, want)
		}
	}
}

func TestSuggestedRulesMatchNextTime(t *testing.T) {
	g := Gate{Roots: scratch(t)}
	for line, want := range map[string]string{
		"tail -20": "tail", "tail -n 50 log": "tail", "cat README": "cat", "echo done": "echo", "kill 4242": "kill", "make -j4": "make",
		"make test": "make test", "git log --oneline -5": "git log", "git --no-pager diff main": "git --no-pager diff", "git --version": "git --version",
		"git commit -m 'a b'": "git commit", "git -C ./a log -3": "git -C ./a log", "kubectl -n prod get pods": "kubectl -n prod get",
		"curl -s https://a.test/1": "curl", "npm run test:unit -- -u": "npm run test:unit", "go run ./cmd/x 1": "go run ./cmd/x",
		"docker compose logs -f web": "docker compose logs", "python3 -m pytest -x tests/a.py": "python3 -m pytest", "./check.sh v1.2": "./check.sh",
	} {
		if got := g.Choices(call(t, g.Roots, "bash "+line)).Always; !slices.Equal(got, []string{"bash(" + want + ":*)"}) {
			t.Errorf("%s would save %q, want bash(%s:*)", line, got, want)
		}
	}
}

func TestSavedRulesCoverNoMoreThanWasShown(t *testing.T) {
	r := scratch(t)
	for shown, others := range map[string][]string{
		"bash rm *":        {"bash rm -rf /", "bash rm", "bash rm * a"},
		"bash rm a:*":      {"bash rm a", "bash rm a b"},
		"bash rm '*'":      {"bash rm *"},
		"bash rm 'a b'":    {"bash rm a b"},
		"bash rm '~/a'":    {"bash rm ~/a"},
		"bash sh -c 'a)b'": {"bash sh -c a"},
		"write */a":        {"write src/a"},
		"write **/a":       {"write a", "write src/a"},
		"write ./~/a":      {"write ~/a", "write a"},
		"write  a/b":       {"write a/b"},
		`write a\/b`:       {"write a/b"},
		"write {a,b}/c":    {"write a/c"},
		"write a) b(c/d":   {"write a/d"},
		"write src/a":      {"write src/b/c", "write a"},
	} {
		g := Gate{Roots: r}
		g.Allow = rules(t, g.Choices(call(t, r, shown)).Always...)
		expect(t, g, Allow, shown)
		expect(t, g, Ask, others...)
	}
}
