package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
)

const (
	maxSchema      = 128 << 10
	maxSchemaDepth = 40
)

// A schema is one level of a JSON Schema. The keywords stay raw, so those not known here survive.
type schema map[string]json.RawMessage

// decodeAs returns the zero T for a value that is absent or is not a T.
func decodeAs[T any](data json.RawMessage) T {
	var value, zero T
	if json.Unmarshal(data, &value) != nil {
		return zero
	}
	return value
}

func keyword[T any](s schema, name string) T { return decodeAs[T](s[name]) }

// rawJSON encodes strings and values that were decoded from JSON, which cannot fail.
func rawJSON(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

func (s schema) types() []string {
	if one := keyword[string](s, "type"); one != "" {
		return []string{one}
	}
	return keyword[[]string](s, "type")
}

// walk visits s and every schema inside it, and keeps the changes that visit makes. The path names
// the argument that a schema describes; it is nil below any keyword but "properties".
func (s schema) walk(path []string, depth int, visit func(schema, []string) error) error {
	if depth > maxSchemaDepth {
		return errors.New("its schema is nested too deeply")
	}
	err := visit(s, path)
	descend := func(data json.RawMessage, path []string) json.RawMessage {
		inner := decodeAs[schema](data)
		if inner == nil || err != nil {
			return data
		}
		err = inner.walk(path, depth+1, visit)
		return rawJSON(inner)
	}
	for name, value := range s {
		switch name {
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			if members := decodeAs[schema](value); members != nil {
				for member, data := range members {
					var inner []string
					if name == "properties" && path != nil {
						inner = append(slices.Clone(path), member)
					}
					members[member] = descend(data, inner)
				}
				s[name] = rawJSON(members)
			}
		case "anyOf", "oneOf", "allOf", "prefixItems", "items", "contains", "not", "if", "then", "else",
			"additionalProperties", "unevaluatedProperties", "unevaluatedItems", "propertyNames":
			s[name] = descend(value, nil)
			if list := decodeAs[[]json.RawMessage](value); list != nil {
				for i := range list {
					list[i] = descend(list[i], nil)
				}
				s[name] = rawJSON(list)
			}
		}
	}
	return err
}

// modelSchema returns a copy of a tool's schema that model APIs take. They refuse a whole request
// for one schema that they dislike. The server still checks the arguments against its own.
func modelSchema(data json.RawMessage) (json.RawMessage, error) {
	data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	root := schema{}
	switch {
	case len(data) > maxSchema:
		return nil, errors.New("its schema is larger than 128 KB")
	case len(data) == 0 || string(data) == "null":
	case json.Unmarshal(data, &root) != nil || root["type"] != nil && !slices.Contains(root.types(), "object"):
		return nil, errors.New("its schema does not describe an object")
	}
	flat := flattener{root: root, properties: schema{}, followed: map[string]bool{}}
	required := flat.gather(root, 0)
	if own := keyword[[]string](root, "required"); len(required) > len(own) {
		required = slices.Compact(slices.Sorted(slices.Values(required)))
	}
	for _, name := range []string{"anyOf", "oneOf", "allOf", "not", "enum", "const", "if", "then", "else", "$ref", "required"} {
		delete(root, name)
	}
	root["type"], root["properties"] = rawJSON("object"), rawJSON(flat.properties)
	if len(required) > 0 {
		root["required"] = rawJSON(required)
	}
	if err := root.walk(nil, 0, repair); err != nil {
		return nil, err
	}
	// Encoding sorts the properties, and a model fills them in the order in which it sees them.
	mended := rawJSON(root)
	if reflect.DeepEqual(decodeAs[any](mended), decodeAs[any](data)) {
		return rawJSON(data), nil
	}
	return mended, nil
}

// A flattener collects the properties of every alternative at the root of a schema.
type flattener struct {
	root, properties schema
	followed         map[string]bool // each reference is followed once, so that loops end
}

// gather adds the properties of s, and returns those that are required whichever alternative holds.
func (f flattener) gather(s schema, depth int) (required []string) {
	if s == nil || depth > maxSchemaDepth {
		return nil
	}
	for name, property := range keyword[schema](s, "properties") {
		f.add(name, property)
	}
	required = keyword[[]string](s, "required")
	for _, part := range append(keyword[[]schema](s, "allOf"), f.follow(keyword[string](s, "$ref"))) {
		required = append(required, f.gather(part, depth+1)...)
	}
	for _, alternative := range slices.Concat(keyword[[]schema](s, "anyOf"), keyword[[]schema](s, "oneOf")) {
		f.gather(alternative, depth+1)
	}
	return required
}

// add keeps every form of a property on which the alternatives differ, such as their tag.
func (f flattener) add(name string, property json.RawMessage) {
	known := f.properties[name]
	if known == nil {
		f.properties[name] = property
		return
	}
	forms := []json.RawMessage{known}
	if merged := decodeAs[schema](known); len(merged) == 1 && merged["anyOf"] != nil {
		forms = keyword[[]json.RawMessage](merged, "anyOf")
	}
	if !slices.ContainsFunc(forms, func(form json.RawMessage) bool { return slices.Equal(rawJSON(form), rawJSON(property)) }) {
		f.properties[name] = rawJSON(schema{"anyOf": rawJSON(append(forms, property))})
	}
}

func (f flattener) follow(reference string) schema {
	if f.followed[reference] {
		return nil
	}
	f.followed[reference] = true
	return f.root.resolve(reference)
}

// resolve follows a reference inside s. Nothing is ever fetched.
func (s schema) resolve(reference string) schema {
	path, local := strings.CutPrefix(reference, "#/")
	if !local {
		return nil
	}
	for step := range strings.SplitSeq(path, "/") {
		s = keyword[schema](s, step)
	}
	return s
}

// repair mends the mistakes that servers commonly make in one level of a schema.
func repair(s schema, _ []string) error {
	kinds := s.types()
	unknown := func(kind string) bool {
		return !slices.Contains([]string{"object", "array", "string", "number", "integer", "boolean", "null"}, kind)
	}
	if len(kinds) == 0 || slices.ContainsFunc(kinds, unknown) {
		delete(s, "type")
	}
	if slices.Contains(kinds, "array") && s["items"] == nil {
		s["items"] = rawJSON(schema{})
	}
	if keyword[[]string](s, "required") == nil {
		delete(s, "required")
	}
	if !strings.HasPrefix(keyword[string](s, "$ref"), "#") {
		delete(s, "$ref")
	}
	if properties := keyword[schema](s, "properties"); properties == nil {
		delete(s, "properties")
	} else {
		for name, property := range properties {
			if property[0] != '{' {
				properties[name] = rawJSON(schema{})
			}
		}
		s["properties"] = rawJSON(properties)
	}
	return nil
}
