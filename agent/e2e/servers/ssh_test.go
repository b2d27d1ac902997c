package servers

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// A pretendServer is a home on this machine, behind a script in place of ssh. Real OpenSSH is in the interop tests.
type pretendServer struct {
	*harness.World
	home, bin string
}

func pretend(t *testing.T, script func(llmtest.Request) llmtest.Reply) pretendServer {
	t.Parallel()
	s := pretendServer{World: harness.NewWorld(t, script), home: t.TempDir() + "/it's a home", bin: t.TempDir()}
	s.Write(s.home+"/.profile", "")
	s.program("ssh", fmt.Sprintf(`printf '%%s\n' "$*" >>%[1]s/calls; env >>%[1]s/environments
		for command; do :; done
		case $command in "exec sh") echo Welcome; printf 'no line break';; esac
		cd "%[2]s" && exec env -i PATH="$PATH" HOME="%[2]s" sh -c "$command"`, s.bin, s.home))
	s.Env = append(s.Env, "PATH="+s.bin+":"+os.Getenv("PATH"))
	return s
}

// program has the shell write the file, since a child of this process could hold it open for writing.
func (s pretendServer) program(name, script string) {
	s.Write(s.bin+"/source", "#!/bin/sh\n"+script+"\n")
	s.Sh(fmt.Sprintf("cd %s; cp source %s; chmod +x %[2]s", s.bin, name))
}

func (s pretendServer) ssh(args ...string) harness.Run {
	s.T.Helper()
	return s.Run(append([]string{"ssh", "web1", "--"}, args...)...)
}

func (s pretendServer) builds() []string {
	found, _ := filepath.Glob(s.home + "/.cache/crucible/bin/*")
	return found
}

func failed(t *testing.T, run harness.Run, status int, wants ...string) {
	t.Helper()
	if harness.Contains(t, run.Stderr, wants...); run.Code != status {
		t.Errorf("exit status %d, want %d: %s", run.Code, status, run.Stderr)
	}
}

const awkward = "it's \"a\" $HOME `id` \\n !! * ; é\n\tend"

func TestInAPipe(t *testing.T) {
	s := pretend(t, harness.Parrot)
	cmd := s.Command("ssh", "-p", "2222", "-o", "User=a b", "web1", "--", "-p", awkward)
	cmd.Stdin = strings.NewReader("from the pipe")
	harness.Contains(t, s.Start(cmd)().Succeeded().Stdout, "from the pipe")
	request := s.LastRequest()
	if got := request.Last().Content; got != awkward+"\n\nfrom the pipe" || request.Header.Get("Authorization") != "Bearer "+harness.Key {
		t.Errorf("the endpoint got %q with %v", got, request.Header)
	}
	if calls := s.Read(s.bin + "/calls"); strings.Count(calls, " -p 2222 -o User=a b web1 ") != 2 {
		t.Errorf("ssh was called so:\n%s", calls)
	}
	harness.Lacks(t, s.Read(s.bin+"/environments"), harness.Key)
	harness.Contains(t, s.ssh("sessions", "list").Succeeded().Stdout, "it's")
	harness.Lacks(t, s.Run("sessions", "list", "--all").Stdout, "it's")

	failed(t, s.ssh("--nonsense"), 1, "unknown flag --nonsense")
	s.Write(s.home+"/caf\xe9", "a name that is not UTF-8")
	harness.Contains(t, s.ssh("--prompt-file", "caf\xe9").Succeeded().Stdout, "not UTF-8")
	harness.Contains(t, s.Run("ssh", "--help").Succeeded().Stdout, "crucible ssh [SSH OPTIONS] HOST")
	failed(t, s.Run("ssh"), 1, "crucible ssh [SSH OPTIONS] HOST")
}

