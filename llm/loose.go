package llm

import (
	"encoding/json"
	"strconv"
)

// decode is json.Unmarshal, except that a field of an unexpected type is left empty:
// one odd field must not cost the whole reply.
func decode(data []byte, v any) error {
	err := json.Unmarshal(data, v)
	if _, mistyped := err.(*json.UnmarshalTypeError); mistyped {
		return nil
	}
	return err
}

// A loose is a value on whose type servers disagree. It holds a string's text, nothing
// for null, and the JSON of anything else.
type loose string

func (l *loose) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(l))
	}
	*l = loose(data)
	return nil
}

// within returns the value as a number, if it is one from 0 to limit.
func (l loose) within(limit float64) (float64, bool) {
	n, err := strconv.ParseFloat(string(l), 64)
	if err != nil || !(n >= 0 && n <= limit) {
		return 0, false
	}
	return n, true
}

// count returns the value as a number of tokens, or 0.
func (l loose) count() int {
	n, _ := l.within(1e9)
	return int(n)
}

// cost returns the value as the cost of one call in USD, or 0.
func (l loose) cost() float64 {
	usd, _ := l.within(1e6)
	return usd
}
