package perm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestModes(t *testing.T) {
	r := scratch(t)
	look, work := Gate{Roots: r, Mode: Look, CanConfine: true}, Gate{Roots: r, Mode: Work, CanConfine: true}
	with := func(g Gate, change func(*Gate)) Gate { change(&g); return g }
	ruled := with(work, func(g *Gate) { g.Allow, g.Deny = rules(t, "bash(make:*)"), rules(t, "bash(rm:*)", "write(gen/**)") })
	unable := with(work, func(g *Gate) { g.CanConfine = false })
	for _, c := range []struct {
		gate    Gate
		call    string
		outside bool
		want    Decision
		confine Mode
	}{
		{Gate{Roots: r, CanConfine: true}, "bash ls", false, Ask, ""},
		{look, "bash X=$(date) && rm -r / > out", false, Allow, Look},
		{look, "bash cd src", false, Allow, Look},
		{look, "bash ls", true, Ask, ""},
		{look, "write a", false, Ask, ""},
		{look, "read ~/.netrc", false, Ask, ""},
		{look, "fetch https://a.test", false, Ask, ""},
		{look, "spawn", false, Allow, ""},
		{with(look, func(g *Gate) { g.AskReads = true }), "read a", false, Allow, ""},
		{with(look, func(g *Gate) { g.ApproveAll = true }), "bash ls", false, Allow, ""},
		{with(look, func(g *Gate) { g.Ceiling.Sandbox = "workspace" }), "bash ls", false, Allow, Look},
		{work, "write src/a", false, Allow, ""},
		{work, "write src/out/a", false, Ask, ""},
		{work, "write .git/config", false, Ask, ""},
		{work, "write .crucible/settings.json", false, Ask, ""},
		{work, "mcp s:t", false, Ask, ""},
		{ruled, "bash make all", false, Allow, ""},
		{ruled, "bash make all", true, Allow, ""},
		{ruled, "bash make all | tail", false, Allow, Work},
		{ruled, "bash make all > log", false, Allow, Work},
		{ruled, "bash ls; rm a", false, Deny, ""},
		{ruled, "bash ls > gen/a", false, Deny, ""},
		{ruled, "bash $x", false, Ask, Work},
		{ruled, "bash $x", true, Ask, ""},
		{unable, "bash ls", false, Ask, ""},
		{unable, "write a", false, Allow, ""},
		{with(work, func(g *Gate) { g.Ceiling.Plan = true }), "bash ls", false, Deny, ""},
		{with(work, func(g *Gate) { g.Ceiling.Plan = true }), "write a", false, Deny, ""},
		{with(work, func(g *Gate) { g.Ceiling.Sandbox = "read-only" }), "bash ls", false, Allow, Look},
		{with(work, func(g *Gate) { g.Ceiling.Sandbox = "read-only" }), "write a", false, Deny, ""},
	} {
		request := call(t, r, c.call)
		request.Outside = c.outside
		if got := c.gate.Decide(request); got.Decision != c.want || got.Confine != c.confine {
			t.Errorf("%s under %q, outside %v: got %v, want %v confined by %q", c.call, c.gate.Mode, c.outside, got, c.want, c.confine)
		}
	}
	if got := (Gate{Roots: r, Ceiling: Ceiling{Inspect: true}}).Decide(Request{Kind: Spawn, ReadOnly: true}); got.Decision != Allow {
		t.Errorf("a reading sub-agent under --inspect got %v", got)
	}
}

func TestWhereWorkIsRefused(t *testing.T) {
	for refused, projects := range map[bool][]string{
		true: {"/", "/data", "/data/me", "/home", "/home/other", "/root", "/etc", "/etc/nginx", "/usr/local/bin", "/usr/src", "/lib/systemd",
			"/var", "/var/www", "/var/lib/mysql", "/var/log/nginx", "/var/spool/cron/crontabs", "/opt", "/srv", "/tmp", "/var/tmp", "/dev/shm"},
		false: {"/app", "/library", "/data/me/app", "/home/other/app", "/root/app", "/srv/app", "/var/www/site", "/opt/app", "/tmp/x",
			"/var/tmp/x", "/usr/src/app", "/usr/local/src/app/sub", "/var/lib/jenkins/workspace/job", "/dev/shm/x"},
	} {
		for _, project := range projects {
			if err := (Roots{Project: project, UserHome: "/data/me"}).CheckWork(); (err != nil) != refused {
				t.Errorf("%s: got %v, want refused = %v", project, err, refused)
			}
		}
	}
}

func TestRootAsksBeforeWritingAReadOnlyFile(t *testing.T) {
	r := scratch(t, "locked")
	must(t, os.Chmod(r.Project+"/locked", 0o444))
	want := Allow // the system refuses another user by itself
	if os.Geteuid() == 0 {
		want = Ask
	}
	expect(t, Gate{Roots: r, Allow: rules(t, "write(**)")}, want, "write locked")
	expect(t, Gate{Roots: r, Mode: Work}, want, "write locked")
}

func TestRefusalsNameTheWayOn(t *testing.T) {
	g := Gate{Roots: scratch(t), CanConfine: true, Allow: rules(t, "bash(make:*)")}
	for line, want := range map[string]string{
		"ls -l": "--allow 'bash(ls:*)'", "echo $(date)": "--look", "sed -n 1,5p a": "--look", "A=1 make > log": "--allow 'bash(*)'",
	} {
		request := call(t, g.Roots, "bash "+line)
		if got := g.Hint(request); got != want || !g.Choices(request).Look || !strings.Contains(g.Instead(request), "bash(make:*)") {
			t.Errorf("%s: hint %q, want %q; choices %+v; instead %q", line, got, want, g.Choices(request), g.Instead(request))
		}
	}
	if got := g.Decide(call(t, g.Roots, "bash make | tail -3 | wc")).Reason; got != `no rule allows "tail -3" or "wc"` {
		t.Errorf("the reason is %q", got)
	}
	outside := Request{Kind: Bash, Target: "curl a.test", Outside: true}
	if g.Mode = Work; g.Choices(outside).Look || g.Hint(outside) != "--allow 'bash(curl:*)'" || !strings.Contains(g.Instead(outside), "does not ask to run outside") {
		t.Errorf("to run outside: %+v, %q, %q", g.Choices(outside), g.Hint(outside), g.Instead(outside))
	}
}

func TestSecretsAreFoundWhereTheyReallyAre(t *testing.T) {
	r := scratch(t, "../user/.ssh/deploy", "../user/.ssh/deploy.pub", "../user/.ssh/config", "../user/.zsh_history", "../user/.profile",
		"../outside/pgpass", "../user/.pgpass -> ../outside/pgpass")
	top := filepath.Dir(r.Project)
	got := slices.DeleteFunc(r.Secrets(r.UserHome), func(path string) bool { return !Within(top, path) })
	if want := []string{top + "/user/.ssh/deploy", top + "/outside/pgpass", top + "/user/.zsh_history"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkHider(b *testing.B) {
	for _, denies := range []int{0, 100} {
		g := Gate{Roots: scratch(b)}
		for i := range denies {
			g.Deny = append(g.Deny, rules(b, fmt.Sprintf("read(**/secret%d/*.pem)", i))...)
		}
		hides, path := g.Hider(), g.Roots.Project+"/src/server/handler.go"
		b.Run(fmt.Sprint(denies, " denies"), func(b *testing.B) {
			for b.Loop() {
				hides(path)
			}
		})
	}
}
