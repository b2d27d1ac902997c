// Package store keeps what crucible saves: the configuration, a project's settings and the trust
// in them, sessions with their audit trail and snapshots, recaps and caches.
//
// Folders in the home are private to the user. A file is either replaced atomically or only ever
// appended to, so a kill at any moment leaves it readable. docs/formats.md describes each one.
package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// A Home is the folder of the user's configuration and sessions. It is empty if there is none.
type Home string

var errNoHome = errors.New("there is no home folder, as neither CRUCIBLE_HOME nor HOME is set")

// FindHome reads the home from the environment. The folder need not exist.
func FindHome() Home {
	for _, place := range []struct{ variable, below string }{
		{"CRUCIBLE_HOME", ""}, {"XDG_CONFIG_HOME", "crucible"}, {"HOME", ".config/crucible"},
	} {
		if base := os.Getenv(place.variable); base != "" {
			dir, _ := filepath.Abs(filepath.Join(base, place.below))
			return Home(dir)
		}
	}
	return ""
}

// Path returns the path of a file in the home, or "" without a home.
func (h Home) Path(name string) string {
	if h == "" {
		return ""
	}
	return filepath.Join(string(h), name)
}

// A Project is the part of the home that belongs to one project folder.
type Project struct {
	Root string // the project folder, links resolved
	dir  string // empty without a home
}

// Project names the folder by a hash of the whole path, so that no two projects share one.
func (h Home) Project(root string) Project {
	base := strings.Map(func(r rune) rune {
		if isNameRune(r) {
			return r
		}
		return '-'
	}, filepath.Base(root))
	return Project{Root: root, dir: h.Path(filepath.Join("projects", base[:min(len(base), 40)]+"-"+digest([]byte(root))[:16]))}
}

func (p Project) path(name ...string) string {
	return Home(p.dir).Path(filepath.Join(name...))
}

func isNameRune(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' || r == '_'
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
