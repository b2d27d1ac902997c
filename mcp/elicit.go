package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"crucible/mcp/jsonrpc"
)

const (
	maxForm   = 64 << 10
	maxFields = 50
)

// A Form is a server's request to the user: to fill in Fields, or else to visit URL. All its text is the server's.
type Form struct {
	Server, Message, URL string
	Fields               []*Field
}

// An Action is what the user did with a Form.
type Action string

// The actions. The zero value counts as Cancel.
const Accept, Decline, Cancel Action = "accept", "decline", "cancel"

// A Field is one value of a Form.
type Field struct {
	Name     string `json:"-"`
	Required bool   `json:"-"`
	Value    any    `json:"default"` // what is sent, unless it is nil

	Type, Format, Title, Description string

	Enum, EnumNames                                            []string
	OneOf, AnyOf                                               []struct{ Const, Title string }
	Items                                                      *Field
	Minimum, Maximum, MinLength, MaxLength, MinItems, MaxItems *float64
}

// Choices returns the values from which one is chosen, or several for an array, and their titles.
func (f *Field) Choices() (values, titles []string) {
	if f.Items != nil {
		return f.Items.Choices()
	}
	values, titles = slices.Clone(f.Enum), slices.Clone(f.Enum)
	copy(titles, f.EnumNames)
	for _, choice := range slices.Concat(f.OneOf, f.AnyOf) {
		values, titles = append(values, choice.Const), append(titles, cmp.Or(choice.Title, choice.Const))
	}
	return values, titles
}

// Text returns the value as it would be typed.
func (f *Field) Text() string {
	if list := decodeAs[[]string](rawJSON(f.Value)); list != nil || f.Value == nil {
		return strings.Join(list, ", ")
	}
	return fmt.Sprint(f.Value)
}

// Set takes what the user typed, or says what is wrong with it. An empty text leaves the value out.
func (f *Field) Set(text string) (err error) {
	var value any
	switch number, notNumber := strconv.ParseFloat(text, 64); {
	case text == "" && f.Required:
		err = errors.New("this one is required")
	case text == "":
	case text == f.Text():
		value = f.Value
	case f.Type == "boolean":
		answers := map[string]any{"true": true, "y": true, "yes": true, "sim": true, "false": false, "n": false, "no": false, "não": false}
		if value = answers[strings.ToLower(text)]; value == nil {
			err = errors.New("answer y or n")
		}
	case f.Type == "integer" && (notNumber != nil || number != math.Trunc(number)):
		err = errors.New("give a whole number")
	case f.Type == "number" || f.Type == "integer":
		value, err = json.Number(text), within("the number", number, f.Minimum, f.Maximum)
		if notNumber != nil || !json.Valid([]byte(text)) {
			err = errors.New("give a number, such as 12 or 0.5")
		}
	case f.Type == "array":
		var list []any
		for word := range strings.SplitSeq(text, ",") {
			chosen, unknown := f.choose(strings.TrimSpace(word))
			list, err = append(list, chosen), cmp.Or(err, unknown)
		}
		value, err = list, cmp.Or(err, within("the number of choices", float64(len(list)), f.MinItems, f.MaxItems))
	default:
		value, err = f.choose(text)
		err = cmp.Or(err, within("the length", float64(utf8.RuneCountInString(text)), f.MinLength, f.MaxLength))
	}
	if err == nil {
		f.Value = value
	}
	return err
}

// choose takes a choice's value or its number. Without choices, any word will do.
func (f *Field) choose(word string) (string, error) {
	values, _ := f.Choices()
	if len(values) == 0 || slices.Contains(values, word) {
		return word, nil
	} else if n, _ := strconv.Atoi(word); n >= 1 && n <= len(values) {
		return values[n-1], nil
	}
	return "", fmt.Errorf("choose by number, from 1 to %d", len(values))
}

