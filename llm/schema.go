package llm

import (
	"bytes"
	"encoding/json"
	"maps"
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

// simplify returns a schema without the keywords that level leaves out. One that has none of
// them keeps its bytes, and so the order of its properties.
func simplify(schema json.RawMessage, level simplicity) json.RawMessage {
	var tree any
	if level != wholeSchema && json.Unmarshal(schema, &tree) == nil && prune(tree, level) > 0 {
		schema, _ = json.Marshal(tree)
	}
	return schema
}

// prune deletes keywords from a schema, or a list of them, and returns how many.
func prune(tree any, level simplicity) (deleted int) {
	list, _ := tree.([]any)
	for _, schema := range list {
		deleted += prune(schema, level)
	}
	schema, _ := tree.(map[string]any)
	for keyword, value := range schema {
		switch named, _ := value.(map[string]any); {
		case keyword == "properties" || keyword == "$defs" || keyword == "definitions": // one of the names may well be "pattern"
			deleted += prune(slices.Collect(maps.Values(named)), level)
		case keyword == "type" || keyword == "description" || keyword == "required" || keyword == "enum":
		case keyword == "pattern" || keyword == "patternProperties" || level == bareSchema && keyword != "items":
			delete(schema, keyword)
			deleted++
		default:
			deleted += prune(value, level)
		}
	}
	return deleted
}
