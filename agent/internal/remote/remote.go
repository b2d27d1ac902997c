// Package remote is crucible ssh: an agent on a server that has no crucible, no key and no route to the endpoint.
//
// One SSH connection holds two sessions. The first installs the binary, and then carries the server's requests
// to a relay on the laptop, so sshd has nothing to forward. The second is the agent itself.
package remote

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/proc"
)

const (
	sshFailed = 255         // the exit status of ssh itself
	grace     = time.Second // for the server's side to end by itself
)

// A Trip is one run of crucible on a server.
type Trip struct {
	SSH, Args []string // for ssh, and for crucible on the server
	Terminal  bool     // it gets a terminal there
	Stdin     io.Reader
}

// Run returns the exit status of crucible on the server, or else that of ssh.
func (t Trip) Run(ctx context.Context, a *agent.Agent) (status int, err error) {
	if err := a.RequireLogin(); err != nil {
		return 1, err
	}
	relay := &relay{greeting: greeting{Token: rand.Text(), Terminal: t.Terminal}}
	relay.Laptop, relay.client = a.Pack()
	relay.Settings.Language = text.Name(relay.Settings.Language, os.Getenv)
	for _, rule := range a.Gate().Deny {
		if rule.Policy != "" { // the user's own are among the settings
			relay.Settings.Deny = append(relay.Settings.Deny, rule.String())
		}
	}
	for _, arg := range t.Args {
		relay.Args = append(relay.Args, []byte(a.Mask(arg)))
	}
	dir, err := os.MkdirTemp("", "crucible-")
	if err != nil {
		return 1, err
	}
	defer os.RemoveAll(dir)
	// The first value that ssh gets for an option holds, so the user's come between what must be and what may be.
	options := slices.Concat([]string{"-S", dir + "/ssh", "-oControlPersist=no", "-oRemoteCommand=none"}, t.SSH)

	// Ctrl+C must not end the connection before the server has heard of it.
	first := exec.Command("sh", slices.Concat([]string{"-c", `trap "" INT; exec ssh "$@"`, "sh"}, options,
		[]string{"-oControlMaster=yes", "-oServerAliveInterval=15", "-T", "exec sh"})...)
	first.Env, first.Stderr = proc.Environ(), os.Stderr
	input, badInput := first.StdinPipe()
	output, badOutput := first.StdoutPipe()
	if err := errors.Join(badInput, badOutput, first.Start()); err != nil {
		return 1, err
	}
	hangUp := func() { first.Process.Signal(syscall.SIGTERM) }
	defer func() {
		input.Close()
		time.AfterFunc(grace, hangUp)
		if first.Wait(); first.ProcessState.ExitCode() == sshFailed && err != nil {
			status = sshFailed
		}
	}()

	server, name := dialogue{input, bufio.NewReader(output)}, rand.Text()[:12]
	stopWatching := context.AfterFunc(ctx, hangUp)
	program, err := server.install(a.Config().BinaryDir, name)
	if stopWatching(); err != nil {
		return 1, cmp.Or(agent.Stopped(ctx), err)
	}
	go newChannels(input).receive(server.output, relay.serve)
	// Every login shell reads these single quotes alike. The real arguments come through the relay.
	return t.runAgent(ctx, options, fmt.Sprintf(`exec sh -c 'exec "%s" %s %s'`, program, agentRole, name))
}

// runAgent is the second session.
func (t Trip) runAgent(ctx context.Context, options []string, command string) (status int, err error) {
	terminal := map[bool]string{true: "-tt", false: "-T"}[t.Terminal]
	cmd := exec.CommandContext(ctx, "ssh", slices.Concat([]string{"-oControlMaster=no", "-oClearAllForwardings=yes"},
		options, []string{"-oLogLevel=ERROR", terminal, command})...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = proc.Environ(), t.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it restores the terminal
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 1, err
	}
	switch status = cmd.ProcessState.ExitCode(); {
	case status == sshFailed && t.Terminal:
		fmt.Print("\x1b[?2004l\r\n\x1b[J") // the prompt could not tidy up
		return status, fmt.Errorf("the link to the server has ended; to carry on, run crucible ssh %s -- attach", strings.Join(t.SSH, " "))
	case status == sshFailed || status < 0:
		time.Sleep(grace) // a run that has lost its stdout stops at once only if the relay still answers
	}
	if err := agent.Stopped(ctx); err != nil {
		return 1, err
	}
	return status, nil
}

// A dialogue is with the server's shell. Each side waits for the other, since a shell reads ahead.
type dialogue struct {
	input  io.Writer
	output *bufio.Reader
}

// answerMark starts each answer, which tells it from what a login prints.
const answerMark = "crucible-ssh: "

// ask sends a script or a file, and returns the answer.
func (d dialogue) ask(question io.Reader) (string, error) {
	io.Copy(d.input, question) // if the server has stopped reading, its answer says why
	for {
		line, err := d.output.ReadSlice('\n')
		if _, answer, ok := strings.Cut(string(line), answerMark); ok {
			return strings.TrimSpace(answer), nil
		} else if err != nil && err != bufio.ErrBufferFull {
			return "", errors.New("ssh ended before crucible could start; it takes crucible ssh [SSH OPTIONS] HOST [-- CRUCIBLE ARGUMENTS]")
		}
	}
}
