package mcp

import (
	"bytes"
	"cmp"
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

// A schema is one level of a JSON Schema, which may hold keywords that are not known here.
type schema = map[string]any

// decodeAs returns the zero T for a value that is absent or is not a T. Numbers keep all their digits.
func decodeAs[T any](data json.RawMessage) T {
	var value, zero T
	decoder := json.NewDecoder(bytes.NewReader(data))
	if decoder.UseNumber(); decoder.Decode(&value) != nil {
		return zero
	}
	return value
}

// rawJSON encodes strings and values that were decoded from JSON, which cannot fail.
func rawJSON(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

func isNull(data json.RawMessage) bool { return len(data) == 0 || string(data) == "null" }

// keyword returns the zero T for a keyword that is absent or is not a T.
func keyword[T any](s schema, name string) T {
	value, _ := s[name].(T)
	return value
}

func requiredIn(s schema) []string { return decodeAs[[]string](rawJSON(s["required"])) }

func typesOf(s schema) []string {
	if one := keyword[string](s, "type"); one != "" {
		return []string{one}
	}
	return decodeAs[[]string](rawJSON(s["type"]))
}

// walk visits a schema and every schema inside it. The path names the argument that a schema
// describes; it is nil below any keyword but "properties".
func walk(value any, path []string, depth int, visit func(schema, []string) error) error {
	s, isSchema := value.(schema)
	if !isSchema {
		return nil
	} else if depth > maxSchemaDepth {
		return errors.New("its schema is nested too deeply")
	}
	err := visit(s, path)
	for name, value := range s {
		switch name {
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			for member, inner := range keyword[schema](s, name) {
				var innerPath []string
				if name == "properties" && path != nil {
					innerPath = append(slices.Clone(path), member)
				}
				err = cmp.Or(err, walk(inner, innerPath, depth+1, visit))
			}
		case "anyOf", "oneOf", "allOf", "prefixItems", "items", "contains", "not", "if", "then", "else",
			"additionalProperties", "unevaluatedProperties", "unevaluatedItems", "propertyNames":
			for _, inner := range append(keyword[[]any](s, name), value) { // a list of schemas, or one
				err = cmp.Or(err, walk(inner, nil, depth+1, visit))
			}
		}
	}
	return err
}

// modelSchema returns a copy of a tool's schema that model APIs take. They refuse a whole request
// for one schema that they dislike. The server still checks the arguments against its own.
func modelSchema(data json.RawMessage) (json.RawMessage, error) {
	if len(data) > maxSchema {
		return nil, errors.New("its schema is larger than 128 KB")
	}
	data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	root := decodeAs[schema](data)
	if isNull(data) {
		root = schema{}
	} else if root == nil || root["type"] != nil && !slices.Contains(typesOf(root), "object") {
		return nil, errors.New("its schema does not describe an object")
	}
	flat := flattener{root: root, properties: schema{}, followed: map[string]bool{}}
	required := flat.gather(root, 0)
	if len(required) > len(requiredIn(root)) {
		required = slices.Compact(slices.Sorted(slices.Values(required)))
	}
	for _, name := range []string{"anyOf", "oneOf", "allOf", "not", "enum", "const", "if", "then", "else", "$ref"} {
		delete(root, name)
	}
	root["type"], root["properties"], root["required"] = "object", flat.properties, required
	if err := walk(root, nil, 0, repair); err != nil {
		return nil, err
	}
	// Encoding sorts the properties, and a model fills them in the order in which it sees them.
	if mended := rawJSON(root); !reflect.DeepEqual(decodeAs[any](mended), decodeAs[any](data)) {
		return mended, nil
	}
	return rawJSON(data), nil
}

// A flattener collects the properties of every alternative at the root of a schema.
type flattener struct {
	root, properties schema
	followed         map[string]bool // each reference is followed once, so that loops end
}

// gather adds the properties of a schema, and returns those that are required whichever alternative holds.
func (f flattener) gather(value any, depth int) (required []string) {
	s, isSchema := value.(schema)
	if !isSchema || s == nil || depth > maxSchemaDepth {
		return nil
	}
	for name, property := range keyword[schema](s, "properties") {
		f.add(name, property)
	}
	required = append(required, requiredIn(s)...)
	for _, part := range append(keyword[[]any](s, "allOf"), f.follow(keyword[string](s, "$ref"))) {
		required = append(required, f.gather(part, depth+1)...)
	}
	for _, alternative := range slices.Concat(keyword[[]any](s, "anyOf"), keyword[[]any](s, "oneOf")) {
		f.gather(alternative, depth+1)
	}
	return required
}

// add keeps every form of a property on which the alternatives differ, such as their tag.
func (f flattener) add(name string, property any) {
	forms := []any{f.properties[name]}
	if merged := keyword[schema](f.properties, name); len(merged) == 1 && merged["anyOf"] != nil {
		forms = keyword[[]any](merged, "anyOf")
	}
	if f.properties[name] == nil {
		f.properties[name] = property
	} else if !slices.ContainsFunc(forms, func(form any) bool { return reflect.DeepEqual(form, property) }) {
		f.properties[name] = schema{"anyOf": append(slices.Clip(forms), property)}
	}
}

// follow resolves a reference inside the root. Nothing is ever fetched.
func (f flattener) follow(reference string) schema {
	path, local := strings.CutPrefix(reference, "#/")
	if !local || f.followed[path] {
		return nil
	}
	f.followed[path] = true
	s := f.root
	for step := range strings.SplitSeq(path, "/") {
		s = keyword[schema](s, step)
	}
	return s
}

// repair mends the mistakes that servers commonly make in one level of a schema.
func repair(s schema, _ []string) error {
	kinds, properties := typesOf(s), keyword[schema](s, "properties")
	unknown := func(kind string) bool {
		return !slices.Contains([]string{"object", "array", "string", "number", "integer", "boolean", "null"}, kind)
	}
	for name, malformed := range map[string]bool{
		"type":       len(kinds) == 0 || slices.ContainsFunc(kinds, unknown),
		"required":   requiredIn(s) == nil,
		"$ref":       !strings.HasPrefix(keyword[string](s, "$ref"), "#"),
		"properties": properties == nil,
	} {
		if malformed {
			delete(s, name)
		}
	}
	if slices.Contains(kinds, "array") && s["items"] == nil {
		s["items"] = schema{}
	}
	for name := range properties {
		if keyword[schema](properties, name) == nil {
			properties[name] = schema{}
		}
	}
	return nil
}
