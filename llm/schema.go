package llm

import (
	"bytes"
	"encoding/json"
	"slices"
)

// A simplicity says how much of a tool's schema is left out, for a server that makes a grammar of it.
type simplicity int

const (
	wholeSchema simplicity = iota
	noPatterns
	bareSchema // only names, types and descriptions stay
)

// simplifySchemas goes to the next simplicity that changes some tool, if there is one.
func (x *exchange) simplifySchemas() bool {
	sent := x.quirks.schemas
	for level := sent + 1; level <= bareSchema; level++ {
		if slices.ContainsFunc(x.Tools, func(t Tool) bool { return !bytes.Equal(simplify(t.Parameters, level), simplify(t.Parameters, sent)) }) {
			x.quirks.schemas = level
			return true
		}
	}
	return false
}

// simplify returns a schema, or a list of them, without the keywords that level leaves out.
// Whatever has none of those keeps its bytes, and so the order of its properties.
func simplify(schema json.RawMessage, level simplicity) json.RawMessage {
	if level == wholeSchema {
		return schema
	}
	var list []json.RawMessage
	if json.Unmarshal(schema, &list) == nil {
		before, _ := json.Marshal(list)
		for i := range list {
			list[i] = simplify(list[i], level)
		}
		if after, _ := json.Marshal(list); !bytes.Equal(before, after) {
			return after
		}
		return schema
	}
	return mapFields(schema, func(keyword string, value json.RawMessage) json.RawMessage {
		switch keyword {
		case "properties", "$defs", "definitions": // their keys are names, and one may well be "pattern"
			return mapFields(value, func(_ string, inner json.RawMessage) json.RawMessage { return simplify(inner, level) })
		case "type", "description", "required", "enum":
			return value
		case "items":
			return simplify(value, level)
		}
		if level == bareSchema || keyword == "pattern" || keyword == "patternProperties" {
			return nil
		}
		if keyword == "const" || keyword == "default" || keyword == "examples" {
			return value
		}
		return simplify(value, level)
	})
}

// mapFields replaces each value of a JSON object, and deletes those for which change returns nil.
func mapFields(object json.RawMessage, change func(name string, value json.RawMessage) json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(object, &fields) != nil {
		return object
	}
	changed := false
	for name, value := range fields {
		if fields[name] = change(name, value); fields[name] == nil {
			delete(fields, name)
		}
		changed = changed || !bytes.Equal(fields[name], value)
	}
	if changed {
		object, _ = json.Marshal(fields)
	}
	return object
}
