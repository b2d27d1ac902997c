// Package tools holds the tools that a model can call.
//
// A tool decodes the model's arguments into a call.Call, and words the result. It decides no
// permission and imports nothing that does I/O: all that it reaches, it reaches through the grant
// that the guard hands it. Its only state is which files the model has seen.
package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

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
			if err := decode(raw, &args); err != nil {
				return call.Call{}, fmt.Errorf("bad arguments: %w. %s takes %s", err, name, schema)
			}
			c, err := build(args)
			if c.Tool = name; c.Op == 0 {
				c.Op = op
			}
			return c, err
		},
	}
}

// passOn is the Run of a call whose result the guard produces whole.
func passOn(ctx context.Context, grant call.Grant) (call.Result, error) { return grant.Text(ctx) }

// decode refuses unknown arguments: a misspelt "append" must not turn into an overwrite.
func decode(raw json.RawMessage, args any) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(args)
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !ok:
		return err
	case wrong.Field == "":
		return errors.New("they must be a JSON object")
	}
	return fmt.Errorf("%q has the wrong type (%s)", wrong.Field, wrong.Value)
}

// A number is an argument that models also write as 5.0 or "5".
type number float64

func (n *number) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(bytes.Trim(data, `"`), (*float64)(n)) != nil {
		return &json.UnmarshalTypeError{Value: "not a number", Type: reflect.TypeFor[number]()}
	}
	return nil
}

// count returns n as a whole number that any int can hold.
func (n number) count() int { return int(min(max(n, -1), 1<<30)) }

func missing(argument string) error {
	return fmt.Errorf("bad arguments: %q is required", argument)
}
