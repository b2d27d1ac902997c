package charset

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestLenient(t *testing.T) {
	if got := string(Lenient([]byte("é p\xE3o \x80 \uFFFD"))); got != "é pão € \uFFFD" {
		t.Errorf("got %q", got)
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("p\xE3o \x93\x81\xFF 日本", uint8(10))
	f.Fuzz(func(t *testing.T, data string, limit uint8) {
		text := string(Decode([]byte(data)))
		if back, fits := Encode(text, data); back != data || !fits {
			t.Errorf("came back as %q", back)
		}
		if part := Cut(text, int(limit)); len(part) > int(limit) || !utf8.ValidString(part) || !strings.HasPrefix(text, part) {
			t.Errorf("cut to %q", part)
		}
		if !utf8.Valid(Lenient([]byte(data))) {
			t.Error("Lenient left invalid text")
		}
	})
}
