package models

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"
	"unicode"

	"crucible/agent/internal/event"
	"crucible/agent/proc"
	"crucible/llm"
	"crucible/store/jsonc"
)

const (
	keyPatience = time.Minute
	maxKey      = 8000 // below what a proc.Tail keeps
)

// A keyRun is one run of apiKeyCommand, which requests share until its key is refused.
type keyRun struct {
	done chan struct{} // closed when the rest is set
	key  string
	err  error
}

// currentKey returns the run to share, and starts one if there is none.
func (m *Models) currentKey() *keyRun {
	for {
		if run := m.keyRun.Load(); run != nil {
			return run
		} else if run = (&keyRun{done: make(chan struct{})}); m.keyRun.CompareAndSwap(nil, run) {
			go func() {
				defer close(run.done)
				run.key, run.err = m.runKeyCommand()
			}()
		}
	}
}

func (r *keyRun) wait(ctx context.Context) (string, error) {
	select {
	case <-r.done:
		return r.key, r.err
	case <-ctx.Done():
		return "", event.Stopped(ctx)
	}
}

// runKeyCommand starts in the home, so that a relative path never names a file of the project.
func (m *Models) runKeyCommand() (string, error) {
	ctx, cancel := context.WithTimeoutCause(m.life, keyPatience, errors.New("it took more than a minute"))
	defer cancel()
	var stdout, stderr proc.Tail
	cmd := proc.Command(ctx, string(m.config.Home), nil, proc.ShellPath(), "-c", m.config.Get().APIKeyCommand)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	key := strings.TrimSpace(jsonc.Text(stdout))
	if m.config.Hide(key); cmd.ProcessState == nil || !cmd.ProcessState.Success() { // an agent that it leaves running is no failure
		return "", event.Fail(event.CodeAuth, "%s failed: %v. %s", m.config.KeySource, cmp.Or(context.Cause(ctx), err), m.config.Mask(stderr.String()))
	} else if key == "" || len(stdout) > maxKey || strings.ContainsFunc(key, unicode.IsControl) {
		return "", event.Fail(event.CodeAuth, "%s must print the key alone, as one line of at most %d bytes", m.config.KeySource, maxKey)
	}
	return key, nil
}

// withKey makes a request. If that gets a 401 for a key from apiKeyCommand, it is made once more with a new one.
func (m *Models) withKey(ctx context.Context, request func() error) (err error) {
	if !m.config.KeyIsPrinted() {
		return request()
	}
	for try := 1; ; try++ {
		run := m.currentKey()
		if _, err := run.wait(ctx); err != nil {
			m.keyRun.CompareAndSwap(run, nil) // the next turn tries again
			return err
		}
		err = request()
		if remote, ok := errors.AsType[*llm.Error](err); !ok || remote.Kind != llm.Auth || remote.Status != http.StatusUnauthorized || try == 2 {
			return err
		}
		m.keyRun.CompareAndSwap(run, nil)
	}
}
