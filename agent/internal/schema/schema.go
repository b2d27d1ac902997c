// Package schema checks a model's answer against a JSON Schema.
//
// It knows the keywords that are the fields of part. Parse refuses any other, so that an answer
// never passes because a constraint was ignored.
package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A Schema is never changed after Parse.
type Schema struct {
	Text  string
	parts map[string]*part // by JSON pointer, as in "#/$defs/name"
}

// A part is the whole schema, or one inside it.
type part struct {
	never bool // the schema is false

	Type       typeList
	Enum       []json.RawMessage
	Const      json.RawMessage
	AnyOf      []*part
	Ref        string `json:"$ref"`
	Pattern    *regexp.Regexp
	Required   []string
	Properties map[string]*part
	Additional *part `json:"additionalProperties"`
	Items      *part

	Minimum, Maximum, ExclusiveMinimum, ExclusiveMaximum                   *float64
	MinLength, MaxLength, MinItems, MaxItems, MinProperties, MaxProperties *float64

	Defs        map[string]*part `json:"$defs"`
	Definitions map[string]*part

	// These constrain nothing.
	Dialect                                                                string `json:"$schema"`
	ID                                                                     string `json:"$id"`
	Comment                                                                string `json:"$comment"`
	Title, Description, Default, Examples, Deprecated, ReadOnly, WriteOnly any
}

func (p *part) UnmarshalJSON(data []byte) error {
	if p.never = string(data) == "false"; p.never || string(data) == "true" {
		return nil
	}
	type schema part // without this method
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode((*schema)(p))
}

// A typeList is written as one name, or as a list.
type typeList []string

func (l *typeList) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = fmt.Appendf(nil, "[%s]", data)
	}
	return json.Unmarshal(data, (*[]string)(l))
}

// Parse reads a schema in standard JSON.
func Parse(data []byte) (*Schema, error) {
	var root *part
	err := json.Unmarshal(data, &root)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s cannot be of type %s", cmp.Or(wrong.Field, "a schema"), wrong.Value)
	} else if err != nil {
		return nil, errors.New(strings.Replace(err.Error(), "json: unknown field", "take out the unsupported keyword", 1))
	}
	s := &Schema{Text: string(data), parts: map[string]*part{}}
	s.index(root, "#")
	for _, pointer := range slices.Sorted(maps.Keys(s.parts)) {
		if err := s.validate(s.parts[pointer]); err != nil {
			return nil, fmt.Errorf("%s: %w", pointer, err)
		}
	}
	return s, nil
}

// index adds p and all that is inside it to s.parts.
func (s *Schema) index(p *part, pointer string) {
	if s.parts[pointer] = p; p == nil {
		return
	}
	for keyword, named := range map[string]map[string]*part{"properties": p.Properties, "$defs": p.Defs, "definitions": p.Definitions} {
		for name, inner := range named {
			s.index(inner, pointer+"/"+keyword+"/"+strings.NewReplacer("~", "~0", "/", "~1").Replace(name))
		}
	}
	for i, inner := range p.AnyOf {
		s.index(inner, fmt.Sprint(pointer, "/anyOf/", i))
	}
	for keyword, inner := range map[string]*part{"items": p.Items, "additionalProperties": p.Additional} {
		if inner != nil {
			s.index(inner, pointer+"/"+keyword)
		}
	}
}

func (s *Schema) validate(p *part) error {
	if p == nil {
		return errors.New("a schema must be an object, true or false")
	}
	for _, name := range p.Type {
		if types := "object array string number integer boolean null"; !slices.Contains(strings.Fields(types), name) {
			return fmt.Errorf("%q is no type; the types are: %s", name, types)
		}
	}
	for next, hops := p, 0; next.Ref != ""; hops++ {
		if next = s.target(next); next == nil || hops > len(s.parts) {
			return fmt.Errorf(`"$ref" %q leads to no schema in this file`, p.Ref)
		}
	}
	return nil
}

func (s *Schema) target(p *part) *part {
	pointer, _ := url.PathUnescape(p.Ref)
	return s.parts[pointer]
}
