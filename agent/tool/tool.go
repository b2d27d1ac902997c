// Package tool holds the tools that a model can call.
//
// A call has two halves. Prepare decodes the arguments and resolves paths, and has no effect.
// The Action that it returns says what the call would touch, and is run only once the gate has
// allowed that. No tool decides a permission.
package tool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"crucible/perm"
)

// MaxResult is the size in bytes that a result keeps to, not counting the note on a cut.
const MaxResult = 30_000

// A Tool is one function offered to the model.
type Tool struct {
	Name        string
	Description string
	Schema      json.RawMessage
	Kind        perm.Kind
	ReadOnly    bool // an MCP server's claim that the tool changes nothing
	Prepare     func(args json.RawMessage) (Action, error)
}

// An Action is a call that is ready to be judged. Request, Preview and Run are bound to the same
// resolved values, so what runs is what was judged.
type Action struct {
	Request perm.Request
	// Preview is set for writes. It reads the file and returns what Run would do to it.
	Preview func() (Change, error)
	// Run carries the call out. Its error is a result for the model, as its text would have been.
	Run func(ctx context.Context) (Result, error)
}

// A Result is what the model is told.
type Result struct {
	Text    string
	Failed  bool // the call ran, and Text reports a failure
	Partial bool // read_file showed only a part of the file
}

// A Change is a write to one file, as text for a person to read.
type Change struct {
	Path     string
	Old, New string // for an append, Old is empty and New is the added text
	Creates  bool
	Appends  bool
}

// define builds a tool whose arguments are decoded into an A.
func define[A any](name string, kind perm.Kind, description, schema string, prepare func(A) (Action, error)) Tool {
	return Tool{
		Name: name, Kind: kind, Description: description, Schema: json.RawMessage(schema),
		Prepare: func(raw json.RawMessage) (Action, error) {
			var args A
			if err := decode(raw, &args); err != nil {
				return Action{}, fmt.Errorf("bad arguments: %w. %s takes %s", err, name, schema)
			}
			return prepare(args)
		},
	}
}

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
