package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"crucible/agent/internal/call"
	"crucible/agent/internal/search"
)

type sample struct {
	Path   string  `json:"path" also:"file_path"`
	All    bool    `json:"replace_all"`
	Append bool    `json:"append"`
	Offset float64 `json:"offset"`
	Tasks  []int   `json:"tasks"`
}

func TestArgumentsAsSmallModelsWriteThem(t *testing.T) {
	for raw, want := range map[string]string{
		`{"file_path":"a","replace_all":"true","description":"why"}`: "{a true false 0 []}",
		`{"filePath":"a","replaceAll":"False","append":1}`:           "{a false true 0 []}",
		`{"offset":"5","tasks":"[1]","append":null,"cwd":null}`:      "{ false false 5 [1]}",
		`"{\"offset\":5.0}"`:           "{ false false 5 []}",
		`{"apend":true}`:               `is it "append"?`,
		`{"replace_al":true}`:          `is it "replace_all"?`,
		`{"paht":"a"}`:                 `is it "path"?`,
		`{"mode":"append"}`:            `no argument "mode"`,
		`{"path":"a","file_path":"b"}`: "mean the same",
		`{"append":"perhaps"}`:         "wrong type",
		`[]`:                           "JSON object",
	} {
		var args sample
		err := decode(json.RawMessage(raw), &args, true)
		if got := fmt.Sprint(args, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", raw, got)
		}
	}
	if err := decode(json.RawMessage(`{"mode":"x"}`), &sample{}, false); err != nil {
		t.Errorf("a read got %v", err)
	}
	for _, offset := range []string{`"5"`, "5.0"} {
		if _, err := Fetch().Decode(json.RawMessage(`{"url":"http://example.com","offset":` + offset + `}`)); err != nil {
			t.Error(err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(`{"filePath":"a","apend":"1","tasks":"[2]"}`)
	f.Fuzz(func(t *testing.T, raw string) {
		var read, written sample
		if decode(json.RawMessage(raw), &written, true) == nil {
			if err := decode(json.RawMessage(raw), &read, false); err != nil || fmt.Sprint(read) != fmt.Sprint(written) {
				t.Errorf("a call with effects took %v, and a read %v, %v", written, read, err)
			}
		}
	})
}

func TestPlaceholders(t *testing.T) {
	old := strings.Repeat("code\n", 20) + "# ... more to come ...\n"
	for want, lines := range map[bool][]string{
		true: {"# ... rest unchanged ...", "  // ... existing code ...", "/* rest of the file */", "<!-- remaining content unchanged -->",
			"... (97 more lines)", "// ...", "...", "# The rest remains the same", "[rest of file omitted]", "# … resto do arquivo …", "-- other tables unchanged"},
		false: {"# ... more to come ...", "function f(a, ...rest) {", "  ...rest,", "# Start the REST server", "print('more...')", "    ...", "// Other callers must lock."},
	} {
		for _, line := range lines {
			if err := checkCopied(old, "code\n"+line+"\n"); (err != nil) != want {
				t.Errorf("%q: got %v", line, err)
			}
		}
	}
}

// slowFolder has one file, and then takes until the end of the search.
type slowFolder struct{ call.Grant }

func (slowFolder) Stat() (fs.FileInfo, error) { return fstest.MapFS{}.Stat(".") }

func (slowFolder) Walk(ctx context.Context, _ search.Glob, visit func(search.Source)) search.Skipped {
	visit(search.Source{Path: "found"})
	<-ctx.Done()
	return search.Skipped{}
}

func TestSearchGivesWayAtItsDeadlineAndAdvisesOnlyTheModel(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	c, _ := glob().Decode(json.RawMessage(`{"pattern":"**"}`))
	result, err := c.Run(ctx, slowFolder{})
	if !strings.HasPrefix(result.Shown, "found\n[stopped at the time limit") || strings.Contains(result.Shown, "Narrow") || !strings.Contains(result.Text, "Narrow") || err != nil {
		t.Errorf("got %+v, %v", result, err)
	}
	_, err = glob().Decode(json.RawMessage(`{"pattern":1}`))
	if got := WithoutAdvice(err.Error(), err); got != `bad arguments: "pattern" has the wrong type` {
		t.Errorf("the user is shown %q", got)
	}
}
