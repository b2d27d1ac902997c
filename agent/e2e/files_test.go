package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"crucible/llm/llmtest"
)

// filesCall is a reply that calls a tool with arguments given as names and values in turn.
func filesCall(tool string, arguments ...any) llmtest.Reply {
	object := map[string]any{}
	for pair := range slices.Chunk(arguments, 2) {
		object[pair[0].(string)] = pair[1]
	}
	encoded, _ := json.Marshal(object)
	return llmtest.Call(tool, string(encoded))
}

// filesWorld has a model that makes these calls in each run, and then answers.
func filesWorld(t testing.TB, calls ...llmtest.Reply) *world {
	return newWorld(t, func(r llmtest.Request) llmtest.Reply {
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
func filesTold(w *world) []string {
	requests := w.Server.Requests()
	return filesResults(requests[len(requests)-1])
}

func TestFilesFindReadAndEdit(t *testing.T) {
	t.Parallel()
	w := filesWorld(t,
		filesCall("glob", "pattern", "**/*.ini"),
		filesCall("grep", "pattern", "^port", "glob", "*.ini"),
		filesCall("read_file", "path", "são/app.ini"),
		filesCall("edit_file", "path", "são/app.ini", "old_string", "port=1\n# pão", "new_string", "port=2\nhost=$1\n# pão"),
		filesCall("write_file", "path", "são/app.ini"),
	)
	w.write(".gitignore", "/old\n")
	w.write("old/app.ini", "port=0\n")
	w.write("são/app.ini", "port=1\r\n# p\xE3o")
	w.run("-p", "change the port", "--allow", "write(**)").succeeded()
	told := filesTold(w)
	lacks(t, told[0]+told[1], "old/")
	for i, want := range []string{"são/app.ini", "são/app.ini:1:port=1", "2\t# pão", "1 replacement", `"content" is required`} {
		contains(t, told[i], want)
	}
	if got := w.read("são/app.ini"); got != "port=2\r\nhost=$1\r\n# p\xE3o" {
		t.Errorf("the file holds %q", got)
	}
}

func TestFilesSearchKeepsToDenyRules(t *testing.T) {
	t.Parallel()
	w := filesWorld(t,
		filesCall("grep", "pattern", "TOKEN"),
		filesCall("grep", "pattern", "TOKEN", "path", "link"),
		filesCall("glob", "pattern", "../project/**"),
	)
	w.write("api/.env", "TOKEN=hunter2\n")
	w.write("api/main.go", "// needs TOKEN\n")
	if err := os.Symlink("api/.env", w.path("link")); err != nil {
		t.Fatal(err)
	}
	w.run("-p", "search", "--deny", "read(**/.env)").succeeded()
	told := filesTold(w)
	contains(t, told[0], "api/main.go:1:", "1 file hidden")
	contains(t, told[1], "permission denied")
	contains(t, told[2], "api/main.go", "1 file hidden")
	lacks(t, told[0]+told[1]+told[2], "hunter2")
}

func TestFilesOverwriteSparesAChangeMadeMeanwhile(t *testing.T) {
	t.Parallel()
	read, overwrite := filesCall("read_file", "path", "notes"), filesCall("write_file", "path", "notes", "content", "mine\n")
	w := filesWorld(t, read, shell("echo theirs >> notes"), overwrite, read, overwrite)
	w.write("notes", "first\n")
	w.run("-p", "rewrite", "--auto-approve").succeeded()
	told := filesTold(w)
	contains(t, told[2], "changed since you read it")
	contains(t, told[3], "2\ttheirs")
	contains(t, w.read("notes"), "mine")
}
