package cli

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"crucible/agent/internal/text"
	"crucible/agent/term"
)

func TestParse(t *testing.T) {
	for line, check := range map[string]func(*commandLine) bool{
		"--json audit abc":                   func(l *commandLine) bool { return l.json && slices.Equal(l.words, []string{"audit", "abc"}) },
		"--allow a --allow=b=c":              func(l *commandLine) bool { return slices.Equal(l.Allow, []string{"a", "b=c"}) },
		"--resume --yolo":                    func(l *commandLine) bool { return l.pick && l.yolo },
		"--resume abc":                       func(l *commandLine) bool { return !l.pick && l.session == "abc" },
		"-c -m x why is it down":             func(l *commandLine) bool { return l.resumeLatest && l.Model == "x" && len(l.words) == 4 },
		"-r":                                 func(l *commandLine) bool { return l.pick },
		"-r=abc hello":                       func(l *commandLine) bool { return l.session == "abc" },
		"help me out":                        func(l *commandLine) bool { return !l.help },
		"--timeout 90":                       func(l *commandLine) bool { return l.timeout == 90*time.Second },
		"--timeout 1h5m":                     func(l *commandLine) bool { return l.timeout == 65*time.Minute },
		"--tools ls,grep --tools glob":       func(l *commandLine) bool { return len(l.Tools) == 3 },
		"--permission-mode allow-all":        func(l *commandLine) bool { return l.ApproveAll && !l.Plan },
		"--auto-approve=false":               func(l *commandLine) bool { return !l.ApproveAll },
		"--prompt-file -":                    func(l *commandLine) bool { return l.promptFile == "-" },
		"permissions check bash -- --weird":  func(l *commandLine) bool { return l.words[3] == "--weird" },
		"skill install x --project --path y": func(l *commandLine) bool { return l.project && l.path == "y" },
	} {
		if l, err := parse(strings.Fields(line)); err != nil || !check(l) {
			t.Errorf("%s: %+v, %v", line, l, err)
		}
	}
}

func TestUsageErrorsNameTheirCause(t *testing.T) {
	for line, want := range map[string]string{
		"-p --strict":                     "-p needs a value",
		"--model":                         "--model needs a value",
		"--deny=":                         "--deny",
		"--tools=,":                       "--tools",
		"modles":                          "crucible models?",
		"help":                            "crucible --help?",
		"--look=1":                        "takes no value",
		"skil list":                       "crucible skill list?",
		"version":                         "crucible --version?",
		"-c -r":                           "cannot be used together",
		"audit --check x":                 "--check needs",
		"-p a --inspect --check x":        "--inspect",
		"-p a --check x --check y":        "give --check once",
		"--look --work":                   "cannot be used together",
		"--nope":                          "--nope",
		"--strict=1":                      "--strict",
		"--permission-mode bold":          "bold",
		"--sandbox on":                    `"on"`,
		"--max-turns 0":                   "--max-turns",
		"--max-cost NaN":                  "--max-cost",
		"--timeout soon":                  "soon",
		"-p a --prompt-file b":            "--prompt-file",
		"-p fix the tests":                `"the"`,
		"--continue --resume-session abc": "--continue",
		"-p a --fork":                     "--continue",
		"rewind --continue --fork":        "a run",
		"-p a --force":                    "--force",
	} {
		l, err := parse(strings.Fields(line + " --output-format stream-json"))
		if err == nil || !strings.Contains(err.Error(), want) || !l.streamJSON {
			t.Errorf("%s: %v, want %s in the error, as stream-json", line, err, want)
		}
	}
}

func TestHelpMatchesTheParser(t *testing.T) {
	portuguese := text.Choose("pt", os.Getenv)
	pages := helpFor(nil, text.Language{}) + helpFor(nil, portuguese)
	for _, sub := range subcommands() {
		page := helpFor(strings.Fields(sub.name), text.Language{})
		if pages += page + helpFor(strings.Fields(sub.name), portuguese); strings.Count(page, "  crucible ") != 1 || !strings.Contains(page, sub.name) {
			t.Errorf("the help of %s is\n%s", sub.name, page)
		}
	}
	for line := range strings.Lines(pages) {
		if term.Width(line) > helpWidth+1 {
			t.Errorf("too wide: %s", line)
		}
	}
	for _, name := range regexp.MustCompile(`--[a-z][a-z-]+`).FindAllString(pages, -1) {
		if _, err := parse([]string{name}); err != nil && strings.Contains(err.Error(), "unknown flag") {
			t.Error(err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("-p\x00hi\x00--resume\x00--\x00-")
	f.Add("--timeout=1e400\x00--deny")
	f.Fuzz(func(t *testing.T, line string) {
		l, err := parse(strings.Split(line, "\x00"))
		if err == nil && l.ApproveAll && !strings.Contains(line, "allow-all") && !strings.Contains(line, "--auto-approve") {
			t.Errorf("%q approves everything", line)
		}
	})
}
