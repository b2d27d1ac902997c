package mcp

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func schemaCases() [][2]string {
	return [][2]string{
		{`null`, `{"properties":{},"type":"object"}`},
		{`{"type": "object", "properties": {"z": {}, "a": {}}, "required": ["z", "a"]}`, `{"type":"object","properties":{"z":{},"a":{}},"required":["z","a"]}`},
		{"{\"title\":\"p\xe3o\"}", `{"properties":{},"title":"p�o","type":"object"}`},
		{`{"type":["object","null"],"properties":null,"required":null}`, `{"properties":{},"type":"object"}`},
		{`{"properties":{"n":{"type":"integer","maximum":9007199254740993}},"required":["n"],"title":"T"}`,
			`{"properties":{"n":{"maximum":9007199254740993,"type":"integer"}},"required":["n"],"title":"T","type":"object"}`},
		{`{"oneOf":[{"properties":{"op":{"const":1},"a":{}},"required":["a"]},{"properties":{"op":{"const":2},"a":{}}},{"properties":{"op":{"const":3}}}]}`,
			`{"properties":{"a":{},"op":{"anyOf":[{"const":1},{"const":2},{"const":3}]}},"type":"object"}`},
		{`{"required":["a"],"allOf":[{"properties":{"a":{},"b":{}},"required":["b","a"]}],"not":{}}`,
			`{"properties":{"a":{},"b":{}},"required":["a","b"],"type":"object"}`},
		{`{"$ref":"#/$defs/A","$defs":{"A":{"$ref":"#/$defs/A","properties":{"a":{}}}}}`,
			`{"$defs":{"A":{"$ref":"#/$defs/A","properties":{"a":{}}}},"properties":{"a":{}},"type":"object"}`},
		{`{"properties":{"list":{"anyOf":[{"type":"array"}]},"s":{"type":"str","required":true},"any":true,"far":{"$ref":"https://example.com/s"},"type":{}}}`,
			`{"properties":{"any":{},"far":{},"list":{"anyOf":[{"items":{},"type":"array"}]},"s":{},"type":{}},"type":"object"}`},
		{`{"type":"string"}`, "error: its schema does not describe an object"},
		{`[]`, "error: its schema does not describe an object"},
		{strings.Repeat(`{"items":`, 50) + "{}" + strings.Repeat("}", 50), "error: its schema is nested too deeply"},
	}
}

func TestModelSchema(t *testing.T) {
	for _, test := range append(schemaCases(), [2]string{`{"title":"` + strings.Repeat("x", maxSchema) + `"}`, "error: its schema is larger than 128 KB"}) {
		got, err := modelSchema([]byte(test[0]))
		equal(t, outcome(string(got), err), test[1])
	}
}

func FuzzModelSchema(f *testing.F) {
	for _, test := range schemaCases() {
		f.Add([]byte(test[0]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		safe, err := modelSchema(data)
		if err != nil {
			return
		}
		root := decodeAs[schema](safe)
		if keyword[string](root, "type") != "object" || keyword[schema](root, "properties") == nil || root["anyOf"] != nil || root["oneOf"] != nil || root["allOf"] != nil {
			t.Fatalf("%s became %s", data, safe)
		}
		findMarks(decodeAs[schema](data))
	})
}

func TestNamesAreSafeDistinctAndStable(t *testing.T) {
	long := strings.Repeat("long", 30)
	pairs := [][2]string{{"s", "a_b"}, {"s", "a.b"}, {"s", "a/b"}, {"my server", "ação"}, {"s", long + "1"}, {"s", long + "2"}, {"a__b", "c"}, {"a", "b__c"}}
	assign := func() (names []string) {
		var items []Item
		for _, pair := range pairs {
			items = append(items, Item{Server: pair[0], Remote: pair[1]})
		}
		assignNames(items)
		for _, item := range items {
			names = append(names, item.Name)
		}
		return names
	}
	names := assign()
	equal(t, names[0], "mcp__s__a_b")
	equal(t, names[3], "mcp__my_server__a__o")
	safe := regexp.MustCompile(`^mcp__[\w-]{1,59}$`)
	for i, name := range names {
		if !safe.MatchString(name) || slices.Index(names, name) != i {
			t.Errorf("%q is named %q", pairs[i], name)
		}
	}
	slices.Reverse(pairs)
	slices.Reverse(names)
	equal(t, fmt.Sprint(assign()), fmt.Sprint(names))
}

func TestMarkedArgumentsBecomeHeaders(t *testing.T) {
	found, err := findMarks(decodeAs[schema]([]byte(`{"properties":{
		"s":{"type":"string","x-mcp-header":"S"}, "b":{"type":"boolean","x-mcp-header":"B"},
		"o":{"properties":{"n":{"type":"integer","x-mcp-header":"N"}}}, "x-mcp-header":{"type":"string"}}}`)))
	equal(t, err, nil)
	for args, want := range map[string]string{
		`{"s":"plain text","b":false,"o":{"n":12000000000}}`: "map[Mcp-Param-B:[false] Mcp-Param-N:[12000000000] Mcp-Param-S:[plain text]]",
		`{"s":"","b":null}`:       "map[Mcp-Param-S:[]]",
		`{"s":"a\r\nb"}`:          "map[Mcp-Param-S:[=?base64?YQ0KYg==?=]]",
		`{"s":" é"}`:              "map[Mcp-Param-S:[=?base64?IMOp?=]]",
		`{"s":"=?base64?YQ==?="}`: "map[Mcp-Param-S:[=?base64?PT9iYXNlNjQ/WVE9PT89?=]]",
	} {
		equal(t, fmt.Sprint(found.headers([]byte(args))), want)
	}
	for _, properties := range []string{
		`"a":{"type":"string","x-mcp-header":""}`,
		`"a":{"type":"string","x-mcp-header":"A B"}`,
		`"a":{"type":"number","x-mcp-header":"A"}`,
		`"a":{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"}`,
		`"a":{"items":{"properties":{"b":{"type":"string","x-mcp-header":"A"}}}}`,
	} {
		if _, err := findMarks(decodeAs[schema]([]byte(`{"properties":{` + properties + `}}`))); err == nil {
			t.Errorf("%s was accepted", properties)
		}
	}
}