func TestWhatGoesAlong(t *testing.T) {
	s := pretend(t, harness.CallsInOrder(`bash {"command":"touch allowed"}`, `read_file {"path":"a.env"}`, `read_file {"path":"b.env"}`))
	s.Config(`{"model": "mine", "maxOutputTokens": 777, "extraBody": {"temperature": 0.25}, "language": "pt", "headers": {"X-Team": "blue"},
		"deny": ["read(a.env)"], "allow": ["bash(touch:*)"], "hooks": {"SessionStart": [{"command": "touch hooked"}]},
		"mcpServers": {"m": {"command": "touch", "args": ["served"]}}}`)
	s.Write(s.Home+"/AGENTS.md", "Be brief, and never say "+harness.Key)
	s.Write("AGENTS.md", "This is a project on the laptop.")
	s.Write(".crucible/settings.json", "{broken")
	s.Write(s.home+"/.config/crucible/config.json", `{"baseUrl": "http://unused.invalid", "model": "theirs", "deny": ["read(b.env)"]}`)
	s.Write(s.home+"/AGENTS.md", "This is the server.")
	s.Write(s.home+"/a.env", "a")
	s.Write(s.home+"/b.env", "b")

	harness.WantResults(t, s.ssh("--output-format", "stream-json", "-p", "go"), "!", "!read(a.env)", "!read(b.env)")
	request := s.LastRequest()
	if request.Model != "mine" || request.MaxTokens != 777 || request.Header.Get("X-Team") != "blue" {
		t.Errorf("the endpoint got %s, %d and %v", request.Model, request.MaxTokens, request.Header)
	}
	harness.Contains(t, string(request.Body), `"temperature":0.25`, "Be brief", "This is the server.")
	harness.Lacks(t, string(request.Body), "on the laptop.", harness.Key)
	for _, name := range []string{"allowed", "hooked", "served"} {
		if s.Exists(name) || s.Exists(s.home+"/"+name) {
			t.Errorf("something has made the file %s", name)
		}
	}
	harness.Contains(t, s.ssh("--help").Stdout, "roda em um servidor")
}

func TestAKeyInAReplyIsMasked(t *testing.T) {
	const gateway = "gw-9876543210fedcba"
	s := pretend(t, llmtest.Sequence(
		llmtest.Text("you sent "+harness.Key+" and "+gateway+" as application/json"),
		llmtest.Fail(http.StatusUnauthorized, "no such key: "+harness.Key)))
	s.Config(`{"headers": {"X-Gateway-Token": "${GATEWAY}", "Accept": "application/json"}}`)
	s.Env = append(s.Env, "GATEWAY="+gateway)
	harness.Contains(t, s.ssh("-p", "go").Succeeded().Stdout, "you sent [key] and [key] as application/json")
	failed(t, s.ssh("-p", "go"), 1, "no such key: [key]", "CRUCIBLE_API_KEY on your own machine")
	harness.Lacks(t, s.Read(s.bin+"/environments"), gateway)

	s.Server.Close()
	s.Env = append(s.Env, "CRUCIBLE_BASE_URL=", "CRUCIBLE_API_KEY=")
	failed(t, s.ssh("-p", "go"), 1, "no endpoint is configured")
}

func TestTheBinaryIsCopiedOnlyWhenNeeded(t *testing.T) {
	s := pretend(t, harness.Parrot)
	s.Sh(fmt.Sprintf(`mkdir -p "%[1]s"; cd "%[1]s"; touch -t 202001010000 crucible-oldest .part.1; touch -t 202101010000 crucible-old`,
		s.home+"/.cache/crucible/bin"))
	version := s.Run("--version").Stdout
	copied := func() (string, os.FileInfo) {
		t.Helper()
		got, builds := s.ssh("--version").Succeeded().Stdout, s.builds()
		if got != version || len(builds) != 2 || filepath.Base(builds[1]) != "crucible-old" || s.Read(builds[0]) != s.Read(s.Binary) {
			t.Fatalf("the server says %q, and has %q", got, builds)
		}
		info, _ := os.Stat(builds[0])
		return builds[0], info
	}
	path, first := copied()
	if _, second := copied(); !os.SameFile(first, second) || !first.ModTime().Equal(second.ModTime()) {
		t.Error("it was copied again")
	}
	os.Truncate(path, 1000)
	copied()

	os.Remove(path)
	s.program("head", `dd bs=1000 count=1 2>/dev/null`)
	if failed(t, s.ssh("--version"), 1, "does not have the right hash"); len(s.builds()) != 1 {
		t.Errorf("a damaged copy was left: %q", s.builds())
	}
}

