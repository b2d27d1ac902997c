package llm

import (
	"fmt"
	"strings"
	"testing"
)

func TestOddPricesAreUnknown(t *testing.T) {
	for price, known := range map[string]bool{
		`1e-6`: true, `0`: true, `"1e-6"`: true,
		`null`: false, `-1e-6`: false, `3`: false, `1e999`: false, `1e-300`: false, `"NaN"`: false, `"free"`: false, `{}`: false, `true`: false,
	} {
		for _, pair := range [][2]string{{price, "1e-6"}, {"1e-6", price}} {
			row := `{"data":[{"model_name":"m","model_info":{"mode":7,"max_input_tokens":-5,"input_cost_per_token":%s,"output_cost_per_token":%s}}]}`
			models, err := serve(t, answers(200, fmt.Sprintf(row, pair[0], pair[1]))).ModelInfo(t.Context())
			if err != nil || len(models) != 1 || (models[0].Price != nil) != known || models[0].Window != 0 {
				t.Errorf("%v: got %+v, %v", pair, models, err)
			}
		}
	}
}

var modelLists = map[string]string{
	"\ufeff" + `{"data":[{"id":"a"}]}`: "a:0 ",
	`{"object":"list","data":[{"id":"a","max_model_len":4096},{"id":"a","max_model_len":2048}]}`: "a:2048 ",
	`[{"id":"a","context_length":8192.0},7,{"id":"x/*"},{"id":"\u001b[2J"},{}]`:                  "a:8192 ",
	`{"object":"list","data":null}`: "",
	`{"data":[]}`:                   "",
	`{"data":[{"id":"a"},{"id"`:     "cut or damaged",
	`{"data":[{"id":"a"}`:           "cut or damaged",
	`{"status":"ok"}`:               "check baseUrl",
	`<!doctype html><p>Sign in`:     "sign-in page",
	``:                              "check baseUrl",
}

func TestModelLists(t *testing.T) {
	for body, want := range modelLists {
		models, err := serve(t, answers(200, body)).Models(t.Context())
		got := ""
		for _, m := range models {
			got += fmt.Sprintf("%s:%d ", m.ID, m.Window)
		}
		if err == nil && got != want || err != nil && (want == "" || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %q, %v; want %q", body, got, err, want)
		}
	}
}

func FuzzModelList(f *testing.F) {
	for body := range modelLists {
		f.Add(body)
	}
	f.Add(`{"data":[{"model_name":"m","model_info":{"input_cost_per_token":1e-6,"output_cost_per_token":0}}]}`)
	c := newClient(f, Config{BaseURL: "http://localhost"})
	f.Fuzz(func(t *testing.T, body string) {
		dog := c.watch(t.Context(), listWait)
		defer dog.stop()
		dog.body = strings.NewReader(body)
		models, _ := c.readModels(dog)
		for _, m := range models {
			if m.ID == "" || m.Window < 0 || m.Price != nil && !m.Price.Plausible() {
				t.Errorf("got %+v", m)
			}
		}
	})
}
