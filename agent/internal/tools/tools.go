// Package tools holds the tools that a model can call.
//
// A tool decodes the model's arguments into a call.Call, and words the result. It decides no
// permission and imports nothing that does I/O: all that it reaches, it reaches through the grant
// that the guard hands it. Its only state is which files the model has seen.
package tools

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"crucible/agent/diff"
	"crucible/agent/internal/call"
	"crucible/agent/internal/tools/edit"
	"crucible/agent/tool/charset"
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
	for _, tool := range append(new(Files).Tools(), others...) {
		names = append(names, tool.Name)
	}
	return names
}

// define builds a tool whose arguments are decoded into an A. Its calls have op unless they name another.
// If build returns an error, its call is never run.
func define[A any](name string, op call.Op, description, schema string, build func(A) (call.Call, error)) Tool {
	return Tool{Name: name, Op: op, Description: description, Schema: []byte(schema), Decode: func(raw json.RawMessage) (call.Call, error) {
		var args A
		if err := cmp.Or(decode(raw, &args, op != call.Read), checkRequired(schema, &args)); err != nil {
			return call.Call{}, advise("bad arguments: "+err.Error(), ". "+name+" takes "+schema)
		}
		c, err := build(args)
		c.Tool, c.Op = name, cmp.Or(c.Op, op)
		return c, err
	}}
}

// remarks are arguments in which a model only explains itself.
const remarks = "description desc explanation reason reasoning rationale justification comment note thought thoughts " +
	"thinking purpose intent goal summary title label why"

// decode takes what the model plainly means: a field's name in another style or one of the names in
// its "also" tag, and JSON that was put in a string. It passes over a remark. An argument that may be
// a misspelling is an error, so that "apend" cannot turn into an overwrite. Where the call has
// effects, so is any other, as it might have changed them.
func decode(raw json.RawMessage, args any, hasEffects bool) error {
	var given map[string]json.RawMessage
	if json.Unmarshal(unquoted(raw), &given) != nil {
		return errors.New("they must be a JSON object")
	}
	target := reflect.ValueOf(args).Elem()
	fields, set := reflect.VisibleFields(target.Type()), map[int]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		i := slices.IndexFunc(fields, func(f reflect.StructField) bool { return among(name, f.Tag.Get("json")+" "+f.Tag.Get("also")) })
		like := slices.IndexFunc(fields, func(f reflect.StructField) bool { return i < 0 && resembles(name, f.Tag.Get("json")) })
		switch value := given[name]; {
		case string(value) == "null", i < 0 && among(name, remarks), i < 0 && like < 0 && !hasEffects:
		case like >= 0:
			return fmt.Errorf("there is no argument %.100q (is it %q?)", name, fields[like].Tag.Get("json"))
		case i < 0:
			return fmt.Errorf("there is no argument %.100q", name)
		case set[i] != "" && !bytes.Equal(given[set[i]], value):
			return fmt.Errorf("%q and %q mean the same, and differ", set[i], name)
		case !assign(target.Field(i).Addr().Interface(), value):
			return fmt.Errorf("%q has the wrong type", name)
		default:
			set[i] = name
		}
	}
	return nil
}

// assign also takes "5" for a number, and "true", "True" or 1 for a boolean.
func assign(field any, value json.RawMessage) (ok bool) {
	if flag, isFlag := field.(*bool); isFlag {
		*flag = among(string(unquoted(value)), "true yes 1")
		return *flag || among(string(unquoted(value)), "false no 0")
	}
	return json.Unmarshal(value, field) == nil || json.Unmarshal(unquoted(value), field) == nil
}

// unquoted returns the text of a JSON string, and any other value as it is.
func unquoted(raw json.RawMessage) json.RawMessage {
	var text string
	if json.Unmarshal(raw, &text) != nil || text == "" {
		return raw
	}
	return json.RawMessage(text)
}

