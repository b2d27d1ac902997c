package jsonc

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

type rules struct {
	Deny []string `json:"deny,omitempty" want:"a list of rules"`
}

type server struct {
	Command string `json:"command"`
}

type settings struct {
	rules
	BaseURL string                     `json:"baseUrl"`
	Steps   int                        `json:"maxSteps"`
	Approve *bool                      `json:"autoApprove"`
	Servers map[string]server          `json:"servers"`
	Extra   map[string]json.RawMessage `json:"extra"`
	Secret  string                     `json:"-"`
}

func wide(order binary.ByteOrder, text string) string {
	return string(encoding{order: order}.encode(text))
}

const plain = "{\n  \"baseUrl\": \"http://h//v1\",\n  \"maxSteps\": 50,\n  \"deny\": [\"read(pão/*)\"]\n}\n"

func saved() map[string]string {
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plain) }
	return map[string]string{
		"plain":             plain,
		"BOM":               "\ufeff" + plain,
		"CRLF and comments": swap("\n", " // it's \"so\"\r\n"),
		"CR and comments":   swap("\n", " // so\r"),
		"block comments":    swap(": ", " /* a */ : /** b\n*/ "),
		"trailing commas":   swap(`"]`, `",],`),
		"no-break spaces":   swap(" ", "\u00a0"),
		"Latin-1":           swap("ã", "\xe3"),
		"escapes":           swap("ã", `\u00e3`, "/*", `\/*`),
		"other case":        swap("deny", "Deny", "baseUrl", "baseURL"),
		"fraction":          swap("50", "5.0e1"),
		"nulls":             swap("{", `{"autoApprove": null, "servers": null,`),
		"UTF-16LE":          wide(binary.LittleEndian, "\ufeff"+plain),
		"UTF-16BE":          wide(binary.BigEndian, "\ufeff"+plain),
		"UTF-16LE, no BOM":  wide(binary.LittleEndian, plain),
		"UTF-16BE, no BOM":  wide(binary.BigEndian, plain),
	}
}

func TestNamesBetweenNULsAreNotUTF16(t *testing.T) {
	if names := ".\x00./a\x00"; Text([]byte(names)) != names {
		t.Errorf("got %q", Text([]byte(names)))
	}
}

