package llm

import (
	"bytes"
	"encoding/json"
	"fmt"
)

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
