package text

import (
	"fmt"
	"regexp"
	"strings"
)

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

func verbPattern() *regexp.Regexp { return regexp.MustCompile(`%[-+#.0-9]*[a-zA-Z]`) }

func (l Language) refill(message string, verb *regexp.Regexp) string {
	var best string
	var values []string
	for format := range l.Messages {
		if start, _, _ := strings.Cut(format, "%"); !strings.HasPrefix(message, start) || closeness(format) <= closeness(best) {
			continue
		}
		if found, fits := valuesOf(message, verb.Split(format, -1)); fits {
			best, values = format, found
		}
	}
	if best == "" {
		return l.refillParts(message, verb)
	}
	var filled []any
	for _, value := range values {
		filled = append(filled, l.refill(value, verb))
	}
	return fmt.Sprintf(verb.ReplaceAllString(l.Messages[best], "%s"), filled...)
}

// closeness ranks the formats that fit one message. One that starts with words comes before one
// that starts with a value, which could swallow another message. Then the longer one comes first.
func closeness(format string) int {
	if format != "" && format[0] != '%' {
		return longestMessage + len(format)
	}
	return len(format)
}

// refillParts translates a message that was joined from several.
func (l Language) refillParts(message string, verb *regexp.Regexp) string {
	for _, joint := range []string{"\n", "; ", ". ", ": ", ", "} {
		if first, rest, found := strings.Cut(message, joint); found {
			return l.refill(first, verb) + joint + l.refill(rest, verb)
		}
	}
	return message
}

// valuesOf returns what stands between the fixed parts of a format, if message has them all.
func valuesOf(message string, fixed []string) (values []string, fits bool) {
	rest, fits := strings.CutPrefix(message, fixed[0])
	if !fits || len(fixed) == 1 {
		return nil, fits && rest == ""
	}
	rest, fits = strings.CutSuffix(rest, fixed[len(fixed)-1])
	for _, part := range fixed[1 : len(fixed)-1] {
		value, after, found := strings.Cut(rest, part)
		values, rest, fits = append(values, value), after, fits && found
	}
	return append(values, rest), fits
}
