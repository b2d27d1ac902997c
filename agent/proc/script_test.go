package proc

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

func start(t *testing.T, script string) *Process {
	t.Helper()
	scratch := &Scratch{}
	p, err := Shell{Dir: t.TempDir(), Scratch: scratch}.Start(script)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Kill(); scratch.Remove() })
	return p
}

func finish(t *testing.T, script string) *Process {
	t.Helper()
	p := start(t, script)
	<-p.Done()
	return p
}

func TestAFailureInsideThePipelineIsNamed(t *testing.T) {
	if !strings.HasSuffix(ShellPath(), "bash") {
		t.Skip("needs bash")
	}
	const first = "; command 1 of 2 in the last pipeline failed with status 1"
	for _, c := range []struct{ script, output, status string }{
		{"false | cat", "", "exit status 0" + first},
		{"cd . && false 2>&1 | cat # note", "", "exit status 0" + first},
		{"true | (exit 3) | false", "", "exit status 1; command 2 of 3 in the last pipeline failed with status 3"},
		{"yes | head -1", "y\n", "exit status 0"},
		{"false | cat; true", "", "exit status 0"},
		{"trap 'echo bye $?' EXIT; false | cat", "bye 0\n", "exit status 0" + first},
		{"set -eu; false | cat", "", "exit status 0" + first},
		{"set -o pipefail; false | cat", "", "exit status 1" + first},
		{"trap -p; exec 3>f; true | cat; exec cat f", "", "exit status 0"},
		{"cat <<'EOF'\na|b\nEOF\nfalse | cat", "a|b\n", "exit status 0" + first},
		{"exec 2>&-; true | echo a\\", "a\\\n", "exit status 0"},
		{"true | true; exit 4", "", "exit status 4"},
	} {
		p := finish(t, c.script)
		if status, _ := p.Exit(); status != c.status || p.Output() != c.output {
			t.Errorf("%q: got %q and %q", c.script, p.Output(), status)
		}
	}
	for _, script := range []string{"cat <<EOF | cat\nopen", "echo a |", "true | true &&", "set -x; true | true", "true | echo 'a"} {
		p := finish(t, script)
		free := exec.Command("bash", "-c", script)
		free.Run()
		status, _ := p.Exit()
		if strings.Contains(p.Output(), "_report") || status != fmt.Sprint("exit status ", free.ProcessState.ExitCode()) {
			t.Errorf("%q was changed: %q, %s", script, p.Output(), status)
		}
	}
}

func TestLongOutputIsFoldedAndCut(t *testing.T) {
	for script, want := range map[string]string{
		"yes a | head -n 9000; echo odd; yes a | head -n 9000": "a\n[the line above is repeated 8999 more times]\nodd\n",
		"yes 'a\nb' | head -n 9000; echo odd":                  "a\nb\n[8998 more lines that repeat those above]\nodd\n",
		"yes a | head -n 9":                                    strings.Repeat("a\n", 9),
		"yes abc | head -c 17000000; echo end":                 "more times]\nend\n",
		"seq 20000":                                            "\n19999\n20000\n",
		`head -c 9000 /dev/zero | LC_ALL=C tr '\0' '\377'`:     "the whole output is in",
	} {
		if got := finish(t, script).Output(); !strings.Contains(got, want) || len(got) > textSize {
			t.Errorf("%s: got %d bytes: %.300q", script, len(got), got)
		}
	}
}

func TestARunningScriptCanBeWatched(t *testing.T) {
	p := start(t, `seq 9000; printf '\033[1mready\033[m\n'; seq 9000; printf 'last'; sleep 60`)
	for _, pattern := range []string{"^last", "^ready$"} {
		matches := p.Seek(regexp.MustCompile(pattern))
		for deadline := time.Now().Add(time.Minute); !matches(); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s was not seen", pattern)
			}
		}
	}
	if text, lines := p.Latest(); text != "8997\n8998\n8999\n9000\nlast" || lines != 18002 || !p.Running() {
		t.Errorf("got %q of %d lines", text, lines)
	}
	if !strings.HasSuffix(p.Output(), "last") || p.Output() != "" || p.Seek(regexp.MustCompile("ready"))() {
		t.Error("output that was taken came again")
	}
	p.Kill()
	if status, ok := p.Exit(); status != "ended by signal 15, SIGTERM" || ok {
		t.Errorf("got %q", status)
	}
}

func TestShortOutputCanBeReadLater(t *testing.T) {
	path, whole := finish(t, "echo one").File()
	if data, _ := os.ReadFile(path); string(data) != "one\n" || !whole {
		t.Errorf("got %q", data)
	}
}

func TestLaunchStartsTheShellAndTheCat(t *testing.T) {
	launched := 0
	p, err := Shell{Dir: t.TempDir(), Launch: func(cmd *exec.Cmd) error { launched++; return cmd.Start() }}.Start("sleep 60 &")
	if err != nil {
		t.Fatal(err)
	}
	defer Signal(p.cmd, 9)
	if <-p.Done(); launched != 2 {
		t.Errorf("%d launches", launched)
	}
}

func TestATaskTooManyNeverStarts(t *testing.T) {
	var tasks Tasks
	for range maxTasks {
		tasks.Add(&Process{})
	}
	if _, err := tasks.Start(func() (*Process, error) { t.Error("it started"); return nil, nil }); err == nil {
		t.Error("it was accepted")
	}
}

func TestChildrenGetNeitherKeyNorTerminal(t *testing.T) {
	const key = "sk-proc-0123456789"
	gone := map[string]string{keyVariable: "lm-studio", "COPY": "Bearer " + key, "GPG_TTY": "x", "SSH_TTY": "x", "MY_TTY": "/dev/pts/3", "OWN_TTY": "/dev/tty2"}
	for name, value := range gone {
		t.Setenv(name, value)
	}
	t.Setenv("KEPT", "/opt/lm-studio/bin")
	t.Setenv("KEPT_PORT", "/dev/ttyUSB0")
	Hide(key)
	Hide("lm-studio")
	direct, _ := Command(t.Context(), "/", nil, "env").Output()
	for _, env := range []string{"\n" + string(direct), "\n" + finish(t, "env | grep -E 'KE|COPY|TTY'").Output()} {
		for name := range gone {
			if strings.Contains(env, "\n"+name+"=") || os.Getenv(name) == "" || strings.Count(env, "\nKEPT") != 2 {
				t.Errorf("%s is wrong in the child or in this process, or KEPT is gone", name)
			}
		}
	}
}

func TestStandInKeysAreNoSecrets(t *testing.T) {
	for want, keys := range map[bool]string{
		false: "x EMPTY ollama lm-studio lmstudio not-needed NOT_NEEDED sk-no-key-required no-key-needed token-abc123 dummy-api-key whatever sk-xxxxxxxx",
		true: "sk-12345678 sk-proj-Ab3dEf6hIj9kLmN0 sk-ant-api03-abcDEF AIzaSyAbcdefGhijk gsk_abcdefghijklmnop hf_abcdefghijKLMNOP " +
			"0123456789abcdef0123456789abcdef 123e4567-e89b-12d3-a456-426614174000 correct-horse-battery-staple sk-master-key qwrtzpsdfghjklxcvb hunter22",
	} {
		for key := range strings.FieldsSeq(keys) {
			if IsSecret(key) != want {
				t.Errorf("IsSecret(%q) is not %v", key, want)
			}
		}
	}
}
