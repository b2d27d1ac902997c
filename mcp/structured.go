package mcp

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

const (
	maxCompared = 256 << 10 // bytes; a parsed value can take twenty times its size
	maxCursor   = 1000      // bytes of base64 that may be a hash or a cursor, which the model needs
	base64Line  = 60        // the least that a line of wrapped base64 has
)

// withStructured returns a result's text, followed by its structured content unless the text
// has that already: as JSON in any layout, or as the one member that a server wraps a plain result in.
func withStructured(text string, structured json.RawMessage) string {
	if isNull(structured) {
		return text
	}
	var value any
	var said any = text
	if len(structured) <= maxCompared {
		json.Unmarshal(structured, &value)
		json.NewDecoder(strings.NewReader(clip(text[max(strings.IndexByte(text, '{'), 0):], 4*maxCompared))).Decode(&said)
	}
	repeats := reflect.DeepEqual(value, said) || min(len(text), len(structured)) > maxCompared
	if object, _ := value.(map[string]any); len(object) == 1 {
		for _, member := range object {
			if member == text { // such as a file, which must arrive as it is
				return text
			}
			repeats = repeats || reflect.DeepEqual(member, said)
		}
	}
	if repeats {
		return withoutBase64(text)
	}
	return strings.TrimPrefix(text+"\n"+withoutBase64(string(structured)), "\n")
}

// withoutBase64 gives only the size of each long run of base64 in JSON. Where an image or a file
// would be, in "data" or "blob", it does so for a short one too.
func withoutBase64(text string) string {
	runs := regexp.MustCompile(`("(data|blob)": ?")?([A-Za-z0-9+/]|\\[/rn]|\\u002[Bb])+=*`)
	return runs.ReplaceAllStringFunc(text, func(found string) string {
		start := strings.LastIndexByte(found, '"') + 1
		run := found[start:]
		if len(run) < base64Line*(strings.Count(run, `\n`)+1) || start == 0 && len(run) <= maxCursor {
			return found
		}
		return fmt.Sprintf("%s[%d bytes of base64, not shown]", found[:start], len(run))
	})
}
