package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// A Cache is a file of the home with one JSON value for each URL. It is safe to delete, and a
// damaged one is started afresh.
type Cache struct{ path string }

// PriceCache holds the prices of each endpoint.
func (h Home) PriceCache() Cache { return Cache{h.Path("precos.json")} }

// UpdateCache holds the last answer of the update check.
func (h Home) UpdateCache() Cache { return Cache{h.Path("atualizacao.json")} }

// Size returns the size of the file in bytes.
func (c Cache) Size() int64 {
	info, err := os.Stat(c.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// Load returns the value for url, or nil.
func (c Cache) Load(url string) []byte {
	data, _ := readOptional(c.path)
	return entriesOf(data)[url]
}

// Save sets the value for url, and keeps the others.
func (c Cache) Save(url string, value []byte) error {
	path, unlock, err := lockFolder(c.path, 0o700)
	if err != nil {
		return err
	}
	defer unlock()
	old, _ := readOptional(path)
	entries := entriesOf(old)
	entries[url] = value
	data, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	return replace(path, data, 0o600)
}

func entriesOf(data []byte) map[string]json.RawMessage {
	var entries map[string]json.RawMessage
	if json.Unmarshal(data, &entries) != nil || entries == nil {
		return map[string]json.RawMessage{}
	}
	return entries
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
	path, unlock, err := lockFolder(h.Path("history"), 0o700)
	if err != nil {
		return err
	}
	defer unlock()
	if data, _ := readOptional(path); len(data) > maxHistory {
		_, newer, _ := bytes.Cut(data[len(data)/2:], []byte("\n"))
		return replace(path, append(newer, marshal(prompt)...), 0o600)
	}
	return appendTo(path, marshal(prompt), 0o600)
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
