package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"crucible/perm"
)

// A workspace is a project folder with the file tools on it.
type workspace struct {
	*testing.T
	dir   string
	tools []Tool
}

// newWorkspace takes names and contents in turn.
func newWorkspace(t *testing.T, files ...string) workspace {
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := workspace{T: t, dir: home + "/project"}
	w.must(os.Mkdir(w.dir, 0o755))
	for pair := range slices.Chunk(files, 2) {
		w.put(pair[0], pair[1])
	}
	w.tools = append(Files{
		Roots: perm.NewRoots(w.dir, "", home),
		Hides: func(path string) bool { return strings.HasSuffix(path, ".env") },
		Keep: func(name string, content []byte) (string, error) {
			return home + "/kept", os.WriteFile(home+"/kept", content, 0o600)
		},
	}.Tools(), Fetch(nil, "crucible/test"))
	return w
}

func (w workspace) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w workspace) put(name, content string) {
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	w.must(os.WriteFile(w.path(name), []byte(content), 0o644))
}

func (w workspace) holds(name, want string) {
	w.Helper()
	if got, err := os.ReadFile(w.path(name)); err != nil || string(got) != want {
		w.Errorf("%s holds %.200q, %v; want %.200q", name, got, err, want)
	}
}

func (w workspace) prepare(name, args string) (Action, error) {
	return w.tools[slices.IndexFunc(w.tools, func(t Tool) bool { return t.Name == name })].Prepare(json.RawMessage(args))
}

// call returns what the model would be told, after "error: " for a failure.
func (w workspace) call(name, args string) string {
	w.Helper()
	action, err := w.prepare(name, args)
	var result Result
	if err == nil {
		result, err = action.Run(w.Context())
	}
	if err != nil {
		result = Result{Text: err.Error(), Failed: true}
	}
	if len(result.Text) > MaxResult+300 {
		w.Errorf("%s gave %d bytes", name, len(result.Text))
	}
	if result.Failed {
		return "error: " + result.Text
	}
	return result.Text
}

func (w workspace) gives(name, args, want string) {
	w.Helper()
	if got := w.call(name, args); got != want {
		w.Errorf("%s %.200s:\ngot  %.600q\nwant %q", name, args, got, want)
	}
}

func (w workspace) says(name, args string, parts ...string) {
	w.Helper()
	got := w.call(name, args)
	for _, part := range parts {
		if !strings.Contains(got, part) {
			w.Errorf("%s %.200s: %q is not in %.600q", name, args, part, got)
		}
	}
}

func TestFileToolDefinitionsAreSmall(t *testing.T) {
	size := 0
	for _, tool := range newWorkspace(t).tools {
		if size += len(tool.Description) + len(tool.Schema); !json.Valid(tool.Schema) {
			t.Errorf("%s has a broken schema", tool.Name)
		}
	}
	if size > 3300 {
		t.Errorf("they take %d bytes of every request", size)
	}
}

func TestReadFile(t *testing.T) {
	w := newWorkspace(t, "a", "\uFEFFone\r\np\xE3o\n\nlast", "empty", "", "bin", "ELF\x00", "wide", "\xFF\xFEa\x00", "d/são josé", "x\n")
	const foreign = "\n[the file is not UTF-8, and its encoding is unknown: it is shown as Latin-1, which may be wrong]"
	w.gives("read_file", `{"path":"a"}`, "1\tone\n2\tpão\n3\t\n4\tlast"+foreign)
	w.gives("read_file", `{"path":"a","offset":2,"limit":1}`, "2\tpão"+foreign+"\n[cut: lines 2-2 of 4. Use offset=3 for more]")
	w.gives("read_file", `{"path":"a","offset":4,"limit":1}`, "4\tlast")
	w.gives("read_file", `{"path":"a","offset":"4","limit":1.0}`, "4\tlast")
	w.gives("read_file", `{"path":"a","offset":4,"limit":1e30}`, "4\tlast")
	w.says("read_file", `{"path":"a","offset":"four"}`, "error: ", `"offset" has the wrong type`)
	w.gives("read_file", `{"path":"empty"}`, "[the file is empty]")
	w.says("read_file", `{"path":"a","offset":9}`, "error: ", "it has 4 lines")
	w.gives("read_file", `{"path":"a","offset":-1}`, "4\tlast")
	w.says("read_file", `{"path":"a","limit":-1}`, "error: ", "negative")
	w.says("read_file", `{"path":"bin"}`, "binary file of 4 bytes")
	w.says("read_file", `{"path":"wide"}`, "UTF-16")
	w.says("read_file", `{"path":"d"}`, "directory")
	w.says("read_file", `{"path":"d/none"}`, "cannot read d/none: no such file")
	w.says("read_file", `{}`, `"path" is required`)
	for _, folder := range []string{"d", "./d", "~/project/d", w.path("d"), "d/../d"} {
		w.gives("read_file", `{"path":"`+folder+`/são josé"}`, "1\tx")
	}
	for args, partial := range map[string]bool{`{"path":"a","limit":4}`: false, `{"path":"a","limit":3}`: true, `{"path":"a","offset":2}`: true} {
		action, _ := w.prepare("read_file", args)
		if result, _ := action.Run(t.Context()); result.Partial != partial {
			t.Errorf("%s: Partial is %v", args, result.Partial)
		}
	}
}

