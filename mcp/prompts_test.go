package mcp

import (
	"fmt"
	"strings"
	"testing"
)

func weatherPrompt() Item {
	return Item{Name: "weather", arguments: []argument{{"city", true}, {"state", false}}}
}

func TestPromptArguments(t *testing.T) {
	for line, want := range map[string]string{
		"Oslo":                      `map[city:Oslo] ""`,
		`"New York" NY`:             `map[city:New York state:NY] ""`,
		"Natal Rio Grande do Norte": `map[city:Natal state:Rio Grande do Norte] ""`,
		`state=NY city='New York'`:  `map[city:New York state:NY] ""`,
		"state=NY New York":         `map[city:New York state:NY] ""`,
		`a=b 'unclosed`:             `map[city:a=b state:'unclosed] ""`,
		"state=NY":                  `error: "city" is missing: write /weather <city> [state]`,
	} {
		values, rest, err := weatherPrompt().bind(line)
		equal(t, outcome(fmt.Sprintf("%v %q", values, rest), err), want)
	}
	_, rest, _ := Item{}.bind(" in French ")
	equal(t, rest, "in French")
}

func FuzzPromptArguments(f *testing.F) {
	for _, seed := range []string{"", `"z z" state='z`, "city= state=z z", `'' '' z`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		values, rest, err := weatherPrompt().bind(line)
		if kept := values["city"] + values["state"] + rest; err == nil && strings.Count(kept, "z") != strings.Count(line, "z") {
			t.Fatalf("%q lost text: %q and %q", line, values, rest)
		}
	})
}
