// Package tools holds the tools that a model can call.
//
// A tool decodes the model's arguments into a call.Call, and words the result. It decides no
// permission and imports nothing that does I/O: all that it reaches, it reaches through the grant
// that the guard hands it. Its only state is which files the model has seen.
package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"crucible/agent/internal/call"
)

// A Tool is one function offered to the model.
type Tool struct {
	Name        string
	Description string
	Schema      json.RawMessage
	Op          call.Op // what its calls do, for telling whether it lies above a ceiling
	ReadOnly    bool    // an MCP server's claim that the tool changes nothing
	Decode      func(args json.RawMessage) (call.Call, error)
}

// Names lists the tools that crucible itself has.
func Names() (names []string) {
	others := []Tool{Bash(), Await(), Fetch(), LoadSkill(nil), Spawn(), AskUser(), ListResources(), ReadResource()}
	for _, tool := range append(NewFiles().Tools(), others...) {
		names = append(names, tool.Name)
	}
	return names
}

// define builds a tool whose arguments are decoded into an A. Its calls have op unless they name another.
func define[A any](name string, op call.Op, description, schema string, build func(A) (call.Call, error)) Tool {
	return Tool{
		Name: name, Op: op, Description: description, Schema: json.RawMessage(schema),
		Decode: func(raw json.RawMessage) (call.Call, error) {
			var args A
			ignored, err := decode(raw, &args, op != call.Read)
			if err = cmp.Or(err, checkRequired(schema, args)); err != nil {
				return call.Call{}, advise(fmt.Errorf("bad arguments: %w", err), ". "+name+" takes "+schema)
			}
			c, err := build(args)
			if c.Tool = name; c.Op == 0 {
				c.Op = op
			}
			if run := c.Run; ignored != nil {
				c.Run = func(ctx context.Context, grant call.Grant) (call.Result, error) {
					result, err := run(ctx, grant)
					result.Shown = cmp.Or(result.Shown, result.Text)
					result.Text += fmt.Sprintf("\n[%s has no argument %.200s, which was ignored]", name, strings.Join(ignored, " or "))
					return result, err
				}
			}
			return c, err
		},
	}
}
