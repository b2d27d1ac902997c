package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"crucible/agent/proc"
	"crucible/mcp/jsonrpc"
)

// exitGrace is what a process gets after the end of its input, and again after each signal.
const exitGrace = 300 * time.Millisecond

var errExited = errors.New("the process ended")

// startProcess starts the transport to a child process.
func (c *client) startProcess() error {
	config, env := c.server.config, proc.Environ()
	for name, value := range config.Env {
		env = append(env, name+"="+value)
	}
	output, outputEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer outputEnd.Close()
	cmd := proc.Command(c.life, cmp.Or(config.Dir, c.server.options.Dir), env, append([]string{config.program()}, config.Args...)...)
	var stderr proc.Tail
	cmd.Stdout, cmd.Stderr = outputEnd, &stderr
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		output.Close()
		if cmd.Err == nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot run %q: %w", config.Command, err)
		} else if strings.Contains(config.Command, " ") {
			return fmt.Errorf(`the command %q was not found; "command" is the program alone, and the rest goes in "args"`, config.Command)
		}
		return fmt.Errorf("the command %q was not found; install it, or give its full path", config.Command)
	}
	exited, lines := make(chan struct{}), jsonrpc.NewWriter(input)
	c.conn.Send = func(ctx context.Context, m jsonrpc.Message) error {
		if lines.Send(ctx, m) == nil {
			return nil
		}
		select { // how the process ended says more than "broken pipe"
		case <-c.life.Done():
			return c.stopped()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	c.hangUp = sync.OnceFunc(func() {
		input.Close()
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGKILL} {
			select {
			case <-exited:
				return
			case <-time.After(exitGrace):
				proc.Signal(cmd, signal)
			}
		}
	})
	go func() {
		cmd.Wait()                        // its outcome is in cmd.ProcessState
		proc.Signal(cmd, syscall.SIGKILL) // what a wrapper such as npx has left behind
		close(exited)
		output.SetReadDeadline(time.Now().Add(exitGrace)) // a daemon that it started may hold the pipe
	}()
	go func() {
		c.readLines(output)
		c.hangUp() // a process that has closed its output can answer no more
		<-exited
		ending := fmt.Errorf("%w (%s)", errExited, cmd.ProcessState)
		if stderr.String() != "" {
			ending = fmt.Errorf("%w; its last output was: %s", ending, stderr)
		}
		c.conn.Close(ending)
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

// readLines passes over whatever is not a message: many servers print banners and logs on stdout.
func (c *client) readLines(output io.ReadCloser) {
	defer output.Close()
	for lines := jsonrpc.NewReader(output); ; {
		line, err := lines.Next()
		if err == jsonrpc.ErrTooLarge {
			c.conn.Fail(err)
		} else if err != nil {
			return
		}
		messages := jsonrpc.ParseAll(line)
		if start := bytes.IndexByte(line, '{'); messages == nil && start > 0 {
			messages = jsonrpc.ParseAll(line[start:]) // behind a banner that had no line end
		}
		for _, m := range messages {
			c.conn.Receive(m)
		}
	}
}
