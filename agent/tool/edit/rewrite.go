package edit

import (
	"cmp"
	"strings"

	"crucible/agent/tool/charset"
)

// Rewrite returns new as the whole content of a file that holds old, with what a read of old does
// not show: its byte order mark, its line ends and its encoding.
func Rewrite(old, new string) (string, error) {
	old, marked := strings.CutPrefix(old, charset.BOM)
	var out strings.Builder
	if marked && new != "" {
		new = strings.TrimPrefix(new, charset.BOM)
		out.WriteString(charset.BOM)
	}
	// A line that stays is taken from the file, with its own bytes and its own end.
	kept, count := map[string][]string{}, strings.Count(new, "\n")+1
	for line := range strings.Lines(new) {
		text, _, _ := cutLine(line)
		kept[text] = nil
	}
	for line := range strings.Lines(old) {
		text, _, _ := cutLine(line)
		if len(text) > len(new) {
			continue
		}
		if same, wanted := kept[readable(text)]; wanted && len(same) < count {
			kept[readable(text)] = append(same, line)
		}
	}
	usual, legacy := "\n", charset.Legacy(old)
	if 2*strings.Count(old, "\r\n") > strings.Count(old, "\n") {
		usual = "\r\n"
	}
	for rest := new; rest != ""; {
		var text, end string
		text, end, rest = cutLine(rest)
		same, own := kept[text], usual
		if len(same) > 0 {
			kept[text] = same[min(1, len(same)-1):]
			if text, own, _ = cutLine(same[0]); rest != "" {
				own = cmp.Or(own, usual)
			}
		} else if legacy {
			var fits bool
			if text, fits = charset.Encode(text, old); !fits {
				return "", errNotLatin1
			}
		}
		if end == "\n" {
			end = own
		}
		out.WriteString(text + end)
	}
	return out.String(), nil
}
