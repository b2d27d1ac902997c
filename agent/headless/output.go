package headless

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	xterm "golang.org/x/term"

	"crucible/agent"
	"crucible/agent/term"
)

const (
	maxOutput        = 2000 // characters of a tool's result in its event
	progressInterval = 30 * time.Second
)

type initEvent struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	SessionID string `json:"sessionId"`
	Model     string `json:"model"`
	Cwd       string `json:"cwd"`
}

type textEvent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type toolUseEvent struct {
	Type  string          `json:"type"`
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`
	ID    string          `json:"id"`
}

type toolResultEvent struct {
	Type    string `json:"type"`
	Name    string `json:"name"`
	IsError bool   `json:"isError"`
	Output  string `json:"output"`
	ID      string `json:"id"`
}

type progressEvent struct {
	Type         string `json:"type"`
	OutputTokens int    `json:"outputTokens"`
}

type result struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	SessionID string `json:"sessionId"`
	Model     string `json:"model"`
	Usage     struct {
		InputTokens  int `json:"inputTokens"`
		OutputTokens int `json:"outputTokens"`
	} `json:"usage"`
	CostUSD    *float64        `json:"costUsd"`
	Turns      int             `json:"turns"`
	ErrorCode  string          `json:"errorCode,omitempty"`
	Message    string          `json:"message,omitempty"`
	Text       string          `json:"text"`
	StopReason string          `json:"stopReason,omitempty"`
	Denied     []agent.Refusal `json:"denied"`
}

// A printer writes a run's stdout.
type printer struct {
	json    bool
	closed  func() // called when nobody reads stdout any more
	agent   *agent.Agent
	model   string      // that of the latest turn
	started atomic.Bool // a turn has, and the first event is out
}

// Notice writes a line to stderr, with nothing in it that a terminal would obey.
func Notice(text string) {
	fmt.Fprintln(os.Stderr, "crucible:", term.Clean(text))
}

func (p *printer) show(e agent.Event) {
	switch e.Kind {
	case agent.Notice, agent.Refused, agent.Progress:
		Notice(e.Text)
	case agent.TurnStarted:
		if e.Text != "" {
			Notice(e.Text)
		}
		if p.model = e.Model; !p.started.Load() {
			status := p.agent.Status()
			p.event(initEvent{"system", "init", status.SessionID, e.Model, status.Project})
			p.started.Store(true)
		}
	case agent.TextDone:
		p.event(textEvent{"text", e.Text})
	case agent.ToolStarted:
		p.event(toolUseEvent{"tool_use", e.Tool, e.Input, e.ID})
	case agent.ToolEnded:
		p.event(toolResultEvent{"tool_result", e.Tool, e.Failed, fmt.Sprintf("%.*s", maxOutput, e.Text), e.ID})
	}
}

// event reports whether it was delivered, or not wanted.
func (p *printer) event(event any) bool {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	delivered := !p.json || encoder.Encode(event) == nil
	if !delivered {
		p.closed()
	}
	return delivered
}

// reportProgress sends a sign of life at intervals, until it receives from stop.
func (p *printer) reportProgress(stop <-chan struct{}) {
	for {
		select {
		case <-stop:
			return
		case <-time.After(progressInterval):
			if status := p.agent.Status(); p.started.Load() {
				p.event(progressEvent{"progress", status.Usage.Output + status.Streaming})
			}
		}
	}
}

// finish prints the end of a run, and reports whether it succeeded and could be delivered.
func (p *printer) finish(r result, err error) bool {
	r.Type, r.Subtype, r.Model, r.Denied = "result", "success", p.model, append([]agent.Refusal{}, r.Denied...)
	if !p.started.Load() {
		r.Turns = 0
	} else {
		status := p.agent.Status()
		r.Model = cmp.Or(status.Model, p.model)
		r.SessionID, r.Usage.InputTokens, r.Usage.OutputTokens = status.SessionID, status.Usage.Input, status.Usage.Output
		if status.Priced {
			r.CostUSD = new(math.Round(status.Cost*1e12) / 1e12) // without the noise of summing floats
		}
	}
	if len(r.Denied) > 0 {
		count := fmt.Sprint(len(r.Denied), " calls were")
		if len(r.Denied) == 1 {
			count = "1 call was"
		}
		defer Notice(count + " refused; --look runs commands that only read, --work also allows changes in the project, " +
			"and the rest takes --allow or --add-dir")
	}
	if err != nil {
		r.Subtype, r.ErrorCode, r.Message = "error", agent.Code(err), err.Error()
		defer Notice(r.Message)
	}
	delivered := p.event(r)
	if !p.json && (err == nil || r.Text != "") {
		if xterm.IsTerminal(int(os.Stdout.Fd())) {
			r.Text = term.Clean(r.Text)
		}
		_, failure := fmt.Println(r.Text)
		delivered = failure == nil
	}
	if !delivered && err == nil {
		Notice("the answer could not be written to stdout")
	}
	return delivered && err == nil
}

// whenReaderLeaves calls gone once the other end of a pipe is closed. Waiting for the next write
// to fail would leave a long command running for nobody.
func whenReaderLeaves(file *os.File, gone func()) {
	info, err := file.Stat()
	if err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return
	}
	watched := []unix.PollFd{{Fd: int32(file.Fd())}}
	for err = unix.EINTR; err == unix.EINTR; {
		_, err = unix.Poll(watched, -1)
	}
	if watched[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
		gone()
	}
}