// bare makes replaceAll, replace-all and replace_all the same.
func bare(name string) string {
	return strings.ToLower(strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r == '_' || r == '-' || r == ' ' }), ""))
}

func among(name, names string) bool {
	return slices.ContainsFunc(strings.Fields(names), func(known string) bool { return bare(known) == bare(name) })
}

// resembles reports whether two names differ in at most two letters in a row, or one starts the other.
func resembles(a, b string) bool {
	a, b = bare(a), bare(b)
	if min(len(a), len(b)) >= 3 && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a)) {
		return true
	}
	shared := diff.SharedStart(a, b)
	a, b = a[shared:], b[shared:]
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b)) <= 2
}

// whole returns a number, which models also write as 5.0, as one that any int can hold.
func whole(n float64) int { return int(min(max(n, -1<<30), 1<<30)) }

// checkRequired fails if an argument that the schema requires is absent, or is a blank string. A
// field whose text may be empty is a pointer.
func checkRequired(schema string, args any) error {
	var parsed struct{ Required []string }
	json.Unmarshal([]byte(schema), &parsed)
	for field, value := range reflect.ValueOf(args).Elem().Fields() {
		if name := field.Tag.Get("json"); slices.Contains(parsed.Required, name) && (value.IsZero() || strings.TrimSpace(value.String()) == "") {
			return fmt.Errorf("%q is required", name)
		}
	}
	return nil
}

// advise returns an error whose cause anyone can read, followed by advice for the model alone.
func advise(cause, advice string) error { return edit.Refusal{Cause: cause, Advice: advice} }

// refuseIf returns nil, or an error with this cause and advice.
func refuseIf(bad bool, cause, advice string) error {
	if !bad {
		return nil
	}
	return advise(cause, advice)
}

// WithoutAdvice returns the text of a failed call for the user, or "" if it has no advice to the model.
func WithoutAdvice(text string, err error) (cause string) {
	// Only the start of the advice is sought, as a key in it has been masked in text.
	if refusal, _ := errors.AsType[edit.Refusal](err); refusal.Advice != "" {
		cause, _, _ = strings.Cut(text, charset.Cut(refusal.Advice, 20))
	}
	return cause
}

// cannot words a failure with the path as the model knows it. It returns nil for nil.
func cannot(verb string, grant call.Grant, err error) error {
	if pathErr, ok := err.(*fs.PathError); ok {
		err = pathErr.Err
	} else if err == nil {
		return nil
	}
	resolved, name := grant.Target()
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w%w", err, advise("", ". glob with the pattern **/"+path.Base(resolved)+" may find it"))
	} else if errors.Is(err, call.ErrIsFolder) {
		err = fmt.Errorf("%w%w", err, advise("", "; ls lists what it holds"))
	}
	return fmt.Errorf("cannot %s %s: %w", verb, oneLine(name), err)
}

// oneLine quotes a name that would pass for several lines of a listing.
func oneLine(name string) string {
	if strings.ContainsAny(name, "\r\n") {
		return fmt.Sprintf("%q", name)
	}
	return name
}

// A listing is a result in the making: lines that keep to call.MaxResult, and then notes.
type listing struct {
	text         strings.Builder
	lines        int
	notes, shown string // the notes with their advice, and without
}

// add appends a line, if it fits.
func (l *listing) add(line string) bool {
	if l.text.Len()+len(line) >= call.MaxResult {
		return false
	}
	l.text.WriteString(line + "\n")
	l.lines++
	return true
}

// note adds a fact for both the model and the user, and advice for the model alone.
func (l *listing) note(fact, advice string) {
	l.notes += "[" + fact + advice + "]\n"
	l.shown += "[" + fact + "]\n"
}

func (l *listing) result() call.Result {
	result := call.Result{Text: strings.TrimSuffix(l.text.String()+l.notes, "\n")}
	if l.shown != l.notes {
		result.Shown = strings.TrimSuffix(l.text.String()+l.shown, "\n")
	}
	return result
}

func countOf[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
