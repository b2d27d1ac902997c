package mcp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"crucible/mcp/jsonrpc"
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
	properties, required := flatten(root)
	if len(required) > len(requiredIn(root)) {
		required = slices.Compact(slices.Sorted(slices.Values(required)))
	}
	for _, name := range []string{"anyOf", "oneOf", "allOf", "not", "enum", "const", "if", "then", "else", "$ref"} {
		delete(root, name)
	}
	root["type"], root["properties"], root["required"] = "object", properties, required
	if err := walk(root, nil, 0, repair); err != nil {
		return nil, err
	}
	// Encoding sorts the properties, and a model fills them in the order in which it sees them.
	if mended := rawJSON(root); !reflect.DeepEqual(decodeAs[any](mended), decodeAs[any](data)) {
		return mended, nil
	}
	return rawJSON(data), nil
}

// flatten returns the properties of every alternative at the root of a schema, and those that are
// required whichever holds. A property on which they differ, such as their tag, keeps every form.
func flatten(root schema) (properties schema, required []string) {
	forms, followed := map[string][]any{}, map[string]bool{}
	var gather func(value any, depth int, certain bool)
	gather = func(value any, depth int, certain bool) {
		s, isSchema := value.(schema)
		if !isSchema || depth > maxSchemaDepth {
			return
		}
		for name, property := range keyword[schema](s, "properties") {
			if !slices.ContainsFunc(forms[name], func(form any) bool { return reflect.DeepEqual(form, property) }) {
				forms[name] = append(forms[name], property)
			}
		}
		if certain {
			required = append(required, requiredIn(s)...)
		}
		parts := keyword[[]any](s, "allOf")
		// Only a reference inside the root is followed, and only once, so that loops end.
		if path, local := strings.CutPrefix(keyword[string](s, "$ref"), "#/"); local && !followed[path] {
			target := root
			for step := range strings.SplitSeq(path, "/") {
				target = keyword[schema](target, step)
			}
			parts, followed[path] = append(parts, target), true
		}
		for i, part := range slices.Concat(parts, keyword[[]any](s, "anyOf"), keyword[[]any](s, "oneOf")) {
			gather(part, depth+1, certain && i < len(parts))
		}
	}
	gather(root, 0, true)
	properties = schema{}
	for name, all := range forms {
		if properties[name] = all[0]; len(all) > 1 {
			properties[name] = schema{"anyOf": all}
		}
	}
	return properties, required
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

// Over HTTP, the stateless revision repeats parts of each request in headers, so that a proxy can
// route it unread: the method, the name, and the arguments that a tool's schema marks.
const headerMark = "x-mcp-header"

func (s *server) mirror(header http.Header, m jsonrpc.Message) {
	p := decodeAs[params](m.Params)
	if m.Method != "" {
		header.Set("Mcp-Method", m.Method)
	}
	if name := p.Name + p.URI; name != "" {
		header.Set("Mcp-Name", headerValue(name))
	}
	for _, tool := range s.listed(toolList) {
		if m.Method == "tools/call" && tool.Remote == p.Name {
			maps.Copy(header, tool.marks.headers(p.Arguments))
		}
	}
}

// headerValue encodes text that a header could not carry unchanged.
func headerValue(text string) string {
	const open, shut = "=?base64?", "?="
	unprintable := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if unprintable || text != strings.TrimSpace(text) || strings.HasPrefix(text, open) && strings.HasSuffix(text, shut) {
		return open + base64.StdEncoding.EncodeToString([]byte(text)) + shut
	}
	return text
}

// marks holds the path to each marked argument, by the name of its header.
type marks map[string][]string

// findMarks fails for a schema whose marks could not be obeyed.
func findMarks(root schema) (marks, error) {
	found := marks{}
	err := walk(root, []string{}, 0, func(s schema, path []string) error {
		if _, marked := s[headerMark]; !marked {
			return nil
		}
		name := keyword[string](s, headerMark)
		header := http.CanonicalHeaderKey("Mcp-Param-" + name)
		kinds := slices.DeleteFunc(typesOf(s), func(kind string) bool { return kind == "null" })
		switch {
		case !regexp.MustCompile("^[-\\w!#$%&'*+.^`|~]+$").MatchString(name):
			return fmt.Errorf("%q is not a header name", name)
		case found[header] != nil:
			return fmt.Errorf("two arguments are marked for the header %q", name)
		case len(path) == 0:
			return errors.New("something that is not an argument is marked as a header")
		case len(kinds) != 1 || !slices.Contains([]string{"string", "integer", "boolean"}, kinds[0]):
			return fmt.Errorf("the header %q is not a string, an integer or a boolean", name)
		}
		found[header] = path
		return nil
	})
	return found, err
}

func (m marks) headers(arguments json.RawMessage) http.Header {
	header := http.Header{}
	for name, path := range m {
		value := arguments
		for _, step := range path {
			value = decodeAs[map[string]json.RawMessage](value)[step]
		}
		switch decoded := decodeAs[any](value).(type) {
		case string:
			header.Set(name, headerValue(decoded))
		case bool:
			header.Set(name, strconv.FormatBool(decoded))
		case json.Number:
			number, _ := decoded.Float64()
			header.Set(name, strconv.FormatFloat(number, 'f', -1, 64))
		}
	}
	return header
}
