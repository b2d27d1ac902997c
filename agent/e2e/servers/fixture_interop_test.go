//go:build interop && linux

package servers

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func runs(s *harness.SSHServer, part string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.Processes())), func(line string) bool { return strings.Contains(line, part) })
}

// The other tests prove nothing unless the server is what it claims to be.
func TestInteropTheServerIsCutOff(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Text("hello")))
	s := w.SSHServer(harness.SSHOptions{BusyBox: true})
	harness.Contains(t, s.Sh("wget -O - "+w.Server.URL+"/v1/models").Stderr, "Connection refused")
	harness.Contains(t, s.Sh("ls /usr/bin /bin/bash").Stderr, "/usr/bin: No such file", "/bin/bash: No such file")

	silent := s.Login()
	silent.Enter("echo planted > file; MARK=planted /bin/sh -c 'sleep 301; :' planted")
	harness.Eventually(t, "the command", func() bool { return runs(s, "sleep 301") })
	harness.Contains(t, strings.Join(s.Search("planted"), " "), "project/file", "/cmdline", "/environ")
	s.BlackHole()
	closed := s.Login()
	closed.Enter("sleep 302; echo")
	if silent.HasExited() || !runs(s, "sleep 301") {
		t.Error("an end has noticed the black hole")
	}
	if s.Close(); closed.Wait() != 255 || !runs(s, "sleep 301") {
		t.Error("only the new connection should have been closed at both ends")
	}
}

func TestInteropAPlainLoginWithAnEndpoint(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, llmtest.Sequence(llmtest.Text("it is teal")))
	s := w.SSHServer(harness.SSHOptions{Endpoint: true})
	s.Login()
	s.Close()
	term := s.Login()
	term.Enter("crucible -p 'pick a colour'")
	term.Await("it is teal")
}