func TestAnotherPlatform(t *testing.T) {
	s := pretend(t, harness.Parrot)
	s.program("uname", "echo Plan9 ../../x")
	failed(t, s.ssh("--version"), 1, `"Plan9 ../../x", for which crucible has no build`)
	s.program("uname", "echo FreeBSD riscv64")
	failed(t, s.ssh("--version"), 1, "crucible-freebsd-riscv64", "make dist", "binaryDir")

	s.Config(`{"binaryDir": "~/builds"}`)
	s.Write(s.UserHome+"/builds/crucible-freebsd-riscv64", "#!/bin/sh\necho \"$1\" >>\"$HOME/runs\"; exec "+s.Binary+` "$@"`)
	s.ssh("--version").Succeeded()
	harness.Contains(t, s.Read(s.home+"/runs"), "--ssh-agent")

	s.Config(`{}`)
	s.Sh(fmt.Sprintf("cp %s %s/builds", s.Binary, s.UserHome))
	s.Binary = s.UserHome + "/builds/" + filepath.Base(s.Binary)
	s.ssh("--version").Succeeded()
}

func TestSSHFails(t *testing.T) {
	s := pretend(t, harness.Parrot)
	s.program("ssh", "echo Permission denied >&2; exit 255")
	failed(t, s.ssh("--version"), 255, "Permission denied", "ssh ended before crucible could start")
}

func TestCommandsDoNotGetTheLink(t *testing.T) {
	s := pretend(t, llmtest.Sequence(harness.Shell("env"), llmtest.Text("done")))
	results := s.ssh("--auto-approve", "--output-format", "stream-json", "-p", "go").ToolResults()
	if !slices.ContainsFunc(results, func(e harness.Event) bool { return strings.Contains(e.Output, "HOME=") }) {
		t.Fatalf("env gave %v", results)
	}
	harness.Lacks(t, results[0].Output, "CRUCIBLE_LINK")
}

func TestTheOtherRoutesOfAClientPass(t *testing.T) {
	s := pretend(t, harness.Parrot)
	s.Server.SetCatalogue(llmtest.Catalogue{Models: []llmtest.Model{{ID: "priced", Input: 1e-6, Output: 2e-6, Window: 100_000}}})
	s.Config(`{"model": "auto", "api": "responses"}`)
	harness.Contains(t, s.ssh("models").Succeeded().Stdout, "priced")
	result := s.ssh("--output-format", "stream-json", "-p", "hello").Succeeded().Result()
	if request := s.LastRequest(); !request.Responses || request.Model != "priced" || result.CostUSD == nil {
		t.Errorf("the endpoint got %s, and the result is %s", request.Body, result.Line)
	}
}

func TestTheKeyCommandRunsOnTheLaptopAlone(t *testing.T) {
	const second = "sk-printed-2-Ab3dEf6h"
	s := pretend(t, func(r llmtest.Request) llmtest.Reply {
		if got := r.Header.Get("Authorization"); got != "Bearer "+second {
			return llmtest.Fail(http.StatusUnauthorized, "no such key: "+got)
		}
		return llmtest.Text("you sent " + second)
	})
	s.Env = append(s.Env, "CRUCIBLE_API_KEY=")
	s.Config(harness.JSON(map[string]string{"apiKeyCommand": `echo >>runs; echo sk-printed-$(wc -l <runs | tr -d ' ')-Ab3dEf6h`}))
	remote := s.home + "/.config/crucible"
	s.Write(remote+"/config.json", `{"apiKeyCommand": "touch theirs; echo sk-of-the-server-1234"}`)
	if s.ssh("--version").Succeeded(); s.Exists(s.Home + "/runs") {
		t.Error("it ran though no key was needed")
	}
	harness.Contains(t, s.ssh("-p", "go").Succeeded().Stdout, "you sent [key]")
	if runs := len(s.Read(s.Home + "/runs")); runs != 2 || s.Exists(remote+"/runs") || s.Exists(remote+"/theirs") {
		t.Errorf("it ran %d times on the laptop, or a command ran on the server", runs)
	}
	failed(t, s.ssh("-p", "go"), 1, "no such key: Bearer [key]", "apiKeyCommand in", "on your own machine")
	s.Sh(fmt.Sprintf(`! grep -r -e Ab3dEf6h -e 'wc -l' "%s" %s`, remote, s.bin))

	s.Config(`{"apiKeyCommand": "echo the vault is sealed >&2; exit 3"}`)
	harness.Contains(t, s.ssh("--output-format", "stream-json", "-p", "go").FailedWith("auth").Message, "the vault is sealed")
}
