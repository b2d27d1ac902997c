package llm

import (
	"bytes"
	"encoding/json"
	"fmt"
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

// arguments returns a JSON object, since providers refuse anything else in a history.
func arguments(raw []byte, mayBeCut bool) (object []byte, broken bool) {
	var quoted string
	if json.Unmarshal(raw, &quoted) == nil { // encoded twice, or null
		raw = []byte(quoted)
	}
	if raw = bytes.TrimSpace(raw); len(raw) == 0 {
		return []byte("{}"), mayBeCut
	}
	if raw = escapeControls(raw); raw[0] != '{' || !json.Valid(raw) {
		return []byte("{}"), true
	}
	return raw, false
}

// escapeControls mends the line breaks and tabs that models leave raw inside JSON strings.
func escapeControls(raw []byte) []byte {
	mended := make([]byte, 0, len(raw))
	inString, escaped := false, false
	for _, b := range raw {
		if inString && !escaped && b < ' ' {
			mended = fmt.Appendf(mended, `\u%04x`, b)
			continue
		}
		mended = append(mended, b)
		if b == '"' && !escaped {
			inString = !inString
		}
		escaped = b == '\\' && !escaped
	}
	return mended
}
