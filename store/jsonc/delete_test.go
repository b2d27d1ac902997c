package jsonc

import "testing"

func TestDelete(t *testing.T) {
	for before, want := range map[string]string{
		``:                                    ``,
		`{"s": ["x"]}`:                        `{"s": ["x"]}`,
		`{"s": {"x": {"a": 1}}}`:              `{"s": {}}`,
		`{"s": {"a": 1,"X": 2}}`:              `{"s": {"a": 1}}`,
		`{"s": {"x": 1 /*,*/,"a": 2}}`:        `{"s": { /*,*/"a": 2}}`,
		"{\"s\": {\"a\": 1, // a\n\"x\": 2}}": "{\"s\": {\"a\": 1 // a\n}}",
		"{\"s\": {\r\n \"a\": 1, // é\r\n \"x\": 2,\r\n \"b\": 3\r\n}}": "{\"s\": {\r\n \"a\": 1, // é\r\n \"b\": 3\r\n}}",
		"{\"s\": {\n \"a\": 1,\n \"x\": 2,\n}}":                         "{\"s\": {\n \"a\": 1,\n}}",
	} {
		if got, err := Delete([]byte(before), "s", "x"); string(got) != want || err != nil {
			t.Errorf("%q: got %q, %v", before, got, err)
		}
	}
	if _, err := Delete([]byte(`{"s": {"x": 1`), "s", "x"); err == nil {
		t.Error("a broken file was accepted")
	}
}

func TestDeleteUndoesSet(t *testing.T) {
	for name, text := range saved() {
		data, _ := Set([]byte(text), server{"c"}, "new")
		if data, err := Delete(data, "new"); string(data) != text || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, data, err, text)
		}
	}
}
