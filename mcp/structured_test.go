package mcp

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

func TestStructuredContent(t *testing.T) {
	long := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("\xff\xef\x01ab", 600)))
	wrapped, names := strings.Repeat(long[:76]+`\n`, 20), strings.Repeat(`name\n`, 400)
	large := `{"a":[` + strings.Repeat("1,", maxCompared) + `1]}`
	const hidden = "[%d bytes of base64, not shown]"
	for name, c := range map[string]struct{ text, structured, want string }{
		"none":              {"hi", "null", "hi"},
		"alone":             {"", `{"a":null}`, `{"a":null}`},
		"a summary":         {"15 rows", `{"id":5,"ok":true}`, "15 rows\n" + `{"id":5,"ok":true}`},
		"other JSON":        {`{"a":1}`, `{"a":2}`, `{"a":1}` + "\n" + `{"a":2}`},
		"another layout":    {"Found:\n{\"b\": \"\\u00e9\",\n \"a\": 1.0}\nBye", `{"a":1,"b":"é"}`, "Found:\n{\"b\": \"\\u00e9\",\n \"a\": 1.0}\nBye"},
		"a wrapped number":  {"5", `{"result":5}`, "5"},
		"a wrapped file":    {"{" + long, `{"content":"{` + long + `"}`, "{" + long},
		"large":             {"many", large, "many\n" + large},
		"large twice":       {large, large, large},
		"an image":          {"", `{"data":"` + long[:96] + `"}`, `{"data":"` + fmt.Sprintf(hidden, 96) + `"}`},
		"a data URL":        {"", `["data:a;base64,` + long + `"]`, `["data:a;base64,` + fmt.Sprintf(hidden, 4000) + `"]`},
		"escaped slashes":   {"", `"` + strings.Repeat(`ab\/\u002B`, 200) + `"`, `"` + fmt.Sprintf(hidden, 2000) + `"`},
		"wrapped base64":    {"", `"` + wrapped + `"`, `"` + fmt.Sprintf(hidden, len(wrapped)) + `"`},
		"repeated base64":   {`{"a": "` + long + `"}`, `{"a":"` + long + `"}`, `{"a": "` + fmt.Sprintf(hidden, 4000) + `"}`},
		"a cursor, a list":  {"", `["` + long[:400] + `","` + names + `"]`, `["` + long[:400] + `","` + names + `"]`},
		"data that is text": {"", `{"data":"no rows"}`, `{"data":"no rows"}`},
	} {
		if got := withStructured(c.text, []byte(c.structured)); got != c.want {
			t.Errorf("%s: got %.200q, want %.200q", name, got, c.want)
		}
	}
}
