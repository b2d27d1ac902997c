package perm

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// scratch lays out a project, a user's home and crucible's home side by side. An entry is a folder
// ("a/"), a link ("a -> b") or a file, relative to the project.
func scratch(t testing.TB, entries ...string) Roots {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	usual := []string{"src/", "../outside/", "../user/.config/crucible/", "src/out -> ../../outside", "link-to-env -> .env"}
	for _, entry := range append(usual, entries...) {
		name, target, isLink := strings.Cut(entry, " -> ")
		path := filepath.Join(top, "project", name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		switch {
		case isLink:
			must(t, os.Symlink(target, path))
		case strings.HasSuffix(name, "/"):
			must(t, os.MkdirAll(path, 0o755))
		default:
			must(t, os.WriteFile(path, nil, 0o644))
		}
	}
	return NewRoots(top+"/project", top+"/user/.config/crucible", top+"/user")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func rules(t testing.TB, texts ...string) (all []Rule) {
	t.Helper()
	for _, text := range texts {
		rule, err := ParseRule(text)
		must(t, err)
		all = append(all, rule)
	}
	return all
}

// call makes a request from text such as "write src/a.go".
func call(t testing.TB, r Roots, text string) Request {
	t.Helper()
	kind, target, _ := strings.Cut(text, " ")
	if Kind(kind) != Read && Kind(kind) != Write {
		return Request{Tool: kind, Kind: Kind(kind), Target: target}
	}
	request, err := r.Request(kind, Kind(kind), target)
	must(t, err)
	return request
}

func expect(t *testing.T, g Gate, want Decision, calls ...string) {
	t.Helper()
	for _, text := range calls {
		got := g.Decide(call(t, g.Roots, text))
		if got.Decision != want || got.By == "" || got.Reason == "" {
			t.Errorf("%q with allow %v, deny %v: got %v, want %v", text, g.Allow, g.Deny, got, want)
		}
	}
}

func TestRecordedVerdicts(t *testing.T) {
	data, err := os.ReadFile("testdata/verdicts.jsonl")
	must(t, err)
	r := scratch(t)
	for line := range bytes.Lines(data) {
		var row struct {
			Kind, Target, Want, Mode string
			Allow, Deny              []string
		}
		must(t, json.Unmarshal(line, &row))
		g := Gate{Roots: r, Allow: rules(t, row.Allow...), Deny: rules(t, row.Deny...), ApproveAll: row.Mode == "allow-all"}
		g.Ceiling.Plan = row.Mode == "plan"
		if got := g.Decide(call(t, r, row.Kind+" "+row.Target)); got.Decision.String() != row.Want {
			t.Errorf("%s got %v", line, got)
		}
	}
}

func TestOrderOfTheGate(t *testing.T) {
	r := scratch(t)
	everything := rules(t, "bash(*)", "write(**)", "fetch(*)", "mcp(*)", "spawn")
	for _, c := range []struct {
		gate Gate
		call string
		want Decision
		by   string
	}{
		{Gate{Deny: rules(t, "write(.crucible/**)"), Ceiling: Ceiling{Plan: true}}, "write .crucible/plan.md", Deny, "write(.crucible/**)"},
		{Gate{Allow: everything, ApproveAll: true, Ceiling: Ceiling{ReadOnly: true}}, "write a", Deny, "read-only"},
		{Gate{Ceiling: Ceiling{Tools: []string{"read"}}}, "free", Deny, "--tools"},
		{Gate{}, "free", Allow, "free"},
		{Gate{Allow: everything, ApproveAll: true, Deny: rules(t, "bash(rm:*)")}, "bash $x", Ask, "bash(rm:*)"},
		{Gate{ApproveAll: true, Deny: rules(t, "write(a)")}, "bash $x", Allow, "approve-all"},
		{Gate{ApproveAll: true, Deny: rules(t, "bash(*)")}, "bash > a", Deny, "bash(*)"},
		{Gate{ApproveAll: true, Deny: rules(t, "spawn")}, "spawn", Deny, "spawn"},
		{Gate{ApproveAll: true}, "read ~/.netrc", Allow, "approve-all"},
		{Gate{}, "read a", Allow, "local read"},
		{Gate{AskReads: true}, "read a", Ask, "no rule"},
		{Gate{AskReads: true, Allow: rules(t, "read(src/**)")}, "read src", Allow, "read(src/**)"},
		{Gate{AskReads: true, Ceiling: Ceiling{Spill: "/spill"}}, "read /spill/1", Allow, "local read"},
		{Gate{Allow: rules(t, "bash(make)", "write(*)")}, "bash make > a; make", Allow, "bash(make), write(*)"},
		{Gate{Allow: everything}, "spawn", Allow, "spawn"},
		{Gate{}, "spawn", Ask, "no rule"},
	} {
		c.gate.Roots = r
		if got := c.gate.Decide(call(t, r, c.call)); got.Decision != c.want || got.By != c.by {
			t.Errorf("%s: got %v, want %v by %s", c.call, got, c.want, c.by)
		}
	}
	if got := (Gate{Roots: r}).Decide(Request{Kind: MCP, Target: "s:t", ReadOnly: true}); got.Decision != Ask {
		t.Errorf("an MCP tool's claim to be read-only gave %v", got)
	}
}

func TestPathRules(t *testing.T) {
	r := scratch(t, "dangling -> ../outside/new", "inward -> src/new", "../alias -> project", "hooks -> .git/hooks",
		".crucible/settings.json -> ../shared.json", "../user/vault -> ../outside")
	top := filepath.Dir(r.Project)
	g := Gate{Roots: r, Allow: rules(t, "write(**)", "write(/**)", "write(../**)")}
	expect(t, g, Allow, "write inward", "write ../project/a", "write ../alias/a", "write .github/x", "write a.git/x", "write .crucible/x")
	expect(t, g, Ask, "write dangling", "write src/out/../a", "write missing/../src/out/a", "write ../project2/a", "write ~/a",
		"write .git", "write sub/.git/config", "write .GIT/config", "write hooks/pre-push", "write shared.json",
		"write sub/.crucible/settings.json")

	g = Gate{Roots: r, Allow: rules(t, "write(src/*.go)", "write(docs/)", "write(**/gen/?.txt)", "write(app/[id]/*)", `write(a\*)`)}
	expect(t, g, Allow, "write src/.a.go", "write docs/a/b", "write gen/é.txt", "write a/b/gen/x.txt", "write app/[id]/p", "write a*")
	expect(t, g, Ask, "write src/a/b.go", "write SRC/a.go", "write regen/x.txt", "write gen/xy.txt", "write app/i/p", "write ab")

	g = Gate{Roots: r}
	g.Roots.Added = []string{top + "/outside"}
	expect(t, g, Allow, "write src/out/a", "write dangling", "write ../outside/a/b", "bash > ../outside/log")
	expect(t, g, Ask, "write a", "write ../outside2/a", "write ../outside/.git/config", "write ../outside/.crucible/settings.json")

	g.ApproveAll = true
	g.Deny = rules(t, "write(gen/*)", "write(vendor)", "read(~/vault/*.key)", "read("+top+"/alias/private/**)", "read(**/*.pem)", "read(../up)")
	expect(t, g, Deny, "write gen/a", "write GEN/a", "write ../outside/gen/a", "write vendor/a/b", "read ~/vault/a.key",
		"read ../outside/a.key", "read private/a", "read private", "read /etc/ssl/a.PEM", "read ../up", "bash sort < a.pem")
	expect(t, g, Allow, "write gen/a/b", "read gen/a", "write src/gen/a", "write vendors", "write ~/gen/a", "read a.pem.txt")
}

func TestBuiltInGuards(t *testing.T) {
	r := scratch(t, "../user/.config/crucible/config.json -> ../../../project/dotfiles/c.json", "home -> ../user/.config/crucible",
		"../user/.ssh -> ../outside", "../outside/id_work -> ../project/key", "../user/.netrc", "netrc -> ../user/.netrc")
	for _, roots := range []Roots{r, {Project: r.Project, Home: r.Home, UserHome: r.UserHome}} {
		g := Gate{Roots: roots, ApproveAll: true}
		expect(t, g, Deny, "read home/config.json", "read dotfiles/c.json", "write dotfiles/c.json", "write home/skills/a.md",
			"write ~/.config/crucible/new", "bash echo > home/AGENTS.md",
			"read home/projects/p/snapshots/1.z", "read home/projects/p/snapshots/1", "read home/projects/p/s.kept/a/b")
		expect(t, g, Allow, "read home/skills/a.md", "write ~/.config/crucible2")

		g.ApproveAll = false
		secrets := []string{"read ~/.ssh/id_ed25519", "read ../outside/id_rsa", "read key", "read ~/.aws/credentials", "read ~/.gnupg/a/b",
			"read netrc", "read ~/.git-credentials", "read /etc/shadow", "read /proc/self/environ", "read home/projects/p/s.jsonl",
			"read ~/.ssh/deploy", "read ~/.ssh/keys/a", "read ~/.kube/config", "read ~/.docker/config.json", "read ~/.pgpass", "read ~/.bash_history",
			"read /home/other/.ssh/id_rsa", "read /etc/ssh/ssh_host_rsa_key", "read /etc/ssl/private/a.key", "read /etc/letsencrypt/live/a/privkey.pem"}
		expect(t, g, Ask, secrets...)
		expect(t, g, Allow, "read ~/.ssh/config", "read ~/.aws/config", "read src/environ", "read ~/.ssh", "read ~/.ssh/known_hosts",
			"read ~/.ssh/id_rsa.pub", "read /etc/ssh/ssh_host_rsa_key.pub", "read /etc/ssh/sshd_config", "read .npmrc", "read ~/app/.kube/a")
		g.Deny = rules(t, "read(**/.env)", "write(src/**)")
		for _, text := range append(secrets, "read src/.env", "read home/config.json") {
			if !g.Hides(call(t, r, text).Target) {
				t.Errorf("a search would show %s", text)
			}
		}
		if g.Hides(r.Project + "/src/a.go") {
			t.Error("an ordinary file is hidden")
		}
		g.Allow = rules(t, "read(~/.netrc)")
		expect(t, g, Allow, "read netrc")
	}
}

func TestAnEditIsAlsoARead(t *testing.T) {
	r := scratch(t, "../user/.aws/")
	r.Added = []string{r.UserHome + "/.aws"}
	g := Gate{Roots: r, Allow: rules(t, "write(**)"), Deny: rules(t, "read(**/.env)")}
	edit := func(name string) Decision {
		request := call(t, r, "write "+name)
		request.Edit = true
		return g.Decide(request).Decision
	}
	for name, want := range map[string]Decision{"a": Allow, ".env": Deny, "link-to-env": Deny, "~/.aws/config": Allow, "~/.aws/credentials": Ask} {
		if got := edit(name); got != want {
			t.Errorf("an edit of %s gave %v, want %v", name, got, want)
		}
		expect(t, g, Allow, "write "+name)
	}
	if g.Allow = rules(t, "read(~/.aws/credentials)"); edit("~/.aws/credentials") != Allow {
		t.Error("a secret that may be read and written cannot be edited")
	}
}

func TestCeilings(t *testing.T) {
	r := scratch(t)
	r.Added = []string{filepath.Dir(r.Project) + "/added"}
	under := func(c Ceiling) Gate { return Gate{Roots: r, ApproveAll: true, Ceiling: c} }

	expect(t, under(Ceiling{Plan: true}), Allow, "write .crucible/plan.md", "read a", "fetch https://a.test")
	expect(t, under(Ceiling{Plan: true}), Deny, "write .crucible/x.md", "write src/.crucible/plan.md", "spawn", "mcp s:t")
	expect(t, under(Ceiling{Plan: true, ReadOnly: true}), Deny, "write .crucible/plan.md")
	for _, link := range []string{".crucible -> src", ".crucible/plan.md -> ../a.go", ".crucible/plan.md -> ../../user/.bashrc"} {
		expect(t, Gate{Roots: scratch(t, link), Ceiling: Ceiling{Plan: true}}, Deny, "write .crucible/plan.md")
	}

	inspect := under(Ceiling{Inspect: true})
	expect(t, inspect, Allow, "read .", "read link-to-env")
	expect(t, inspect, Deny, "read ..", "read src/out/a", "read /etc/hosts", "read ../added/a", "spawn", "free")
	if inspect.Decide(Request{Kind: Spawn, ReadOnly: true}).Decision != Allow || !inspect.Hides("/etc/hosts") {
		t.Error("inspection must allow sub-agents that read, and hide what is outside")
	}

	workspace := under(Ceiling{Sandbox: "workspace", TempDir: "/scratch"})
	expect(t, workspace, Allow, "write a", "write ../added/a", "write /scratch/a", "read /etc/hosts", "bash echo > /a")
	expect(t, workspace, Deny, "write src/out/a", "write /scratch2/a")
	readOnly := under(Ceiling{Sandbox: "read-only", TempDir: "/scratch"})
	expect(t, readOnly, Allow, "write /scratch/a")
	expect(t, readOnly, Deny, "write a", "write ../added/a")

	for want, c := range map[string]Ceiling{
		"read write bash fetch mcp mcp-ro spawn free await_task": {},
		"read write fetch mcp-ro free await_task":                {Plan: true},
		"read free":  {ReadOnly: true},
		"read spawn": {Inspect: true},
		"read write bash mcp mcp-ro free await_task": {NoSpawn: true, Offline: true},
		"bash": {Tools: []string{"bash", "read"}, Without: []string{"read"}},
		"":     {Tools: []string{}},
	} {
		tools := strings.Fields("read write bash fetch mcp mcp-ro spawn free await_task")
		offered := slices.DeleteFunc(tools, func(tool string) bool {
			kind, readOnly := strings.CutSuffix(strings.Replace(tool, "await_task", "free", 1), "-ro")
			return !under(c).Offers(tool, Kind(kind), readOnly)
		})
		if got := strings.Join(offered, " "); got != want {
			t.Errorf("%+v offers %q, want %q", c, got, want)
		}
	}
}

func TestHostsAndServers(t *testing.T) {
	g := Gate{Roots: scratch(t), Allow: rules(t, "fetch(Example.test)", "fetch([::1]:80)", "fetch(a.test:443)", "mcp(s:*)", "mcp(r:resources)")}
	expect(t, g, Allow, "fetch https://example.test:443/", "fetch http://example.test./", "fetch example.test/a", "fetch http://[0::1]/",
		"fetch https://a.test", "mcp s:any", "mcp r:resources")
	expect(t, g, Ask, "fetch http://example.test:443", "fetch http://a.test", "fetch https://b.test/example.test", "fetch http://%zz",
		"fetch https://b.test#@example.test", "mcp s2:any", "mcp r:tool")
	g = Gate{Roots: g.Roots, ApproveAll: true, Deny: rules(t, "fetch(example.test)")}
	expect(t, g, Deny, "fetch HTTP://u:p@EXAMPLE.test.:080/x", "fetch https://example.test:/")
	expect(t, g, Ask, "fetch https://ｅxample.test/", "fetch https://example。test/", "fetch https://%EF%BD%85xample.test/")
	expect(t, g, Allow, "fetch https://b.test/é")
	expect(t, Gate{Roots: g.Roots, ApproveAll: true}, Allow, "fetch https://bücher.test/")
}
