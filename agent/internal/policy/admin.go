package policy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"crucible/perm"
	"crucible/store"
	"crucible/store/jsonc"
)

const (
	systemPolicy  = "/etc/crucible/policy.json"
	maxPolicySize = 4 << 20
)

// modes are all the permission modes, and sandboxes go from the loosest to the strictest.
var modes, sandboxes = []string{"settings", "look", "work", "allow-all", "plan"}, []string{"off", "workspace", "read-only"}

// Limits are what one policy file takes away. A list that is nil limits nothing.
type limits struct {
	Deny           []string `json:"deny"`
	Modes          []string `json:"modes"`
	Sandbox        string   `json:"sandbox"`
	Endpoints      []string `json:"endpoints"`
	MCPServers     bool     `json:"mcpServers"`
	Hooks          bool     `json:"hooks"`
	RequireSession bool     `json:"requireSession"`
	Syslog         bool     `json:"syslog"`

	file string
}

// loadLimits imposes the system's policy and those of --policy, before every other source, and starts in a mode that they allow.
func (p *Policy) loadLimits() error {
	files := p.config.Options.Policies
	if _, err := os.Lstat(systemPolicy); !errors.Is(err, fs.ErrNotExist) {
		files = append([]string{systemPolicy}, files...)
	}
	p.gate.Ceiling.Policies, p.gate.Ceiling.Barred = files, map[string]string{}
	for _, file := range files {
		l, err := readLimits(file)
		if err == nil && file == systemPolicy {
			err = checkOwner(file)
		}
		if err = cmp.Or(err, p.impose(l)); err != nil {
			return fmt.Errorf("cannot use the policy %s: %w", file, err)
		}
	}
	return p.chooseMode()
}

// checkOwner fails if someone other than root can change the file, or put another in its place.
func checkOwner(file string) error {
	resolved, _ := filepath.EvalSymlinks(file) // the file has just been read
	for _, path := range []string{file, resolved} {
		for ; path != "/"; path = filepath.Dir(path) {
			info, err := os.Stat(path)
			if err != nil {
				return err
			}
			if info.Sys().(*syscall.Stat_t).Uid != 0 || info.Mode()&0o022 != 0 {
				return fmt.Errorf("someone other than root can write %s; use chown root and chmod go-w on it", path)
			}
		}
	}
	return nil
}

func readLimits(file string) (limits, error) {
	l := limits{Sandbox: "off", MCPServers: true, Hooks: true, file: file}
	data, cut, err := store.ReadHead(file, maxPolicySize)
	if err != nil {
		return l, err
	}
	unknown, err := jsonc.Decode(filepath.Base(file), data, &l)
	switch {
	case cut:
		return l, errors.New("it is larger than 4 MB")
	case strings.TrimSpace(jsonc.Text(data)) == "": // as a failed copy leaves it
		return l, errors.New("it is empty; a policy without limits is written {}")
	case len(unknown) > 0:
		return l, errors.New(strings.Replace(unknown[0], `" is ignored`, `"`, 1))
	case slices.ContainsFunc(l.Modes, func(mode string) bool { return !slices.Contains(modes, mode) }):
		return l, fmt.Errorf(`"modes" takes only %s`, strings.Join(modes, ", "))
	case !slices.Contains(sandboxes, l.Sandbox):
		return l, errors.New(`"sandbox" must be "workspace", "read-only" or "off"`)
	case slices.ContainsFunc(l.Endpoints, func(url string) bool { return endpoint(url) == "" }):
		return l, errors.New(`"endpoints" takes only http:// and https:// URLs`)
	}
	return l, err
}

// impose takes away what one policy takes. Nothing here can give back what an earlier one took.
func (p *Policy) impose(l limits) error {
	bar := func(what string, barred bool) {
		if barred {
			p.gate.Ceiling.Barred[what] = l.file
		}
	}
	for _, mode := range modes {
		bar(mode, l.Modes != nil && !slices.Contains(l.Modes, mode))
	}
	for i, level := range sandboxes {
		bar("--sandbox "+level, i < slices.Index(sandboxes, l.Sandbox))
	}
	bar("--sandbox-net", l.Sandbox != "off")
	bar("--no-session", l.RequireSession)
	bar("mcpServers", !l.MCPServers)
	bar("hooks", !l.Hooks)
	for _, text := range l.Deny {
		rule, err := perm.ParseRule(text)
		if err != nil {
			return err
		}
		rule.Policy = l.file
		p.rules = append(p.rules, Rule{rule, true, FromPolicy})
	}
	p.limits = append(p.limits, l)
	return nil
}
