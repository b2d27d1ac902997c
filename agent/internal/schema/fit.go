package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const maxFaults, maxDepth = 10, 200

// Fit returns the JSON value that an answer is, or has in a code block, on one line. The error says what is wrong with it.
func (s *Schema) Fit(answer string) (string, error) {
	if block := regexp.MustCompile("(?s)```(?i:json)?(.*)```").FindStringSubmatch(answer); block != nil && !json.Valid([]byte(answer)) {
		answer = block[1]
	}
	var value any
	var line bytes.Buffer
	if err := json.Unmarshal([]byte(answer), &value); err != nil {
		return "", fmt.Errorf("it is not one JSON value: %w", err)
	}
	if faults := (checker{s, map[visit][]string{}}).faults(s.parts["#"], value, "$", 0); faults != nil {
		return "", errors.New(strings.Join(faults, "; "))
	}
	err := json.Compact(&line, []byte(answer))
	return line.String(), err
}

// A checker remembers each visit, or else anyOf in a recursive schema would take exponential time.
type checker struct {
	*Schema
	seen map[visit][]string
}

type visit struct {
	part *part
	path string
}

// faults says how the value at path departs from p. A nil p allows anything.
func (c checker) faults(p *part, value any, path string, depth int) (faults []string) {
	here := visit{p, path}
	if known, again := c.seen[here]; again || p == nil {
		return known
	}
	// This also stands for a schema that comes back to itself, and gets no further in the value.
	if c.seen[here] = []string{path + " is nested too deeply"}; depth > maxDepth {
		return c.seen[here]
	}
	for _, want := range p.unmet(value) {
		faults = append(faults, path+" must "+want)
	}
	faults = append(faults, c.faults(c.target(p), value, path, depth)...)
	var failed []string
	for _, one := range p.AnyOf {
		if own := c.faults(one, value, path, depth); own != nil {
			failed = append(failed, own[0])
		}
	}
	if p.AnyOf != nil && len(failed) == len(p.AnyOf) {
		faults = append(faults, fmt.Sprintf("%.1000s", strings.Join(failed, ", or ")))
	}
	list, _ := value.([]any)
	for i, item := range list {
		faults = append(faults, c.faults(p.Items, item, fmt.Sprintf("%s[%d]", path, i), depth+1)...)
	}
	object, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		faults = append(faults, c.faults(cmp.Or(p.Properties[name], p.Additional), object[name], fmt.Sprintf("%s[%q]", path, name), depth+1)...)
	}
	c.seen[here] = faults[:min(len(faults), maxFaults)]
	return c.seen[here]
}

// unmet lists what p wants of the value itself, and does not get.
func (p *part) unmet(value any) (wants []string) {
	want := func(met bool, format string, args ...any) {
		if !met {
			wants = append(wants, fmt.Sprintf(format, args...))
		}
	}
	within := func(n float64, least, most *float64, format string) {
		want(least == nil || n >= *least, format, "at least", *cmp.Or(least, &n))
		want(most == nil || n <= *most, format, "at most", *cmp.Or(most, &n))
	}
	kind, whole := "null", false
	switch v := value.(type) {
	case bool:
		kind = "boolean"
	case float64:
		kind, whole = "number", v == math.Trunc(v)
		within(v, p.Minimum, p.Maximum, "be %s %v")
		want(p.ExclusiveMinimum == nil || v > *p.ExclusiveMinimum, "be above %v", *cmp.Or(p.ExclusiveMinimum, &v))
		want(p.ExclusiveMaximum == nil || v < *p.ExclusiveMaximum, "be below %v", *cmp.Or(p.ExclusiveMaximum, &v))
	case string:
		kind = "string"
		within(float64(utf8.RuneCountInString(v)), p.MinLength, p.MaxLength, "have %s %v characters")
		want(p.Pattern == nil || p.Pattern.MatchString(v), "match the pattern %v", p.Pattern)
	case []any:
		kind = "array"
		within(float64(len(v)), p.MinItems, p.MaxItems, "have %s %v items")
	case map[string]any:
		kind = "object"
		within(float64(len(v)), p.MinProperties, p.MaxProperties, "have %s %v properties")
		for _, name := range p.Required {
			_, present := v[name]
			want(present, "have the property %q", name)
		}
	}
	equals := func(written json.RawMessage) bool {
		var other any
		return json.Unmarshal(written, &other) == nil && reflect.DeepEqual(value, other)
	}
	want(!p.never, "not be there")
	want(p.Type == nil || slices.Contains(p.Type, kind) || whole && slices.Contains(p.Type, "integer"), "be of type %s", strings.Join(p.Type, " or "))
	want(p.Enum == nil || slices.ContainsFunc(p.Enum, equals), "be one of %s", p.Enum)
	want(p.Const == nil || equals(p.Const), "be %s", p.Const)
	return wants
}
