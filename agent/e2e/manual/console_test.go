package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// An example is a command of a console block, with the output that the page shows below it.
type example struct {
	line            int
	command, output string
}

var (
	hereDocument = regexp.MustCompile(`(?:^|\s)<<-?\s*['"]?(\w+)`)
	confinement  = regexp.MustCompile(`--(look|work|sandbox)\b|(--permission-mode|"permissionMode")\W+(look|work)|"sandbox"`)
)

func TestConsoleExamples(t *testing.T) {
	count := wantAtLeast(t, 10)
	for _, p := range readManual(t) {
		examples := examplesOf(t, p)
		if len(examples) == 0 {
			continue
		}
		count.run(t, filepath.Base(p.name), func(t *testing.T) {
			for _, fault := range runExamples(t, examples) {
				t.Errorf("%s:%s", p.name, fault)
			}
			count.checked.Add(int64(len(examples)))
		})
	}
}

func TestWrongConsoleExamplesAreFound(t *testing.T) {
	for name, c := range map[string]struct{ block, fault string }{
		"any text":       {"$ crucible -p hi\nHello…model.\n\n$ seq 4\n1\n…\n4", ""},
		"one shell":      {"$ export A=b\n$ false\n$ echo $? \\\n  $A\n1 b", ""},
		"here-document":  {"$ cat >a <<EOF\n$ text\nEOF\n$ tr -d $ <a\n text", ""},
		"other output":   {"$ echo abc\na.c", "shows"},
		"more output":    {"$ seq 2\n1", "shows"},
		"stderr":         {"$ echo warning >&2", "shows"},
		"silent failure": {"$ false", "status 1"},
		"hidden failure": {"$ crucible --no-such-flag\n…", "status 1"},
		"confined":       {"$ crucible --work -p hi\nGoodbye.", "Hello"},
		"early end":      {"$ exit\n$ true", "shell ended"},
	} {
		t.Run(name, func(t *testing.T) {
			p := parsePage(t, name, "```console\n"+c.block+"\n```")
			faults := strings.Join(runExamples(t, examplesOf(t, p)), "\n")
			if (faults == "") != (c.fault == "") || !strings.Contains(faults, c.fault) {
				t.Errorf("found %q, want %q", faults, c.fault)
			}
		})
	}
}

// examplesOf reads a page's console blocks. A command starts with "$ ", and goes on after a
// backslash or to the end of its here-document.
func examplesOf(t *testing.T, p page) (examples []example) {
	t.Helper()
	for _, b := range p.blocks {
		if b.language != "console" {
			continue
		}
		if len(b.lines) == 0 || !strings.HasPrefix(b.lines[0], "$ ") {
			t.Fatalf(`%s:%d: a console block must start with "$ " and a command`, p.name, b.line)
		}
		continued, endWord := false, ""
		for i, line := range b.lines {
			if command, ok := strings.CutPrefix(line, "$ "); ok && !continued && endWord == "" {
				examples = append(examples, example{line: b.line + 1 + i})
				line, continued = command, true
			}
			e := &examples[len(examples)-1]
			switch {
			case endWord != "":
				e.command += line + "\n"
				if line == endWord {
					endWord = ""
				}
			case continued:
				e.command += line + "\n"
				continued = strings.HasSuffix(line, `\`)
				if match := hereDocument.FindStringSubmatch(line); match != nil {
					endWord = match[1]
				}
			default:
				e.output += line + "\n"
			}
		}
	}
	return examples
}

// newWorld has crucible on the PATH, and an endpoint with three models that give one answer to everything.
// If the examples confine commands and this system cannot, it skips the test.
func newWorld(t *testing.T, confines bool) (w *harness.World) {
	script := harness.Always(llmtest.Text("Hello from the model."))
	if confines {
		w = harness.SandboxWorld(t, script)
		// Where work has limits, Crucible says so at the start, and the pages do not show that.
		if r := harness.NewWorld(t, script).Run("--work", "-p", "hello"); r.Stderr != "" {
			t.Skip(r.Stderr)
		}
	} else {
		t.Parallel()
		w = harness.NewWorld(t, script)
	}
	w.Server.SetCatalogue(llmtest.Catalogue{Models: []llmtest.Model{
		{ID: "gpt-6-luna", Input: 0.2e-6, Output: 0.8e-6, Window: 128_000},
		{ID: "gpt-6.2-sol", Input: 2e-6, Output: 8e-6, Window: 400_000},
		{ID: "claude-opus-5-5", Input: 5e-6, Output: 25e-6, Window: 200_000},
	}})
	bin := t.TempDir()
	w.Link(filepath.Join(bin, "crucible"), w.Binary)
	w.Write(filepath.Join(w.UserHome, ".gitconfig"), "[user]\nname = Ana\nemail = ana@example.com\n[init]\ndefaultBranch = main\n")
	w.Env = append(w.Env, "PATH="+bin+":"+os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1")
	return w
}

// runExamples runs the commands in one shell, so that cd, export and $? work as they do for a reader.
// It returns where the outcome differs from the page.
func runExamples(t *testing.T, examples []example) (faults []string) {
	w := newWorld(t, slices.ContainsFunc(examples, func(e example) bool { return confinement.MatchString(e.command) }))
	// Each command's output is followed by its status, between two NUL bytes.
	script := "exec 2>&1\n" + `end_example() { printf '\000%d\000' "$1"; return "$1"; }` + "\n"
	for _, e := range examples {
		script += e.command + "end_example $?\n"
	}
	shell := exec.Command("sh", "-c", script)
	shell.Dir, shell.Env = w.Project, w.Env
	parts := strings.Split(w.Start(shell)().Stdout, "\x00")
	for i, e := range examples {
		where := fmt.Sprintf("%d: $ %s", e.line, e.command)
		if 2*i+1 >= len(parts) {
			return append(faults, where+"the shell ended here:\n"+parts[2*i])
		}
		output, status := parts[2*i], parts[2*i+1]
		// A command may fail if the page shows that, by its message or by its status.
		showsFailure := strings.Trim(e.output, "… \n") != "" || i+1 < len(examples) && strings.Contains(examples[i+1].command, "$?")
		if !matches(e.output, output) {
			faults = append(faults, fmt.Sprintf("%sprinted:\n%s\nbut the page shows:\n%s", where, output, e.output))
		} else if status != "0" && !showsFailure {
			faults = append(faults, fmt.Sprintf("%sfailed with status %s, which the page does not show:\n%s", where, status, output))
		}
	}
	return faults
}

var trailingBlanks = regexp.MustCompile(`(?m)[ \t]+$`)

// matches compares output with what a page shows, in which … stands for any text.
func matches(shown, output string) bool {
	tidy := func(text string) string { return strings.Trim(trailingBlanks.ReplaceAllString(text, ""), "\n") }
	pattern := strings.ReplaceAll(regexp.QuoteMeta(tidy(shown)), "…", ".*")
	return regexp.MustCompile(`(?s)^` + pattern + `$`).MatchString(tidy(output))
}