func TestReadingOnFromEachCutGivesEveryLine(t *testing.T) {
	var content, want, got strings.Builder
	for i := range 400 {
		line := strings.Repeat("é", i*i%997) + "\n"
		content.WriteString(line)
		fmt.Fprintf(&want, "%d\t%s", i+1, line)
	}
	w := newWorkspace(t, "a", content.String())
	for offset, cut := "1", true; cut; {
		var text, note string
		text, note, cut = strings.Cut(w.call("read_file", `{"path":"a","offset":`+offset+`}`), "\n[cut")
		got.WriteString(text + "\n")
		_, offset, _ = strings.Cut(strings.TrimSuffix(note, " for more]"), "offset=")
	}
	if got.String() != want.String() {
		t.Errorf("got %d bytes, want %d", got.Len(), want.Len())
	}
}

func TestLargeFilesAndLines(t *testing.T) {
	long := strings.Repeat("x", 70_000)
	w := newWorkspace(t, "log", strings.Repeat("entry\n", 2000), "bin", "",
		"lines", long+"\nneedle 1\n"+long+" needle 2 "+long[:5000]+"\n"+long+long+" needle 3 "+long+"\nneedle 4")
	w.must(os.Truncate(w.path("log"), 500<<20))
	w.must(os.Truncate(w.path("bin"), 500<<20))
	w.says("read_file", `{"path":"log","limit":20}`, "20\tentry\n[cut: lines 1-20 of a file of 524288000 bytes. Use offset=21")
	w.says("read_file", `{"path":"bin"}`, "binary file")
	w.says("read_file", `{"path":"lines"}`, "x… [line cut: it has 70001 bytes", "\n2\tneedle 1\n", "\n5\tneedle 4")
	w.says("grep", `{"pattern":"needle \\d","path":"lines"}`,
		"lines:2:needle 1\nlines:3:…x", "x needle 2 x", "x…\nlines:4:…x", "x needle 3 x", "x…\nlines:5:needle 4")
	w.says("edit_file", `{"path":"log","old_string":"a","new_string":"b"}`, "above 32 MB")
	w.says("write_file", `{"path":"log","content":""}`, "above 32 MB")
	w.gives("write_file", `{"path":"log","content":"more","append":true}`, "Appended 4 bytes to log.")
}

func TestSpecialFilesNeverBlock(t *testing.T) {
	w := newWorkspace(t, "a", "hit\n")
	w.must(syscall.Mkfifo(w.path("pipe"), 0o644))
	w.must(syscall.Mkfifo(w.path(".gitignore"), 0o644))
	w.must(os.Symlink("/dev/zero", w.path("zero")))
	for name, kind := range map[string]string{"pipe": "FIFO", "zero": "device"} {
		w.says("read_file", `{"path":"`+name+`"}`, kind)
		w.says("grep", `{"pattern":"x","path":"`+name+`"}`, kind)
		w.says("write_file", `{"content":"x","path":"`+name+`"}`, kind)
	}
	w.gives("grep", `{"pattern":"hit"}`, "a:1:hit")
}

