package edit

import (
	"strings"
	"testing"
)

func TestTheReleasedFunctionsStillWork(t *testing.T) {
	const file = "p\xE3o\r\n"
	if text, _, err := (Edit{Old: "pão", New: "pé", Limit: 100}).Apply(file); text != "p\xE9\r\n" {
		t.Errorf("Apply gave %q, %v", text, err)
	}
	if text, err := Continuation(file, "é\n"); text != "\xE9\r\n" {
		t.Errorf("Continuation gave %q, %v", text, err)
	}
	if note := Dropped(file, "é\n"); !strings.Contains(note, "CRLF line ends and Latin-1 text") {
		t.Errorf("Dropped gave %q", note)
	}
}
