// Package text holds what crucible says to a person, in English and in Brazilian Portuguese.
// Only front ends import it: text for the model and for scripts is always English.
//
// The English stands where it is used, and is the key into the one catalogue, pt.json.
package text

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
)

//go:embed pt.json
var portuguese string

// A Phrase is an English format that the catalogue translates. A test finds every constant of this type.
type Phrase string

// A Language translates. The zero value is English.
type Language struct {
	Phrases  map[Phrase]string // what the front ends say
	Messages map[string]string // the formats of the notices, verdicts and errors of other packages
}

// Choose returns the language that the setting names, or else that of the locale.
func Choose(setting string, getenv func(string) string) (language Language) {
	name := cmp.Or(setting, getenv("LC_ALL"), getenv("LC_MESSAGES"), getenv("LANG"))
	if strings.HasPrefix(strings.ToLower(name), "pt") {
		json.Unmarshal([]byte(portuguese), &language) // a test has read the catalogue
	}
	return language
}

// Sprintf fills in the translation of format.
func (l Language) Sprintf(format Phrase, args ...any) string {
	return fmt.Sprintf(cmp.Or(l.Phrases[format], string(format)), args...)
}

// Count fills in the singular or the plural of a phrase such as "%d line|%d lines".
func (l Language) Count(n int, forms Phrase) string {
	form, plural, _ := strings.Cut(cmp.Or(l.Phrases[forms], string(forms)), "|")
	if n != 1 {
		form = plural
	}
	return fmt.Sprintf(form, n)
}
