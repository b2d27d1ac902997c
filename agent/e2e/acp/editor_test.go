package acp

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
)

// An acpEditor is a scripted editor. It shares no code with the agent that it drives.
type acpEditor struct {
	t           *testing.T
	cmd         *exec.Cmd
	in          io.WriteCloser
	out         *os.File
	lines       *bufio.Reader
	lastID      int
	wrote, read strings.Builder
	choose      string // the reply to every question: an option's kind, or raw members; "" for none
	heard       []acpMessage
	wait        func() harness.Run
}

type acpMessage struct {
	ID     json.RawMessage
	Method string
	Result json.RawMessage
	Error  struct {
		Code    int
		Message string
		Data    struct{ ErrorCode string }
	}
	Params struct {
		SessionID        string
		Update, ToolCall json.RawMessage
		Options          []struct{ OptionID, Kind, Name string }
	}
	line string
}

// An acpSuite starts editors. Its check, if set, gets all that was said in each direction.
type acpSuite struct {
	check func(t *testing.T, sent, received string)
}

func (s acpSuite) connect(t *testing.T, w *harness.World, flags ...string) *acpEditor {
	e := &acpEditor{t: t, cmd: w.Command(append([]string{"agent", "stdio"}, flags...)...)}
	out, end, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer end.Close()
	e.cmd.Dir, e.cmd.Stdout, e.out, e.lines = w.UserHome, end, out, bufio.NewReader(out)
	e.in, _ = e.cmd.StdinPipe()
	e.wait = sync.OnceValue(w.Start(e.cmd))
	t.Cleanup(func() {
		e.quit()
		rest, _ := io.ReadAll(e.lines)
		out.Close()
		if s.check != nil {
			s.check(t, e.read.String()+string(rest), e.wrote.String())
		}
	})
	return e
}

func (s acpSuite) start(t *testing.T, w *harness.World, flags ...string) *acpEditor {
	e := s.connect(t, w, flags...)
	e.call("initialize", `{"protocolVersion":1}`)
	return e
}

func (e *acpEditor) quit() harness.Run {
	e.in.Close()
	return e.wait()
}

func (e *acpEditor) write(line string) {
	e.wrote.WriteString(line + "\n")
	io.WriteString(e.in, line+"\n")
}

func (e *acpEditor) request(method, params string) (id string) {
	e.lastID++
	e.write(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, e.lastID, method, strings.ReplaceAll(params, "\n", "")))
	return fmt.Sprint(e.lastID)
}

// until reads up to the first message that passes, and answers questions on the way.
func (e *acpEditor) until(passes func(acpMessage) bool) acpMessage {
	e.t.Helper()
	for {
		e.out.SetReadDeadline(time.Now().Add(time.Minute))
		line, err := e.lines.ReadString('\n')
		m := acpMessage{line: line}
		if err != nil || json.Unmarshal([]byte(line), &m) != nil {
			e.t.Fatalf("stdout gave %q, %v after\n%.4000s\nstderr: %s", line, err, e.read.String(), e.quit().Stderr)
		}
		e.read.WriteString(line)
		e.heard = append(e.heard, m)
		if m.Method == "session/request_permission" && e.choose != "" {
			reply := e.choose
			for _, option := range m.Params.Options {
				if option.Kind == e.choose {
					reply = fmt.Sprintf(`"result":{"outcome":{"outcome":"selected","optionId":%q}}`, option.OptionID)
				}
			}
			e.write(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, m.ID, reply))
		}
		if passes(m) {
			return m
		}
	}
}

func (e *acpEditor) see(part string) acpMessage {
	e.t.Helper()
	return e.until(func(m acpMessage) bool { return strings.Contains(m.line, part) })
}

func (e *acpEditor) response(id string) acpMessage {
	e.t.Helper()
	return e.until(func(m acpMessage) bool { return m.Method == "" && string(m.ID) == id })
}

// call forgets what was heard before it.
func (e *acpEditor) call(method, params string) acpMessage {
	e.t.Helper()
	e.heard = nil
	return e.response(e.request(method, params))
}

func (e *acpEditor) newSession(cwd string, servers ...string) string {
	e.t.Helper()
	m := e.call("session/new", fmt.Sprintf(`{"cwd":%q,"mcpServers":[%s]}`, cwd, strings.Join(servers, ",")))
	var result struct{ SessionID string }
	if json.Unmarshal(m.Result, &result); result.SessionID == "" {
		e.t.Fatalf("no session: %s", m.line)
	}
	return result.SessionID
}

func (e *acpEditor) load(session, cwd string) acpMessage {
	e.t.Helper()
	return e.call("session/load", fmt.Sprintf(`{"sessionId":%q,"cwd":%q,"mcpServers":[]}`, session, cwd))
}

func acpPrompt(session, text string) string {
	return fmt.Sprintf(`{"sessionId":%q,"prompt":[{"type":"text","text":%q}]}`, session, text)
}

// turn fails the test unless the prompt stops for this reason.
func (e *acpEditor) turn(session, text, stopReason string) {
	e.t.Helper()
	harness.Contains(e.t, e.call("session/prompt", acpPrompt(session, text)).line, `"stopReason":"`+stopReason+`"`)
}

func (e *acpEditor) cancel(session string) {
	e.write(fmt.Sprintf(`{"jsonrpc":"2.0","method":"session/cancel","params":{"sessionId":%q}}`, session))
}

// all returns the lines that were heard and hold part.
func (e *acpEditor) all(part string) (lines string) {
	for _, m := range e.heard {
		if strings.Contains(m.line, part) {
			lines += m.line
		}
	}
	return lines
}

// said joins the text of the chunks of one kind.
func (e *acpEditor) said(kind string) (text string) {
	for _, m := range e.heard {
		var update struct {
			SessionUpdate string
			Content       struct{ Text string }
		}
		if json.Unmarshal(m.Params.Update, &update); update.SessionUpdate == kind {
			text += update.Content.Text
		}
	}
	return text
}

func (m acpMessage) failedWith(t *testing.T, code int) acpMessage {
	t.Helper()
	if m.Error.Code != code {
		t.Errorf("want the error %d, got %s", code, m.line)
	}
	return m
}
