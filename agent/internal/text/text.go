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
	"regexp"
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

// longestMessage bounds the text that is searched for a translation, in bytes.
const longestMessage = 4000

// Message translates a text that another package has already formatted in English. It finds the
// format that fits most closely and fills its translation with the same values, which may be
// messages themselves. A text that fits no format stays as it is.
func (l Language) Message(message string) string {
	if len(l.Messages) == 0 || len(message) > longestMessage {
		return message
	}
	return l.refill(message, verbPattern())
}

func verbPattern() *regexp.Regexp { return regexp.MustCompile(`%%|%[-+#.0-9]*[a-zA-Z]`) }

func (l Language) refill(message string, verb *regexp.Regexp) string {
	var best, translation string
	var values []string
	for format, translated := range l.Messages {
		if strings.ContainsAny(format[:1], ",; \n") { // this is added to the end of another message
			format, translated = "%s"+format, "%s"+translated
		}
		if start, _, _ := strings.Cut(format, "%"); !strings.HasPrefix(message, start) || closeness(format) <= closeness(best) {
			continue
		}
		if found := match(message, verb.Split(format, -1), verb.FindAllString(format, -1)); found != nil {
			best, translation, values = format, translated, found[1:]
		}
	}
	for _, joint := range []string{"\n  ", "\n", "; ", ". ", ": ", ", "} {
		if first, rest, joined := strings.Cut(message, joint); joined && best == "" { // it may be several messages
			return l.refill(first, verb) + joint + l.refill(rest, verb)
		}
	}
	if best == "" {
		return message
	}
	return verb.ReplaceAllStringFunc(translation, func(string) string {
		value := values[0]
		if values = values[1:]; strings.HasPrefix(value, `"`) {
			return value
		}
		return l.refill(value, verb)
	})
}

// closeness ranks the formats that fit one message. One that starts with words comes before one
// that starts with a value, which could swallow another message, unless it only adds a clause. Then the longer one comes first.
func closeness(format string) int {
	words := len(format) - strings.Count(format, "%")
	if format != "" && format[0] != '%' || strings.HasPrefix(format, "%s; ") {
		return longestMessage + words
	}
	return words
}

// match returns message, and then what stands for each verb between the fixed parts of a format; or nil if they do not fit.
func match(message string, fixed, verbs []string) []string {
	pattern := "(?s)^" + regexp.QuoteMeta(fixed[0])
	for i, verb := range verbs {
		if !strings.Contains(message, fixed[i+1]) {
			return nil // without the cost of compiling
		}
		pattern += cmp.Or(map[string]string{"%d": `(\d+)`}[verb], "(.*?)") + regexp.QuoteMeta(fixed[i+1])
	}
	return regexp.MustCompile(pattern + "$").FindStringSubmatch(message)
}

// longestSlip bounds the words that are compared, in bytes.
const longestSlip = 200

// Nearest returns the name that word is a slip or a start of, or "" if none is close.
func Nearest(word string, names []string) (best string) {
	word = strings.ToLower(word[:min(len(word), longestSlip)])
	least := 2 + min(1, len(word)/5)
	for _, name := range names {
		distance := editDistance([]rune(word), []rune(name))
		if len(word) > 2 && strings.HasPrefix(name, word) {
			distance = min(distance, 1)
		}
		if distance < least {
			best, least = name, distance
		}
	}
	return best
}

// editDistance counts the insertions, removals, changes and swaps of neighbours between a and b.
func editDistance(a, b []rune) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
