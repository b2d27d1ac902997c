package yaml

import (
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"testing"
)

// shape writes a map as ["map", key, value, ...] and a list as ["list", item, ...].
func shape(n Node) any {
	switch n.Kind {
	case Null:
		return nil
	case Text:
		return n.Text
	}
	items := []any{map[Kind]string{List: "list", Map: "map"}[n.Kind]}
	for _, item := range n.Items {
		if n.Kind == Map {
			items = append(items, item.Key)
		}
		items = append(items, shape(item))
	}
	return items
}

func sameShape(n Node, encoded string) bool {
	var want any
	return json.Unmarshal([]byte(encoded), &want) == nil && reflect.DeepEqual(shape(n), want)
}

func accepted() map[string]string {
	return map[string]string{
		"":                                                  `null`,
		"# c\n--- # c\na: 1\n...\n":                         `["map","a","1"]`,
		"a:\nb: ~\nc: 'null'":                               `["map","a",null,"b",null,"c","null"]`,
		"a: x#y http://h:1/ # c\r\n\"b c\" : -z":            `["map","a","x#y http://h:1/","b c","-z"]`,
		"a: one\n  - two\n\n  three\n# c\nb: 2":             `["map","a","one - two\nthree","b","2"]`,
		"a:\n  wrapped\n  text":                             `["map","a","wrapped text"]`,
		"a: 'it''s \\n\n  so # x'":                          `["map","a","it's \\n so # x"]`,
		`a: "\t\"\u00e3\x41\ud83d\ude00\\ " # c`:            `["map","a","\t\"ãA😀\\ "]`,
		"a: \"x \\\n  y  \n\n  z\"":                         `["map","a","x y\nz"]`,
		"a: |\n  x\n   # y\n\n\nb: |-\n  z\n":               `["map","a","x\n # y\n","b","z"]`,
		"a: >+ # c\n\n  x\n  y\n\n  z\n   w\n\n":            `["map","a","\nx y\nz\n w\n\n"]`,
		"- a: |1\n    x\n  b: >\n- c":                       `["list",["map","a"," x\n","b",""],"c"]`,
		"s:\n- t: a\n  p: b\n-\n  t: c\n- - d\nn: e":        `["map","s",["list",["map","t","a","p","b"],["map","t","c"],["list","d"]],"n","e"]`,
		"a: [x y, 'z', {k: v, \"q\":1, e: },\n  # c\n  []]": `["map","a",["list","x y","z",["map","k","v","q","1","e",null],["list"]]]`,
		"a: 1\nb:\t2\n\t\n":                                 `["map","a","1","b","2"]`,
	}
}

func refused() map[string]string {
	return map[string]string{
		"a: 1\nb: &x 2":                 "2: anchors",
		"a: 1\n*x : 2":                  "2: anchors",
		"a: !!str 1":                    "1: anchors",
		"%YAML 1.2\n---\na: 1":          "1: '%' is not supported",
		"? a\n: b":                      "1: '?' is not supported",
		"a: 1\n---\nb: 2":               "2: a file can hold only one document",
		"--- a: 1":                      "1: start the document",
		"a: 1\nb: 2\n'a': 3":            `3: "a" is already set on line 1`,
		"a: {b: 1,\n b: 2}":             `2: "b" is already set`,
		"a:\n\t- b":                     "2: a tab cannot indent",
		"a:\n  b: 1\n\tc: 2":            "3: a tab cannot indent",
		"a: Review: bugs":               "1: a colon inside plain text",
		"- prompt: x\n   type: explore": "2: a colon inside plain text",
		"a:\n    b: 1\n  c: 2":          "3: this line does not line up",
		"- a\nb: 1":                     "2: this line does not line up",
		"a: 1\nb:2":                     `2: expected "key: value"`,
		"just text":                     `1: expected "key: value"`,
		"a: \"x\nb: \"y\"":              "1: the quote on this line is never closed",
		"a: \"x\" y":                    `1: unexpected "y"`,
		`a: "C:\Users"`:                 "1: unknown escape",
		`a: "\ud83d"`:                   "1: unknown escape",
		"a: [b,\n c":                    "1: the bracket on this line is never closed",
		"a: {b\n :c}":                   `1: expected "key: value" between`,
		"a: [b: c]":                     "1: expected a comma or ]",
		"a: {p: one, two}":              `1: expected "key: value" between`,
		"a: > text":                     "1: text after | or >",
		"a: - b":                        "1: '-' is not supported",
		"a: 1\nb: \x1b[2J":              "2: the control character",
		strings.Repeat("[", 1000):       "1: values are nested",
		strings.Repeat("- ", 1000):      "1: values are nested",
	}
}

func TestSubsetIsRead(t *testing.T) {
	for text, want := range accepted() {
		if got, err := Parse(text); err != nil || !sameShape(got, want) {
			t.Errorf("%q: got %q, %v, want %s", text, shape(got), err, want)
		}
	}
}

func TestTheRestIsRefusedWithItsLine(t *testing.T) {
	for text, want := range refused() {
		if _, err := Parse(text); err == nil || !strings.HasPrefix(err.Error(), "line "+want) {
			t.Errorf("%.40q: got %v, want line %s", text, err, want)
		}
	}
}

func TestLineOf(t *testing.T) {
	root, err := Parse("# c\ns:\n  - t: a\n\n  - p: |\n      x\n    t: b\n")
	for path, want := range map[string]int{"s": 2, "s 0": 3, "s 1": 5, "s 1 t": 7, "s 1 none": 5} {
		if got := root.LineOf(strings.Fields(path)...); err != nil || got != want {
			t.Errorf("%s: line %d, %v, want %d", path, got, err, want)
		}
	}
}

func hasLineOf(err error, text string) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Line >= 1 && e.Line <= 1+strings.Count(text, "\n")+strings.Count(text, "\r")
}

// FuzzParse checks that every error has a real line, and that any text survives being quoted.
func FuzzParse(f *testing.F) {
	for _, seeds := range []map[string]string{accepted(), refused()} {
		for text := range seeds {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Parse(text); err != nil && !hasLineOf(err, text) {
			t.Fatalf("no line in %v", err)
		}
		text = strings.ToValidUTF8(text, "")
		if got, err := Parse("a: " + strconv.Quote(text)); err != nil || got.Items[0].Text != text {
			t.Fatalf("got %q, %v", shape(got), err)
		}
	})
}
