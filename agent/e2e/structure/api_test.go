package structure

import (
	"flag"
	"go/types"
	"slices"
	"strings"
	"testing"
)

const apiFile = "testdata/api.txt"

var release = flag.Bool("release", false, "add today's exported names to "+apiFile+", when making a release")

// TestReleasedAPIStays holds that no released name goes or changes its type. New names pass.
func TestReleasedAPIStays(t *testing.T) {
	t.Parallel()
	listed := list(t)
	imports := listed.importer()
	var packages []*types.Package
	for path, pkg := range listed {
		if !isOurs(path) || pkg.Name == "main" || slices.Contains(strings.Split(path, "/"), "internal") {
			continue
		}
		imported, err := imports.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		packages = append(packages, imported)
	}
	released := readGolden(t, apiFile)
	current := describeAPI(packages, released)
	for _, line := range without(released, current) {
		name, _, _ := strings.Cut(line, ": ")
		now := slices.DeleteFunc(slices.Clone(current), func(other string) bool { return !strings.HasPrefix(other, name+": ") })
		t.Errorf("a released name is gone or has changed\nwas: %s\nnow: %s", line, strings.Join(now, "\n     "))
	}
	if *release && !t.Failed() {
		writeGolden(t, apiFile, "The exported Go API of the last release. No line may go or change.", current)
	}
}

// oneImport is an importer that knows a single package.
type oneImport struct{ *types.Package }

func (i oneImport) Import(string) (*types.Package, error) { return i.Package, nil }

func TestAPICheckTellsABreakFromAMove(t *testing.T) {
	t.Parallel()
	const event = "type Event struct{ Text string `json:\"text\"` }; func (Event) Next() *Event { return nil }; "
	const source = event + "type Same = Event; type Sink interface{ Show(Event) }; const Limit = 5; var Last Event; " +
		"func Send(to Sink, events ...Event) error { return nil }"
	inner := oneImport{check(t, module+"/internal/inner", "package inner; "+strings.ReplaceAll(event, "Event", "Moved"), nil).Package}
	describe := func(source string, released []string) []string {
		pkg := check(t, module+"/p", `package p; import "inner"; var _ inner.Moved; `+source, inner)
		return describeAPI([]*types.Package{pkg.Package}, released)
	}
	released := describe(source, nil)
	for _, c := range []struct{ name, old, new, broken string }{
		{"a move behind an alias", event, "type Event = inner.Moved; ", ""},
		{"a new name", "const", "func New() {}; const", ""},
		{"a new field", "{ Text", "{ Code int; Text", ""},
		{"a renamed parameter", "to Sink", "sink Sink", ""},
		{"a removed name", "var Last Event;", "", "p.Last"},
		{"a removed method", "Next", "next", "p.Event.Next"},
		{"a field's type", "Text string", "Text int", "p.Event.Text"},
		{"a field's tag", `"text"`, `"body"`, "p.Event.Text"},
		{"a constant's value", "= 5", "= 6", "p.Limit"},
		{"a parameter's type", "...Event", "[]Event", "p.Send"},
		{"a receiver", "(Event) Next", "(*Event) Next", "p.Event.Next"},
		{"a look-alike type", "Last Event", "Last inner.Moved", "p.Last"},
		{"an alias made a type", "Same = Event", "Same Event", "p.Same"},
		{"a wider interface", "Show(Event)", "Show(Event); Close()", "p.Sink"},
		{"no longer comparable", "{ Text", "{ parts []string; Text", "p.Event"},
	} {
		var broken []string
		for _, line := range without(released, describe(strings.Replace(source, c.old, c.new, 1), released)) {
			name, _, _ := strings.Cut(line, ": ")
			broken = append(broken, name)
		}
		if got := strings.Join(broken, " "); got != c.broken || !strings.Contains(source, c.old) {
			t.Errorf("%s: the check reports %q, want %q", c.name, got, c.broken)
		}
	}
}
