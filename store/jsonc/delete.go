package jsonc

import (
	"slices"
	"strings"
)

// Delete returns data without the key at the end of path, if it has one. Only the key, its value,
// one comma and a line that is left empty go. Errors start with "line N:".
func Delete(data []byte, path ...string) ([]byte, error) {
	d, item := parse("", data)
	object, i := item, 0
	for _, key := range path {
		if object, i = item, d.find(item, key); i < 0 || d.err != nil {
			return data, d.err
		}
		item = object.items[i]
	}
	data = slices.Clone(data)
	offset := func(at int) int { return d.encoding.mark + len(d.encoding.encode(d.text[:at])) }
	cut := func(start, end int) { data = slices.Delete(data, offset(start), offset(end)) } // from the back to the front
	cutComma := func(after node) {
		d.at = after.end
		d.skipBlanks()
		cut(d.at, d.at+1)
	}
	start, hasComma := item.keyStart, i < len(object.items)-1 || object.lastComma
	if rest := strings.TrimLeft(d.text[item.end:], ", \t"); strings.IndexAny(rest, "\r\n") == 0 {
		start = len(strings.TrimRight(d.text[:start], " \t\r\n"))
	}
	if hasComma {
		cutComma(item)
	}
	if cut(start, item.end); !hasComma && i > 0 {
		cutComma(object.items[i-1])
	}
	return data, nil
}
