package schema

import (
	"encoding/json"
	"strings"
	"testing"
)

var keywords = []struct{ schema, fits, misfit, fault string }{
	{`{"type":"integer"}`, `2.0`, `2.5`, "$ must be of type integer"},
	{`{"type":["string","null"]}`, `null`, `false`, "string or null"},
	{`{"enum":[1,{"a":[]}]}`, `{"a":[]}`, `"1"`, `one of [1 {"a":[]}]`},
	{`{"const":null}`, `null`, `0`, "be null"},
	{`{"pattern":"^\\d+"}`, `"1a"`, `"a1"`, `pattern ^\d+`},
	{`{"minimum":0}`, `0`, `-1`, "at least 0"},
	{`{"maximum":0}`, `"no number"`, `0.1`, "at most 0"},
	{`{"exclusiveMinimum":1}`, `1.5`, `1`, "above 1"},
	{`{"exclusiveMaximum":1}`, `0`, `1`, "below 1"},
	{`{"minLength":2}`, `"ab"`, `"é"`, "at least 2 characters"},
	{`{"maxLength":2}`, `"日本"`, `"abc"`, "at most 2 characters"},
	{`{"minItems":1}`, `[0]`, `[]`, "at least 1 items"},
	{`{"maxItems":0}`, `[]`, `[0]`, "at most 0 items"},
	{`{"minProperties":1}`, `{"a":0}`, `{}`, "at least 1 properties"},
	{`{"maxProperties":0}`, `{}`, `{"a":0}`, "at most 0 properties"},
	{`{"required":["a","b"]}`, `{"a":null,"b":0}`, `{"A":0}`, `"a"; $ must have the property "b"`},
	{`{"properties":{"format":true},"additionalProperties":false}`, `{"format":0}`, `{"b":0}`, `$["b"] must not be there`},
	{`{"additionalProperties":{"items":{"type":"boolean"}}}`, `{"a":[true]}`, `{"a":[true,0]}`, `$["a"][1] must be of type boolean`},
	{`{"anyOf":[{"type":"null"},{"required":["a"]}]}`, `{"a":0}`, `{}`, `type null, or $ must have the property "a"`},
	{`{"$ref":"#/$defs/a~1b%20c","maximum":5,"$defs":{"a/b c":{"minimum":3}}}`, `4`, `2`, "at least 3"},
	{`{"type":"array","items":{"$ref":"#"}}`, `[[],[[]]]`, `[[1]]`, "$[0][0] must be of type array"},
	{`{"anyOf":[{"$ref":"#"},{"type":"null"}]}`, `null`, `0`, "type null"},
	{`{"items":{"$ref":"#"}}`, `[]`, strings.Repeat("[", 5000) + strings.Repeat("]", 5000), "too deeply"},
	{`{"$schema":"x","title":"t","description":"d","default":{"oneOf":1}}`, `12345678901234567890`, `{} {}`, "not one JSON value"},
	{
		`{"anyOf":[{"items":{"$ref":"#"},"type":"array"},{"items":{"$ref":"#"},"minItems":1,"type":"array"}]}`,
		`[[]]`, strings.Repeat("[", 100) + "0" + strings.Repeat("]", 100), "type array",
	},
}

func TestKeywords(t *testing.T) {
	for _, c := range keywords {
		s, err := Parse([]byte(c.schema))
		if err != nil {
			t.Fatalf("%s: %v", c.schema, err)
		}
		if got, err := s.Fit(c.fits); got != c.fits || err != nil {
			t.Errorf("%s: %s gave %q, %v", c.schema, c.fits, got, err)
		}
		if _, err := s.Fit(c.misfit); err == nil || !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: %.40s gave %v, want %s", c.schema, c.misfit, err, c.fault)
		}
	}
}

func TestAnswerInACodeBlock(t *testing.T) {
	s, _ := Parse([]byte("true"))
	for answer, want := range map[string]string{
		"Here:\r\n```JSON\r\n{\r\n \"a\": 1\r\n}\r\n```\r\n": `{"a":1}`,
		"```\n[\"```\"]\n```":                                "[\"```\"]",
		"\"```1```\"":                                        "\"```1```\"",
		"The answer is 4.":                                   "",
	} {
		if got, _ := s.Fit(answer); got != want {
			t.Errorf("%q: got %q, want %q", answer, got, want)
		}
	}
}

var refused = map[string]string{
	`{"oneOf":[]}`: `unsupported keyword "oneOf"`,
	`{"$defs":{"unused":{"items":{"format":"uri"}}}}`: `unsupported keyword "format"`,
	`{"never":true}`:            `unsupported keyword "never"`,
	`{"type":"text"}`:           `"text" is no type`,
	`{"items":[{}]}`:            "Items cannot be of type array",
	`{"exclusiveMinimum":true}`: "ExclusiveMinimum cannot be of type bool",
	`{"pattern":"(?=a)"}`:       "(?=",
	`{"properties":{"a":null}}`: "#/properties/a: a schema must be",
	`{"$ref":"other.json#/a"}`:  `"other.json#/a" leads to no schema`,
	`{"$ref":"#"}`:              "leads to no schema",
	`[]`:                        "a schema cannot be of type array",
	`null`:                      "a schema must be",
}

func TestSchemasThatAreRefused(t *testing.T) {
	for schema, want := range refused {
		if _, err := Parse([]byte(schema)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", schema, err, want)
		}
	}
}

func FuzzFit(f *testing.F) {
	for _, c := range keywords {
		f.Add(c.schema, c.fits)
	}
	f.Fuzz(func(t *testing.T, schema, answer string) {
		if s, err := Parse([]byte(schema)); err == nil {
			if value, err := s.Fit(answer); err == nil && !json.Valid([]byte(value)) {
				t.Errorf("%q passed", value)
			}
		}
	})
}