func within(what string, amount float64, least, most *float64) error {
	if least != nil && amount < *least {
		return fmt.Errorf("%s must be at least %v", what, *least)
	} else if most != nil && amount > *most {
		return fmt.Errorf("%s must be at most %v", what, *most)
	}
	return nil
}

// parseForm keeps the fields in the order in which the server wrote them.
func parseForm(data json.RawMessage) (form Form, ok bool) {
	var sent struct {
		Mode, Message, URL string
		RequestedSchema    struct {
			Properties json.RawMessage
			Required   []string
		}
	}
	if len(data) > maxForm || json.Unmarshal(data, &sent) != nil {
		return form, false
	} else if sent.Mode == "url" {
		return Form{Message: sent.Message, URL: sent.URL}, regexp.MustCompile(`^https?://[!-~]+$`).MatchString(sent.URL)
	}
	form.Message = sent.Message
	properties := json.NewDecoder(bytes.NewReader(sent.RequestedSchema.Properties))
	properties.UseNumber()
	for properties.Token(); properties.More(); {
		name, _ := properties.Token()
		field := &Field{Name: fmt.Sprint(name), Required: slices.Contains(sent.RequestedSchema.Required, fmt.Sprint(name))}
		if properties.Decode(field) != nil || field.Type == "object" {
			return form, false
		}
		form.Fields = append(form.Fields, field)
	}
	return form, cmp.Or(sent.Mode, "form") == "form" && len(form.Fields) <= maxFields
}

type formReply struct {
	Action  Action         `json:"action"`
	Content map[string]any `json:"content,omitzero"`
}

// elicit puts a request to the user. A server may ask only while it works on a call, and the
// question is withdrawn when its calls have ended. Their wait for an answer rests meanwhile.
func (c *client) elicit(ctx context.Context, request json.RawMessage) (reply formReply, err error) {
	form, ok := parseForm(request)
	calls := maps.Collect(c.calls.Range)
	switch {
	case !ok:
		return reply, jsonrpc.Errorf(jsonrpc.InvalidParams, "it asks for input, but not with an http address or a flat form of at most 50 fields and 64 KB")
	case c.server.options.Elicit == nil || len(calls) == 0:
		c.server.warnOnce("its question was cancelled, as nobody can answer it now: " + oneLine(form.Message, 200))
		return formReply{Action: Cancel}, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for _, call := range calls {
			<-call.(pending).done
		}
		cancel()
	}()
	c.asking.Add(1)
	form.Server = c.server.name
	reply.Action = cmp.Or(c.server.options.Elicit(ctx, form), Cancel)
	for _, call := range c.calls.Range {
		call.(pending).watchdog.Reset(c.server.options.timeout)
	}
	c.asking.Add(-1)
	if reply.Action == Accept && form.URL == "" {
		reply.Content = map[string]any{}
		for _, field := range form.Fields {
			if field.Value != nil {
				reply.Content[field.Name] = field.Value
			}
		}
	}
	return reply, nil
}

// answer gathers the input that a stateless server wants with the next round of a request.
func (c *client) answer(ctx context.Context, requests map[string]jsonrpc.Message) (replies map[string]formReply, err error) {
	replies = map[string]formReply{}
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		if requests[key].Method != elicitation || len(requests) > maxReplies {
			return nil, errors.New("it asks for input that crucible does not give: a server may only put up to 16 questions to the user")
		} else if replies[key], err = c.elicit(ctx, requests[key].Params); err != nil {
			return nil, err
		}
	}
	return replies, nil
}

// visited reports whether err names addresses that the user must visit first, and they have.
func (c *client) visited(ctx context.Context, err error) bool {
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok || refusal.Code != visitRequired {
		return false
	}
	requests := decodeAs[struct{ Elicitations []json.RawMessage }](refusal.Data).Elicitations
	return len(requests) > 0 && !slices.ContainsFunc(requests, func(request json.RawMessage) bool {
		reply, _ := c.elicit(ctx, request)
		return reply.Action != Accept
	})
}
