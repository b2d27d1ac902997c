package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"crucible/agent/proc"
	"crucible/mcp/jsonrpc"
)

// exitGrace is what a process gets after the end of its input, and again after SIGTERM.
const exitGrace = 300 * time.Millisecond

// stdio is the transport to a child process.
type stdio struct {
	client *client
	input  io.Closer
	out    *jsonrpc.Writer
	signal func(syscall.Signal)
	exited chan struct{}
}

// An exitError says how a server's process ended.
type exitError struct{ state, stderr string }

func (e *exitError) Error() string {
	if e.stderr == "" {
		return fmt.Sprintf("the process ended (%s)", e.state)
	}
	return fmt.Sprintf("the process ended (%s); its last output was: %s", e.state, e.stderr)
}

func startStdio(_ context.Context, c *client) error {
	config := c.server.config
	env := proc.Environ()
	for name, value := range config.Env {
		env = append(env, name+"="+value)
	}
	output, outputEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer outputEnd.Close()
	cmd := proc.Command(c.life, c.server.options.Dir, env, append([]string{config.program()}, config.Args...)...)
	var stderr proc.Tail
	cmd.Stdout, cmd.Stderr = outputEnd, &stderr
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		output.Close()
		return startError(config.Command, err, cmd.Err != nil)
	}
	t := &stdio{client: c, input: input, out: jsonrpc.NewWriter(input), exited: make(chan struct{})}
	t.signal = func(signal syscall.Signal) { proc.Signal(cmd, signal) }
	c.transport = t
	go func() {
		cmd.Wait()                // its outcome is in cmd.ProcessState
		t.signal(syscall.SIGKILL) // what a wrapper such as npx has left behind
		close(t.exited)
		output.SetReadDeadline(time.Now().Add(exitGrace)) // a daemon that it started may hold the pipe
	}()
	go func() {
		readLines(output, &c.conn)
		output.Close()
		t.close() // a process that has closed its output can answer no more
		<-t.exited
		c.conn.Close(&exitError{cmd.ProcessState.String(), stderr.String()})
		c.end()
	}()
	return nil
}

// program looks for the command on the server's own PATH, if it has one, before crucible's.
func (s Server) program() string {
	for _, dir := range filepath.SplitList(s.Env["PATH"]) {
		path := filepath.Join(dir, s.Command)
		info, err := os.Stat(path)
		if err == nil && filepath.IsAbs(dir) && !strings.Contains(s.Command, "/") && !info.IsDir() && info.Mode()&0o111 != 0 {
			return path
		}
	}
	return s.Command
}

func startError(command string, err error, notOnPath bool) error {
	if !notOnPath && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot run %q: %w", command, err)
	}
	if strings.Contains(command, " ") {
		return fmt.Errorf(`the command %q was not found; "command" is the program alone, and the rest goes in "args"`, command)
	}
	return fmt.Errorf("the command %q was not found; install it, or give its full path", command)
}

// readLines passes over whatever is not a message: many servers print banners and logs on stdout.
func readLines(output io.Reader, conn *jsonrpc.Conn) {
	lines := jsonrpc.NewReader(output)
	for {
		line, err := lines.Next()
		if errors.Is(err, jsonrpc.ErrTooLarge) {
			conn.Fail(err)
		} else if err != nil {
			return
		}
		messages := jsonrpc.ParseAll(line)
		if start := bytes.IndexByte(line, '{'); messages == nil && start > 0 {
			messages = jsonrpc.ParseAll(line[start:]) // behind a banner that had no line end
		}
		for _, m := range messages {
			conn.Receive(m)
		}
	}
}

func (t *stdio) String() string { return "stdio" }

func (t *stdio) send(ctx context.Context, m jsonrpc.Message) error {
	if t.out.Send(ctx, m) == nil {
		return nil
	}
	select { // how the process ended says more than "broken pipe"
	case <-t.client.life.Done():
		return t.client.stopped()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t *stdio) close() {
	t.input.Close()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if t.exitsWithin(exitGrace) {
			return
		}
		t.signal(signal)
	}
	t.exitsWithin(exitGrace)
}

func (t *stdio) exitsWithin(limit time.Duration) bool {
	select {
	case <-t.exited:
		return true
	case <-time.After(limit):
		return false
	}
}