func TestListAndSearch(t *testing.T) {
	w := newWorkspace(t, ".gitignore", "out/\n", ".git/HEAD", "hit", "out/x.go", "hit", ".env", "hit", "bin", "hit\x00",
		"a.go", "1\nhit\n3\n4\n5\nHit\r\n", "a/b.txt", "\uFEFFhit p\xE3o", "../other/c.go", "hit")
	w.must(os.Symlink("../other", w.path("link")))
	const hidden, ignored = "\n[1 file hidden by a permission rule]", "\n[.gitignore excluded 1 path; to search one, give it as path]"
	w.gives("ls", `{}`, ".git/\n.gitignore\t5\na/\na.go\t17\nbin\t4\nlink -> ../other\nout/"+hidden)
	w.says("ls", `{"path":"a.go"}`, "not a folder")
	w.gives("grep", `{"pattern":"^hit"}`, "a.go:2:hit\na/b.txt:1:hit pão"+
		"\n[some lines are not UTF-8: their encoding is unknown, and they are shown as Latin-1]"+hidden+ignored+"\n[skipped 1 binary file]")
	w.gives("grep", `{"pattern":"hit$","ignore_case":true,"context":1,"glob":"*.go"}`, "a.go-1-1\na.go:2:hit\na.go-3-3\n--\na.go-5-5\na.go:6:Hit"+ignored)
	w.gives("grep", `{"pattern":"pão","path":"a"}`, "a/b.txt:1:hit pão")
	w.gives("grep", `{"pattern":"\\r$","path":"a.go"}`, "a.go:6:Hit\r")
	w.gives("grep", `{"pattern":"hit","path":"out"}`, "out/x.go:1:hit")
	w.gives("grep", `{"pattern":"none","path":"a"}`, "No matches.")
	w.says("grep", `{"pattern":"hit","path":"bin"}`, "binary")
	w.says("grep", `{"pattern":"f("}`, "error: ", "missing closing )", "RE2")
	w.says("grep", `{"pattern":"x","path":"none"}`, "error: ", "no such file")
	w.says("grep", `{"pattern":"hit","glob":"*.go,*.txt"}`, "glob selects no file")
	w.says("grep", `{"pattern":"hit\n3"}`, "cannot span lines")
	w.gives("grep", `{"pattern":"none","path":"a","glob":"*.txt"}`, "No matches.")

	w.says("glob", `{"pattern":"**.txt"}`, "a/b.txt")
	w.says("glob", `{"pattern":"./a//*"}`, "a/b.txt")
	w.says("glob", `{"pattern":"[id]/*"}`, "No matches.", `\[`)
	w.gives("glob", `{"pattern":"**"}`, ".gitignore\na.go\na/b.txt\nbin"+hidden+ignored)
	w.gives("glob", `{"pattern":"*.txt","path":"a"}`, "a/b.txt")
	w.says("glob", `{"pattern":"*.txt"}`, "No matches.", "**/")
	for _, pattern := range []string{"../other/*.go", "~/other/", w.dir + "/../other/c.go"} {
		args := `{"pattern":"` + pattern + `"}`
		w.gives("glob", args, "~/other/c.go")
		if action, _ := w.prepare("glob", args); action.Request.Target != w.path("../other") {
			t.Errorf("%s is judged as %s", pattern, action.Request.Target)
		}
	}
}

func TestLongListingsAreCut(t *testing.T) {
	w := newWorkspace(t)
	for i := range 150 {
		w.put(fmt.Sprintf("%0240d", i), "hit\n")
	}
	w.says("ls", `{}`, "[cut: 27 more entries")
	w.says("glob", `{"pattern":"*"}`, "[cut: 26 more")
	w.says("grep", `{"pattern":"hit"}`, "[cut: ")
}

func TestCancelledCallsDoNothing(t *testing.T) {
	w := newWorkspace(t, "a", "x")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, args := range map[string]string{
		"read_file": `{"path":"a"}`, "grep": `{"pattern":"x"}`, "glob": `{"pattern":"*"}`, "write_file": `{"path":"a","content":""}`,
	} {
		action, _ := w.prepare(name, args)
		if _, err := action.Run(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	w.holds("a", "x")
}
