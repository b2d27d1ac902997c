// Package store keeps what crucible saves: the configuration, a project's settings and the trust
// in them, sessions with their audit trail, snapshots and checkpoints, recaps and caches.
//
// Folders in the home are private to the user. A file is either replaced atomically or only ever
// appended to, so a kill at any moment leaves it readable. docs/sessions.md describes each one.
package store

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"crucible/perm"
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
	base := regexp.MustCompile(`[^\w-]`).ReplaceAllString(filepath.Base(root), "-")
	return Project{Root: root, dir: h.Path(filepath.Join("projects", base[:min(len(base), 40)]+"-"+digest([]byte(root))[:16]))}
}

func (p Project) path(name ...string) string { return Home(p.dir).Path(filepath.Join(name...)) }

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// A Cache is a file of the home with one JSON value for each URL. It is safe to delete, and a
// damaged one is started afresh.
type Cache struct{ path string }

// PriceCache holds the prices of each endpoint.
func (h Home) PriceCache() Cache { return Cache{h.Path("precos.json")} }

// UpdateCache holds the last answer of the update check.
func (h Home) UpdateCache() Cache { return Cache{h.Path("atualizacao.json")} }

// Size returns the size of the file in bytes.
func (c Cache) Size() int64 {
	if info, err := os.Stat(c.path); err == nil {
		return info.Size()
	}
	return 0
}

// Load returns the value for url, or nil.
func (c Cache) Load(url string) []byte {
	var entries map[string]json.RawMessage
	data, _ := readOptional(c.path)
	json.Unmarshal(data, &entries)
	return entries[url]
}

// Save sets the value for url, and keeps the others.
func (c Cache) Save(url string, value []byte) error {
	if c.Size() > maxFile {
		os.Remove(c.path)
	}
	return update(c.path, 0o600, func(old []byte) ([]byte, error) {
		var entries map[string]json.RawMessage
		if json.Unmarshal(old, &entries); entries == nil {
			entries = map[string]json.RawMessage{}
		}
		entries[url] = value
		return json.Marshal(entries)
	})
}

const (
	maxSavedPrompt = 64 << 10
	maxHistory     = 512 << 10
)

// PromptHistory returns the lines typed in the REPL, oldest first.
func (h Home) PromptHistory() (prompts []string) {
	data, _ := readOptional(h.Path("history"))
	for line := range bytes.Lines(data) {
		var prompt string
		if json.Unmarshal(line, &prompt) == nil {
			prompts = append(prompts, prompt)
		}
	}
	return prompts
}

// Remember adds a line to the history, unless it is a huge paste. A full history drops its older half.
func (h Home) Remember(prompt string) error {
	if len(prompt) > maxSavedPrompt {
		return nil
	}
	return update(h.Path("history"), 0o600, func(old []byte) ([]byte, error) {
		if len(old) <= maxHistory { // an append spares the wait for the disk
			path, err := perm.Roots{}.Resolve(h.Path("history"))
			return nil, cmp.Or(err, appendTo(path, marshal(prompt), 0o600))
		}
		_, newer, _ := bytes.Cut(old[len(old)/2:], []byte("\n"))
		return append(newer, marshal(prompt)...), nil
	})
}

// recentHours is the span that RecentTokens covers.
const recentHours = 5

// AddTokens notes tokens used at a moment. There is a file for each hour, so that processes only
// ever append, and old hours go by deletion.
func (h Home) AddTokens(now time.Time, tokens int) error {
	path := h.tokenFile(now.Unix() / 3600)
	if isMissing(path) {
		entries, _ := os.ReadDir(h.Path("tokens"))
		for _, entry := range entries {
			if hour, err := strconv.ParseInt(entry.Name(), 10, 64); err == nil && hour < now.Unix()/3600-recentHours {
				os.Remove(h.tokenFile(hour))
			}
		}
	}
	return appendTo(path, fmt.Appendf(nil, "%d %d\n", now.Unix(), tokens), 0o600)
}

// RecentTokens sums what all sessions used in the last five hours.
func (h Home) RecentTokens(now time.Time) (total int) {
	since := now.Add(-recentHours * time.Hour).Unix()
	for hour := since / 3600; hour <= now.Unix()/3600; hour++ {
		data, _ := readOptional(h.tokenFile(hour))
		for line := range strings.Lines(string(data)) {
			moment, count, _ := strings.Cut(strings.TrimSpace(line), " ")
			at, _ := strconv.ParseInt(moment, 10, 64)
			if tokens, _ := strconv.Atoi(count); at >= since {
				total += tokens
			}
		}
	}
	return total
}

func (h Home) tokenFile(hour int64) string { return h.Path("tokens/" + strconv.FormatInt(hour, 10)) }
