package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"crucible/perm"
)

func TestWhatIsHidden(t *testing.T) {
	top, _ := filepath.EvalSymlinks(t.TempDir())
	for name := range strings.FieldsSeq(`p/.env p/a/b/.env p/a/b/c p/private/a p/gen/a.key shared/env other/.env other/unnamed/.env
		user/.ssh/deploy user/.ssh/config user/vault/a.key user/vault/a.txt home/config.json`) {
		os.MkdirAll(filepath.Dir(top+"/"+name), 0o755)
		os.WriteFile(top+"/"+name, nil, 0o644)
	}
	os.Symlink("../../shared/env", top+"/p/a/.env")
	gate := perm.Gate{Roots: perm.NewRoots(top+"/p", top+"/home", top+"/user")}
	for _, text := range []string{"read(**/.env)", "read(private/)", "read(gen/*.key)", "read(~/vault/*.key)", "write(a/**)"} {
		rule, _ := perm.ParseRule(text)
		gate.Deny = append(gate.Deny, rule)
	}
	const always = "home home/config.json home/projects other/.env "
	for mode, want := range map[perm.Mode]string{
		perm.Look: always + "p/.env p/a/b/.env p/gen/a.key p/private shared/env user/.ssh/deploy user/vault/a.key",
		perm.Work: always + "p/private user/.ssh/deploy user/vault/a.key",
	} {
		policy, complete := Space{Temp: top + "/temp", Cache: top + "/cache"}.Policy(gate, mode, "cat <'../other/.env' /proc/self/environ")
		var got []string
		for _, path := range policy.Hidden {
			if name, ok := strings.CutPrefix(path, top+"/"); ok || strings.HasPrefix(path, "/proc") {
				got = append(got, name)
			}
		}
		slices.Sort(got)
		if got := strings.Join(slices.Compact(got), " "); got != want || !complete {
			t.Errorf("%s hides\n%s, want\n%s", mode, got, want)
		}
		if lasting := slices.Contains(policy.Writable, top+"/cache"); lasting != (mode == perm.Work) || lasting != slices.Contains(policy.Writable, top+"/p") {
			t.Errorf("%s may write %q", mode, policy.Writable)
		}
	}
}

func TestSecretVariablesAreLeftOut(t *testing.T) {
	kept := strings.Fields(`PATH=/bin PWD=/a OLDPWD=/b GIT_AUTHOR_NAME=a GOPRIVATE=a KEYBOARD=us GIT_CONFIG_KEY_0=a.b NPM_TOKEN=passed
		DATABASE_URL=postgres://me@db/app LD_LIBRARY_PATH=/a
		REGISTRY=https://host:8443/@scope NODE_PATH=/a:/b/@types`)
	dropped := strings.Fields(`AWS_SECRET_ACCESS_KEY=x AWS_ACCESS_KEY_ID=x GITHUB_TOKEN=x gh_pat=x PGPASSWORD=x MYSQL_PWD=x SSHPASS=x APIKEY=x
		SSH_AUTH_SOCK=x SENTRY_DSN=x GOOGLE_APPLICATION_CREDENTIALS=x REDIS_URL=redis://:pw@cache npm_config__authToken=x API_KEY2=x DB_PASS_1=x
		DB=postgres://me:p#%x@db/app MYSQL=me:pw@tcp(db)/app JDBC=jdbc:postgresql://db/app?password=x MONGO=mongodb://me:pw@a:1,b:2/app`)
	env := Space{Temp: "/t", Cache: "/c", PassEnv: []string{"NPM_TOKEN"}}.Environ(slices.Concat(kept, dropped, []string{"GOCACHE=/mine"}), perm.Work)
	for _, entry := range slices.Concat(kept, dropped) {
		if slices.Contains(env, entry) != slices.Contains(kept, entry) {
			t.Errorf("%s: passed on = %v", entry, slices.Contains(env, entry))
		}
	}
	if slices.Index(env, "GOCACHE=/c/go-build") < slices.Index(env, "GOCACHE=/mine") {
		t.Errorf("the user's GOCACHE wins in %q", env)
	}
}
