package update

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"crucible/store"
)

func TestCheck(t *testing.T) {
	for answer, want := range map[string]string{
		`{"version":"1.10.0"}`:          "1.10.0",
		`{"tag_name":"v2.0.0"}`:         "2.0.0",
		`{"version":"1.5.0"}`:           "",
		`{"version":"1.4.9"}`:           "",
		`{"version":"2.0.0-rc1"}`:       "",
		`{"version":"9.9.9\u001b[31m"}`: "",
		`<html>`:                        "",
	} {
		asked := 0
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			asked++
			fmt.Fprint(w, answer)
		}))
		cache, start := store.Home(t.TempDir()).UpdateCache(), time.Now()
		for hours, wantAsked := range []int{0: 1, 23: 1, 24: 2} {
			if wantAsked == 0 {
				continue
			}
			got := Check(t.Context(), server.URL, "1.5.0", cache, start.Add(time.Duration(hours)*time.Hour))
			if got != want || asked != wantAsked {
				t.Errorf("%s after %d h: got %q from %d requests, want %q from %d", answer, hours, got, asked, want, wantAsked)
			}
		}
		server.Close()
	}
}
