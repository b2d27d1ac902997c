package history

import "testing"

func TestNextAction(t *testing.T) {
	for reply, want := range map[string]string{
		"**Done:** a\n**Next:** run the tests":              "run the tests",
		"**Feito:**\n- a\n\n**Próximo:**\n\nRefatorar.\nOk": "Refatorar.",
		"**Next**: first\r\n\r\n- **Next:** last\r\n":       "last",
		"```\n**Next:** in code\n```":                       "",
		"Next: not bold":                                    "",
		"**Next:**":                                         "",
	} {
		if got := NextAction(reply); got != want {
			t.Errorf("%q: got %q, want %q", reply, got, want)
		}
	}
}
