package tools

import (
	"os"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// filesWorld has a model that makes these calls in each run, and then answers.
func filesWorld(t testing.TB, calls ...llmtest.Reply) *harness.World {
	return harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		if made := len(filesResults(r)); made < len(calls) {
			return calls[made]
		}
		return llmtest.Text("done")
	})
}

func filesResults(r llmtest.Request) (results []string) {
	for _, message := range r.Messages {
		if message.Role == "tool" {
			results = append(results, message.Content)
		}
	}
	return results
}

// filesTold returns the results of the latest run, whole, as the model got them.
func filesTold(w *harness.World) []string {
	requests := w.Server.Requests()
	return filesResults(requests[len(requests)-1])
}

func TestFilesFindReadAndEdit(t *testing.T) {
	t.Parallel()
	w := filesWorld(t,
		harness.CallWith("glob", "pattern", "**/*.ini"),
		harness.CallWith("grep", "pattern", "^port", "glob", "*.ini"),
		harness.CallWith("read_file", "path", "são/app.ini"),
		harness.CallWith("edit_file", "path", "são/app.ini", "old_string", "port=1\n# pão", "new_string", "port=2\nhost=$1\n# pão"),
		harness.CallWith("write_file", "path", "são/app.ini"),
	)
	w.Write(".gitignore", "/old\n")
	w.Write("old/app.ini", "port=0\n")
	w.Write("são/app.ini", "port=1\r\n# p\xE3o")
	w.Run("-p", "change the port", "--allow", "write(**)").Succeeded()
	told := filesTold(w)
	harness.Lacks(t, told[0]+told[1], "old/")
	for i, want := range []string{"são/app.ini", "são/app.ini:1:port=1", "2\t# pão", "1 replacement", `"content" is required`} {
		harness.Contains(t, told[i], want)
	}
	if got := w.Read("são/app.ini"); got != "port=2\r\nhost=$1\r\n# p\xE3o" {
		t.Errorf("the file holds %q", got)
	}
}

func TestFilesSearchKeepsToDenyRules(t *testing.T) {
	t.Parallel()
	w := filesWorld(t,
		harness.CallWith("grep", "pattern", "TOKEN"),
		harness.CallWith("grep", "pattern", "TOKEN", "path", "link"),
		harness.CallWith("glob", "pattern", "../project/**"),
	)
	w.Write("api/.env", "TOKEN=hunter2\n")
	w.Write("api/main.go", "// needs TOKEN\n")
	if err := os.Symlink("api/.env", w.Path("link")); err != nil {
		t.Fatal(err)
	}
	w.Run("-p", "search", "--deny", "read(**/.env)").Succeeded()
	told := filesTold(w)
	harness.Contains(t, told[0], "api/main.go:1:", "1 file hidden")
	harness.Contains(t, told[1], "permission denied")
	harness.Contains(t, told[2], "api/main.go", "1 file hidden")
	harness.Lacks(t, told[0]+told[1]+told[2], "hunter2")
}

func TestFilesOverwriteSparesAChangeMadeMeanwhile(t *testing.T) {
	t.Parallel()
	read, overwrite := harness.CallWith("read_file", "path", "notes"), harness.CallWith("write_file", "path", "notes", "content", "mine\n")
	w := filesWorld(t, read, harness.Shell("echo theirs >> notes"), overwrite, read, overwrite)
	w.Write("notes", "first\n")
	w.Run("-p", "rewrite", "--auto-approve").Succeeded()
	told := filesTold(w)
	harness.Contains(t, told[2], "changed since you read it")
	harness.Contains(t, told[3], "2\ttheirs")
	harness.Contains(t, w.Read("notes"), "mine")
}
