package config

import "testing"

func TestExpand(t *testing.T) {
	getenv := func(name string) string { return map[string]string{"A": "${B}", "B": "b"}[name] }
	for text, want := range map[string]string{"${B}-${B}": "b-b", "${A}": "${B}", "$B ${": "$B ${", "${C}": "", "${C:-c}": "c"} {
		if got := Expand(text, getenv); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
