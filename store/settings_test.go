package store

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"crucible/perm"
)

func writeSettings(t *testing.T, p Project, text string) Settings {
	t.Helper()
	check(t, os.MkdirAll(p.Root+"/.crucible", 0o755))
	check(t, os.WriteFile(filepath.Join(p.Root, perm.SettingsFile), []byte(text), 0o644))
	settings, _, err := p.LoadSettings()
	check(t, err)
	return settings
}

func allowMake(s *Settings) { s.Allow = append(s.Allow, "bash(make)") }

func TestSavedRuleRenewsOnlyTrustThatExisted(t *testing.T) {
	for _, c := range []struct {
		text        string
		trust, want bool
	}{
		{`{"deny": ["bash(rm:*)"]}`, false, true},
		{`{"allow": ["bash(ls)"]}`, true, true},
		{`{"allow": ["bash(*)"]}`, false, false},
		{`{"hooks": {"Stop": [{"command": "x"}]}}`, false, false},
	} {
		p := newProject(t)
		if settings := writeSettings(t, p, c.text); c.trust {
			check(t, p.Trust(settings))
		}
		trusted := must(p.ChangeSettings(allowMake))
		if now, _, _ := p.LoadSettings(); trusted != c.want || p.Trusts(now) != c.want {
			t.Errorf("%s: trusted is %v", c.text, trusted)
		}
	}
}

func TestSettingsAreNotSavedThroughALinkOutOfTheProject(t *testing.T) {
	p, outside := newProject(t), t.TempDir()
	check(t, os.Symlink(outside, p.Root+"/.crucible"))
	if _, err := p.ChangeSettings(allowMake); err == nil || len(must(os.ReadDir(outside))) != 0 {
		t.Errorf("saved through the link: %v", err)
	}
}

// Each save opens and locks for itself, so goroutines contend just as processes do.
func TestTwentySavesAtOnceLoseNothing(t *testing.T) {
	p, home := newProject(t), Home(t.TempDir()+"/new")
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() {
			must(p.ChangeSettings(func(s *Settings) { s.Allow = append(s.Allow, fmt.Sprintf("bash(c%d)", i)) }))
			must(0, home.SaveConfig(Setting{fmt.Sprint("key", i), i}))
			must(0, home.PriceCache().Save(fmt.Sprint("url", i), []byte("1")))
			must(0, home.Remember(fmt.Sprint("line\n", i)))
		})
	}
	group.Wait()
	settings, _, _ := p.LoadSettings()
	_, unknownKeys, _ := home.LoadConfig()
	var prices map[string]json.RawMessage
	check(t, json.Unmarshal(must(os.ReadFile(home.PriceCache().path)), &prices))
	if len(settings.Allow) != 20 || !p.Trusts(settings) || len(unknownKeys) != 20 || len(prices) != 20 || len(home.PromptHistory()) != 20 {
		t.Errorf("rules %v, keys %v, prices %d, history %q", settings.Allow, unknownKeys, len(prices), home.PromptHistory())
	}
}

func TestSaveConfigKeepsEverythingElse(t *testing.T) {
	home, target := Home(t.TempDir()), t.TempDir()+"/dotfiles.json"
	before := "{\n  // mine\n  \"model\": \"old\",\n  \"unknown\": 1,\n  \"headers\": {\"X\": \"${TOKEN}\"},\n}\n"
	check(t, os.WriteFile(target, []byte(before), 0o644))
	check(t, os.Symlink(target, home.ConfigPath()))
	check(t, home.SaveConfig(Setting{"model", "new"}))
	if got := string(must(os.ReadFile(target))); got != strings.Replace(before, "old", "new", 1) || must(os.Readlink(home.ConfigPath())) != target {
		t.Errorf("saved as %s", got)
	}
	check(t, os.WriteFile(target, []byte("{broken"), 0o600))
	if err := home.SaveConfig(Setting{"model", "new"}); err == nil || string(must(os.ReadFile(target))) != "{broken" {
		t.Errorf("a broken file was overwritten: %v", err)
	}
}
