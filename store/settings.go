package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"crucible/perm"
	"crucible/store/jsonc"
)

// Settings are a project's own. They can never name the endpoint or the key.
type Settings struct {
	Allow                 []string          `json:"allow,omitempty" want:"a list of rules, such as [\"bash(npm test:*)\"]"`
	Deny                  []string          `json:"deny,omitempty" want:"a list of rules, such as [\"bash(rm:*)\"]"`
	AdditionalDirectories []string          `json:"additionalDirectories,omitempty" want:"a list of folders"`
	MCPServers            map[string]Server `json:"mcpServers,omitempty"`
	Hooks                 map[string][]Hook `json:"hooks,omitempty" want:"events and their hooks, such as {\"pre-bash\": [{\"command\": \"./check\"}]}"`
}

// Grants returns all that needs trust, as JSON in one fixed layout, or "" if nothing does.
// Trust is a hash of this text, so the layout can never change.
func (s Settings) Grants() string {
	s.Deny = nil
	if grants := string(marshal(s)); grants != "{}\n" {
		return grants
	}
	return ""
}

// LoadSettings reads the project's settings, trusted or not.
func (p Project) LoadSettings() (Settings, []string, error) {
	file := SettingsFile{Name: perm.SettingsFile, Folder: p}
	warnings, err := file.load(perm.SettingsFile)
	return file.Settings, warnings, err
}

// ChangeSettings lets change edit the lists of the settings file as it is on disk now. Trust moves
// on to the new grants only if the old ones had it, which trusted reports.
func (p Project) ChangeSettings(change func(*Settings)) (trusted bool, err error) {
	path, err := perm.Roots{Project: p.Root}.Own(perm.SettingsFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	defer lockFolder(p.Root)() // the settings and the trust in them change together
	var old, changed Settings
	err = update(path, mode, func(data []byte) (_ []byte, err error) {
		if _, err := jsonc.Decode(perm.SettingsFile, data, &old); err != nil {
			return nil, err
		}
		jsonc.Decode(perm.SettingsFile, data, &changed)
		change(&changed)
		set := func(key string, old, changed []string) {
			if err == nil && !slices.Equal(old, changed) {
				data, err = jsonc.Set(data, changed, key)
			}
		}
		set("allow", old.Allow, changed.Allow)
		set("deny", old.Deny, changed.Deny)
		set("additionalDirectories", old.AdditionalDirectories, changed.AdditionalDirectories)
		return data, err
	})
	if err != nil || !p.Trusts(old) {
		return false, err
	}
	return true, p.Trust(changed)
}

type trustFile struct {
	Version int    `json:"version"`
	Project string `json:"project"`
	Hash    string `json:"hash"`
}

// Trusts reports whether the user has agreed to exactly these grants, or there are none.
func (p Project) Trusts(settings Settings) bool {
	grants := settings.Grants()
	if grants == "" {
		return true
	}
	var saved trustFile
	data, _ := readOptional(p.path("trust.json"))
	return json.Unmarshal(data, &saved) == nil && saved.Hash == digest([]byte(grants))
}

// Trust records that the user agrees to these grants, and to no earlier ones.
func (p Project) Trust(settings Settings) error {
	err := update(p.path("trust.json"), 0o600, func([]byte) ([]byte, error) {
		return marshal(trustFile{Version: 1, Project: p.Root, Hash: digest([]byte(settings.Grants()))}), nil
	})
	if err != nil {
		return fmt.Errorf("cannot save the trust: %w", err)
	}
	return nil
}
