package perm

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// places are the paths that the gate guards without being told to, with their links resolved:
// people keep ~/.config, or a single file in it, in a folder of dotfiles elsewhere.
type places struct {
	home, userHome string
	config         string
	secrets        []string // files, and folders with all that they hold
	keyPrefixes    []string // how the paths of SSH keys start
}

func (r Roots) places() *places {
	if r.located != nil {
		return r.located
	}
	locate := func(dir, name string) string {
		if dir == "" {
			return ""
		}
		path := filepath.Join(dir, name)
		if resolved, err := follow(path); err == nil {
			return resolved
		}
		return path
	}
	p := &places{
		home:     locate(r.Home, ""),
		userHome: locate(r.UserHome, ""),
		config:   locate(r.Home, "config.json"),
		secrets:  []string{locate(r.Home, "projects"), locate("/etc", "shadow"), locate("/etc", "shadow-")},
	}
	if r.UserHome == "" {
		return p
	}
	for _, name := range []string{".aws/credentials", ".gnupg", ".netrc", ".git-credentials"} {
		p.secrets = append(p.secrets, locate(r.UserHome, name))
	}
	ssh := locate(r.UserHome, ".ssh")
	p.keyPrefixes = []string{ssh + "/id_", filepath.Join(r.UserHome, ".ssh/id_")}
	entries, _ := os.ReadDir(ssh) // without the folder there is no key to find
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "id_") {
			p.secrets = append(p.secrets, locate(ssh, entry.Name()))
		}
	}
	return p
}

// secret reports whether path is one of the well-known secrets.
func (p *places) secret(path string) bool {
	return strings.HasPrefix(path, "/proc/") && filepath.Base(path) == "environ" ||
		slices.ContainsFunc(p.secrets, func(secret string) bool { return withinFold(secret, path) }) ||
		slices.ContainsFunc(p.keyPrefixes, func(prefix string) bool { return hasPrefixFold(path, prefix) })
}

// private reports whether path is never read without a question.
func (p *places) private(path string) bool {
	return withinFold(p.config, path) || p.secret(path)
}

// withinFold is Within ignoring case, for refusals: they must hold on disks that ignore it.
func withinFold(dir, path string) bool {
	return hasPrefixFold(path, dir) && Within(path[:len(dir)], path)
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}