func TestFilesLoadAsPeopleSaveThem(t *testing.T) {
	want := settings{rules: rules{[]string{"read(pão/*)"}}, BaseURL: "http://h//v1", Steps: 50}
	for name, text := range saved() {
		var got settings
		if warnings, err := Decode("f", []byte(text), &got); err != nil || warnings != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %q, %v", name, got, warnings, err)
		}
	}
	for _, text := range []string{"", " \r\n", "\ufeff", "\xff\xfe", "// later", "null", "{}"} {
		got := settings{Steps: 7}
		if _, err := Decode("f", []byte(text), &got); err != nil || got.Steps != 7 {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"deny\": \"bash(rm)\"}":           `f:2: "deny" must be a list of rules`,
		"{\"deny\": [\n\"a\",\nnull]}":         `f:3: "deny" must be a list of rules`,
		"{\"deny\": [\"a\"],\n\"deny\": []}":   `f:2: "deny" is already set on line 1`,
		"{\"deny\": [\"a\"],\r\"DENY\": null}": `f:2: "DENY" is already set on line 1`,
		`{"servers": {"a": {}, "a": {}}}`:      `f:1: "a" is already set`,
		`{"servers": {"a": {"command": 1}}}`:   `f:1: "servers.a.command" must be text`,
		`{"maxSteps": "50"}`:                   `f:1: "maxSteps" must be a whole number`,
		`{"maxSteps": 1.5}`:                    `f:1: "maxSteps" must be a whole number`,
		`{"maxSteps": 1e99}`:                   `f:1: "maxSteps" must be a whole number`,
		`{"autoApprove": "false"}`:             `f:1: "autoApprove" must be true or false`,
		`[]`:                                   `f:1: the file must be an object`,
		"{\r\n\"a\": 1\r\n\"b\": 2}":           `f:3: expected a comma or } after the value on line 2`,
		"{\n\"a\": 1,\n\n":                     `f:2: expected a key in double quotes, but the file ends`,
		"{}\n{\"deny\": []}":                   `f:2: expected the end of the file`,
		`{“a”: 1}`:                             `f:1: expected a key in double quotes, but found '“'`,
		`{"a": sk-secret}`:                     `f:1: expected a value`,
		`{"a": [,]}`:                           `f:1: expected a value`,
		`{"a" 1}`:                              `f:1: expected a colon`,
		`{"a": "C:\Users\secret"}`:             `f:1: this text holds an unknown escape`,
		"{\"a\": \"secret\n}":                  `f:1: this text has no closing quote`,
		"{\"a\": \"\x1b\"}":                    `f:1: this text holds the control character '\x1b'`,
		"{}\n/* open":                          `f:2: this comment is never closed`,
		"\x00\x00\x00\x00":                     `f:1: expected a value`,
		strings.Repeat("[", 1e5):               `f:1: values are nested`,
	} {
		_, err := Decode("f", []byte(text), new(settings))
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestUnknownKeysWarnAndRawValuesAreStandard(t *testing.T) {
	var got settings
	warnings, err := Decode("f", []byte(`{"base_url": "x", "-": "y",
		"servers": {"a": {"cmd": 1}},
		"extra": {"k": {"z": [1, /* c */ 2,], "a": null,}, "n": null}}`), &got)
	want := []string{
		`f:1: unknown key "base_url" is ignored; did you mean "baseUrl"?`,
		`f:1: unknown key "-" is ignored`,
		`f:2: unknown key "servers.a.cmd" is ignored`,
	}
	if err != nil || !slices.Equal(warnings, want) {
		t.Errorf("got %q, %v", warnings, err)
	}
	if string(got.Extra["k"]) != `{"z":[1,2],"a":null}` || string(got.Extra["n"]) != "null" {
		t.Errorf("got %s", got.Extra)
	}
}

func TestLine(t *testing.T) {
	data := []byte("{\n\"a\": {\n\"b\": 1},\n\"Deny\": [\n\"x\",\n\"y\"]}")
	for path, want := range map[string]int{"a": 2, "a b": 3, "deny": 4, "deny y": 6, "deny 0": 5, "deny 2": 4, "deny z": 4, "a z": 1, "a b c": 1} {
		if got := Line(data, strings.Fields(path)...); got != want {
			t.Errorf("%s: line %d, want %d", path, got, want)
		}
	}
}

func TestSetKeepsOtherBytes(t *testing.T) {
	list := []string{"a", "b && c"}
	for _, c := range []struct {
		before, path string
		value        any
		after        string
	}{
		{"", "m", 1, "{\n  \"m\": 1\n}\n"},
		{"// c", "m", 1, "// c\n{\n  \"m\": 1\n}\n"},
		{"{}", "a b", 1, "{\n  \"a\": {\n    \"b\": 1\n  }\n}"},
		{`{"a":null}`, "a b", 1, "{\"a\":{\n  \"b\": 1\n}}"},
		{`{"a":"${T}"}`, "m", list, `{"a":"${T}", "m": ["a","b && c"]}`},
		{"\ufeff{ \"M\" /*a*/ : 0 /*b*/, } // \xe3", "m", 1, "\ufeff{ \"M\" /*a*/ : 1 /*b*/, } // \xe3"},
		{`{"/a/B": 0}`, "/a/b", 1, `{"/a/B": 0, "/a/b": 1}`},
		{"{\r\n\t\"a\": 0 // c\r\n}", "m", []int{1}, "{\r\n\t\"a\": 0, // c\r\n\t\"m\": [\r\n\t\t1\r\n\t]\r\n}"},
		{"{\n    \"a\": 0,\n}", "m", 1, "{\n    \"a\": 0,\n    \"m\": 1,\n}"},
		{"{ // c\n}", "m", 1, "{ // c\n  \"m\": 1\n}"},
		{"{\"m\": [\n  \"a\" // why\n]}", "m", list, "{\"m\": [\n  \"a\", // why\n  \"b && c\"\n]}"},
		{`{"m": ["a", /* why */ "b && c"]}`, "m", list, `{"m": ["a", /* why */ "b && c"]}`},
		{`{"m": ["a", "b"]}`, "m", []string{}, `{"m": []}`},
		{wide(binary.BigEndian, "\ufeff{/*😀*/\"m\":0}"), "m", "ã", wide(binary.BigEndian, "\ufeff{/*😀*/\"m\":\"ã\"}")},
	} {
		if got, err := Set([]byte(c.before), c.value, strings.Fields(c.path)...); string(got) != c.after {
			t.Errorf("%q: got %q, %v\nwant %q", c.before, got, err, c.after)
		}
	}
	for _, text := range []string{`{"m": 1`, `[]`, `{"m": 1, "M": 2}`} {
		if _, err := Set([]byte(text), 1, "m"); err == nil || !strings.HasPrefix(err.Error(), "line 1: ") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

// FuzzDecodeAndSet checks that standard JSON is read as encoding/json reads it, and that Set
// changes one key of whatever Decode accepts, adding a new one without removing a byte.
func FuzzDecodeAndSet(f *testing.F) {
	for _, text := range saved() {
		f.Add([]byte(text), "new")
	}
	f.Add([]byte(`{"_k": ["a" /* c */], "x": {"y": [true, -1e3]}}`), "a")
	f.Fuzz(func(t *testing.T, data []byte, item string) {
		if _, err := Decode("f", data, new(settings)); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Fatalf("no place in %v", err)
		}
		var got, want any
		_, err := Decode("f", data, &got)
		if utf8.Valid(data) && len(data) < maxDepth && json.Unmarshal(data, &want) == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, %v, want %v", got, err, want)
		}
		before := map[string]json.RawMessage{}
		if _, err := Decode("f", data, &before); err != nil {
			return
		}
		value := []string{"a", strings.ToValidUTF8(item, "")}
		changed, err := Set(data, value, "_k")
		if err != nil {
			t.Fatal(err)
		}
		after := map[string]json.RawMessage{}
		if _, err := Decode("f", changed, &after); err != nil {
			t.Fatalf("%q: %v", changed, err)
		}
		if _, replaced := before["_k"]; !replaced && len(before) > 0 && !isSubsequence(data, changed) {
			t.Fatalf("bytes were lost: %q", changed)
		}
		encoded, _ := marshal(value)
		before["_k"] = json.RawMessage(encoded)
		if !reflect.DeepEqual(before, after) {
			t.Fatalf("got %s, want %s", after, before)
		}
	})
}

func isSubsequence(part, whole []byte) (found bool) {
	for i := range part {
		if _, whole, found = bytes.Cut(whole, part[i:i+1]); !found {
			return false
		}
	}
	return true
}
