package store

import (
	"encoding/json"
	"os"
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
