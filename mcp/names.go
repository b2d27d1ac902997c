package mcp

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
)

const maxName = 64

// An Item is a server's tool, or its template for a prompt, which the user runs as a command.
type Item struct {
	Name        string // mcp__server__remote, in a form that model APIs accept
	Server      string
	Remote      string // the server's own name for it
	Description string

	Schema   json.RawMessage // a tool's, mended for the model
	ReadOnly bool            // the server's own claim about a tool

	marks     marks      // a tool's
	arguments []argument // a prompt's
}

// Tools returns the tools that are known now, in a fixed order.
func (h *Hub) Tools() []Item { return h.gather(func(o offer) []Item { return o.tools }) }

// Prompts returns the prompts that are known now, in a fixed order.
func (h *Hub) Prompts() []Item { return h.gather(func(o offer) []Item { return o.prompts }) }

func (h *Hub) gather(list func(offer) []Item) (items []Item) {
	for _, s := range h.servers {
		items = append(items, list(s.offered())...)
	}
	assignNames(items)
	return items
}

func (s *server) namesIn(items []Item) (names []string) {
	for _, item := range items {
		if item.Server == s.name {
			names = append(names, item.Name)
		}
	}
	return names
}

// assignNames keeps to the letters and the length that model APIs allow. A name that is too long or
// would clash ends in a hash of the real one, so it is the same in every run; in a clash, a name
// that needed no change stays.
func assignNames(items []Item) {
	uses, exactUses := map[string]int{}, map[string]int{}
	for _, item := range items {
		uses[safeName(item.exactName())]++
		exactUses[item.exactName()]++
	}
	for i, item := range items {
		name := safeName(item.exactName())
		unique := uses[name] == 1 || name == item.exactName() && exactUses[name] == 1
		if !unique || len(name) > maxName {
			sum := sha256.Sum256([]byte(item.Server + "\x00" + item.Remote))
			suffix := fmt.Sprintf("_%x", sum[:4])
			name = name[:min(len(name), maxName-len(suffix))] + suffix
		}
		items[i].Name = name
	}
}

func (item Item) exactName() string { return "mcp__" + item.Server + "__" + item.Remote }

func safeName(name string) string {
	return strings.Map(func(r rune) rune {
		if isNameRune(r) {
			return r
		}
		return '_'
	}, name)
}

func isNameRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-'
}
