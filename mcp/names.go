package mcp

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

const maxName = 64

// A naming ties the name that the model or the user sees to a server's own.
type naming struct {
	name           *string
	server, remote string
}

// assignNames gives each the name mcp__server__remote, in the letters and the length that model
// APIs allow. A name that is too long or would clash ends in a hash of the real one, so it is the
// same in every run; in a clash, a name that needed no change stays.
func assignNames(all []naming) {
	uses, exactUses := map[string]int{}, map[string]int{}
	for _, n := range all {
		uses[safeName(n.exact())]++
		exactUses[n.exact()]++
	}
	for _, n := range all {
		name := safeName(n.exact())
		unique := uses[name] == 1 || name == n.exact() && exactUses[name] == 1
		if !unique || len(name) > maxName {
			sum := sha256.Sum256([]byte(n.server + "\x00" + n.remote))
			suffix := fmt.Sprintf("_%x", sum[:4])
			name = name[:min(len(name), maxName-len(suffix))] + suffix
		}
		*n.name = name
	}
}

func (n naming) exact() string { return "mcp__" + n.server + "__" + n.remote }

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
