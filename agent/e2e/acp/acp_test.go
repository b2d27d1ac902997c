package acp

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

const acpEdit = `edit_file {"path":"src/a.txt","old_string":"old","new_string":"new"}`

func TestACP(t *testing.T) {
	t.Parallel()
	acpSuite{}.run(t)
}

func (s acpSuite) run(t *testing.T) {
	for name, test := range map[string]func(*testing.T){
		"malformed messages": s.malformed, "errors": s.errors, "edits": s.edits, "lasting answers": s.lastingAnswers,
		"tool calls": s.toolCalls, "cancel": s.cancel, "load and list": s.loadAndList, "folders": s.folders,
		"modes": s.modes, "attachments": s.attachments, "commands and servers": s.commandsAndServers,
		"trust and inspection": s.trustAndInspection, "exit": s.exit,
		"look and work": s.lookAndWork, "images": s.images,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (s acpSuite) malformed(t *testing.T) {
	w := harness.NewWorld(t, harness.CallsInOrder())
	e := s.connect(t, w)
	e.call("session/new", `{"cwd":"/"}`).failedWith(t, -32600)
	e.call("initialize", `{}`).failedWith(t, -32602)
	harness.Contains(t, e.call("initialize", `{"protocolVersion":99}`).line, `"protocolVersion":1,`, `"loadSession":true`, `"authMethods":[]`, `"list":{}`, `"image":true`)
	session := e.newSession(w.Project)
	for _, test := range []struct {
		line, id string
		code     int
	}{
		{`{"jsonrpc":`, "null", -32700},
		{"\xff\x00", "null", -32700},
		{`[]`, "null", -32600},
		{`{"jsonrpc":"2.0","id":"x"}`, `"x"`, -32600},
		{`{"jsonrpc":"2.0","id":0,"method":"_zed/unknown"}`, "0", -32601},
		{`"` + strings.Repeat("x", 17<<20) + `"`, "null", -32600},
	} {
		e.write(test.line)
		e.response(test.id).failedWith(t, test.code)
	}
	for _, test := range []struct {
		method, params string
		code           int
	}{
		{"authenticate", `{"methodId":"x"}`, -32602},
		{"session/new", `[]`, -32602},
		{"session/new", `null`, -32602},
		{"session/new", `{"cwd":"relative"}`, -32602},
		{"session/new", `{"cwd":"` + w.Project + `/absent"}`, -32602},
		{"session/load", `{"cwd":"` + w.Project + `","sessionId":"../absent"}`, -32002},
		{"session/list", `{"cursor":"-1"}`, -32602},
		{"session/prompt", acpPrompt("absent", "hi"), -32002},
		{"session/prompt", acpPrompt(session, " "), -32602},
		{"session/prompt", `{"sessionId":"` + session + `","prompt":"hi"}`, -32602},
		{"session/prompt", `{"sessionId":"` + session + `","prompt":[{"type":"image","data":""}]}`, -32602},
		{"session/prompt", `{"sessionId":"` + session + `","prompt":[{"type":"image","data":"not base64!"}]}`, -32602},
		{"session/prompt", `{"sessionId":"` + session + `","prompt":[{"type":"resource","resource":{"uri":"a:b","blob":"?"}}]}`, -32602},
		{"session/prompt", `{"sessionId":"` + session + `","prompt":[{"type":"audio","data":"AAAA"}]}`, -32602},
		{"session/set_mode", `{"sessionId":"` + session + `","modeId":"turbo"}`, -32602},
		{"session/set_config_option", `{"sessionId":"` + session + `","configId":"colour","value":"plan"}`, -32602},
	} {
		e.call(test.method, test.params).failedWith(t, test.code)
	}
	e.write(`{"jsonrpc":"2.0","method":"unknown"}`)
	e.write(`{"jsonrpc":"2.0","method":"session/cancel","params":7}`)
	e.write(`{"jsonrpc":"2.0","id":77,"result":{}}`)
	e.cancel(session)
	e.turn(session, "still there?", "end_turn")
	if answered := e.all(`"id":`); strings.Count(answered, "\n") != 1 || e.said("agent_message_chunk") != "finished" {
		t.Errorf("got %s", e.all(""))
	}
}

func (s acpSuite) errors(t *testing.T) {
	w := harness.NewWorld(t, nil)
	harness.Contains(t, s.start(t, w).call("session/new", `{"cwd":"`+w.Project+`"}`).failedWith(t, -32000).line, "CRUCIBLE_API_KEY")

	w = harness.NewWorld(t, llmtest.Sequence(llmtest.Fail(401, "bad key"), llmtest.Fail(400, "no such model"), llmtest.Call("ls", "{}"), llmtest.Text("so far")))
	e := s.start(t, w, "--max-turns", "1")
	session := e.newSession(w.Project)
	e.call("session/prompt", acpPrompt(session, "one")).failedWith(t, -32000)
	harness.Contains(t, e.call("session/prompt", acpPrompt(session, "two")).failedWith(t, -32603).line, "no such model", `"errorCode":"provider"`)
	e.turn(session, "three", "max_turn_requests")

	w.Write(".crucible/settings.json", `{"deny": 7}`)
	harness.Contains(t, e.call("session/new", `{"cwd":"`+w.Project+`"}`).failedWith(t, -32603).line, "settings.json:1")
}

func (s acpSuite) edits(t *testing.T) {
	w := harness.NewWorld(t, harness.CallsInOrder(acpEdit))
	w.Write("src/a.txt", "old\n")
	e := s.start(t, w)
	session := e.newSession(w.Project)
	diff := fmt.Sprintf(`{"type":"diff","path":%q,"oldText":"old\n","newText":"new\n"}`, w.Path("src/a.txt"))
	for reply, stopReason := range map[string]string{
		"reject_once": "end_turn",
		`"result":{"outcome":{"outcome":"selected","optionId":"unheard of"}}`: "end_turn",
		`"result":{"outcome":"selected"}`:                                     "end_turn",
		`"error":{"code":-32601,"message":"no questions"}`:                    "end_turn",
		`"result":{"outcome":{"outcome":"cancelled"}}`:                        "cancelled",
	} {
		e.choose = reply
		e.turn(session, "edit", stopReason)
		harness.Contains(t, e.all("request_permission"), diff, "allow_once", "allow_always", "reject_once", "reject_always")
		harness.Contains(t, e.all("tool_call_update"), `"failed"`)
		harness.Contains(t, w.Read("src/a.txt"), "old")
	}
	e.choose = "allow_once"
	e.turn(session, "edit", "end_turn")
	harness.Contains(t, e.all(`"completed"`), diff)
	harness.Contains(t, w.Read("src/a.txt"), "new")
	harness.Contains(t, e.said("agent_message_chunk"), "finished", "**Done:**", "a.txt")
	if all := e.all(""); strings.Index(all, `"tool_call"`) > strings.Index(all, "request_permission") {
		t.Errorf("the question came before its call: %s", all)
	}

	w.Write("src/a.txt", strings.Repeat("line\n", 200_000)+"old\n")
	e.turn(session, "edit a large file", "end_turn")
	harness.Contains(t, e.all("request_permission"), `"oldText":"line\nline\nline\nold\n","newText":"line\nline\nline\nnew\n"`)
}

func (s acpSuite) lastingAnswers(t *testing.T) {
	for choice, want := range map[string]struct{ key, status string }{"allow_always": {"allow", "completed"}, "reject_always": {"deny", "failed"}} {
		w := harness.NewWorld(t, harness.CallsInOrder(`bash {"command":"touch made"}`))
		e := s.start(t, w)
		e.choose = choice
		session := e.newSession(w.Project)
		e.turn(session, "once", "end_turn")
		harness.Contains(t, e.all("request_permission"), `"title":"bash touch made"`, "bash(touch")
		harness.Contains(t, w.Read(".crucible/settings.json"), `"`+want.key+`"`, "bash(touch")
		e.turn(session, "again", "end_turn")
		harness.Lacks(t, e.all(""), "request_permission")
		harness.Contains(t, e.all("tool_call_update"), want.status)
	}
}

func (s acpSuite) toolCalls(t *testing.T) {
	w := harness.NewWorld(t, harness.CallsInOrder(`write_file {"path":"new.txt","content":""}`, `grep {"pattern":"x"}`, `absent`, "bash "+harness.JSON(map[string]string{"command": "cat; echo '```'"})))
	e := s.start(t, w, "--auto-approve")
	e.turn(e.newSession(w.Project), "go", "end_turn")
	harness.Contains(t, e.all(`"tool_call"`), `"kind":"edit"`, `"kind":"search"`, `"kind":"other"`, `"kind":"execute"`, `"locations":[{"path":"`+w.Path("new.txt"))
	harness.Contains(t, e.all("tool_call_update"), `new.txt","newText":""}`, "``````\\n")
	harness.Contains(t, e.all("usage_update"), `"size":128000`)
}

func (s acpSuite) cancel(t *testing.T) {
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		switch prompt := r.Last().Content; {
		case strings.HasSuffix(prompt, "stall"):
			return llmtest.Reply{Text: "stalling ", Hang: true}
		case strings.HasSuffix(prompt, "sleep"):
			return harness.Shell("touch started; sleep 600")
		}
		return llmtest.Text("awake")
	})
	e := s.start(t, w)
	session := e.newSession(w.Project)
	for _, test := range []struct {
		prompt, choose string
		await          func()
	}{
		{"stall", "", func() {}},
		{"stall", "", func() { e.see("stalling") }},
		{"sleep", "", func() { e.see("request_permission") }},
		{"sleep", "allow_once", func() {
			e.see("request_permission")
			harness.Eventually(t, "the command", func() bool { return w.Exists("started") })
		}},
	} {
		e.choose = test.choose
		running := e.request("session/prompt", acpPrompt(session, test.prompt))
		test.await()
		waiting := e.request("session/prompt", acpPrompt(session, "stall"))
		e.cancel(session)
		next := e.request("session/prompt", acpPrompt(session, "wake"))
		harness.Contains(t, e.response(running).line, `"cancelled"`)
		harness.Contains(t, e.response(waiting).line, `"cancelled"`)
		harness.Contains(t, e.response(next).line, `"end_turn"`)
	}
}

func (s acpSuite) loadAndList(t *testing.T) {
	w := harness.NewWorld(t, harness.CallsInOrder(`read_file {"path":"a.txt"}`, `read_file {"path":"absent"}`))
	w.Write("a.txt", "contents")
	first := s.start(t, w)
	session, unused := first.newSession(w.Project), first.newSession(w.Project)
	first.turn(session, "from the editor", "end_turn")
	e := s.start(t, w)
	harness.Contains(t, e.load(session, w.Project).line, "session_locked")
	first.call("session/close", `{"sessionId":"`+session+`"}`)
	w.Run("--resume-session", session, "-p", "from the terminal").Succeeded()
	first.quit().Succeeded()

	for _, params := range []string{`{}`, `{"cwd":"` + w.Project + `"}`} {
		harness.Contains(t, e.call("session/list", params).line, `[{"sessionId":"`+session+`","cwd":"`+w.Project+`","title":"from the editor"`)
	}
	harness.Contains(t, e.call("session/list", `{"cwd":"`+w.Tmp+`"}`).line, `"sessions":[]`)
	e.load(unused, w.Project).failedWith(t, 0)
	e.load(session, w.Tmp).failedWith(t, -32002)
	for range 2 {
		e.load(session, w.Project).failedWith(t, 0)
		harness.Contains(t, e.said("user_message_chunk"), "from the editorfrom the terminal")
		harness.Contains(t, e.said("agent_message_chunk"), "finishedfinished")
		if calls := e.all(`"tool_call"`); strings.Count(calls, `"kind":"read"`) != 4 || strings.Count(e.all(""), `"failed"`) != 2 {
			t.Errorf("the replay was %s", e.all(""))
		}
		harness.Contains(t, e.all(`"completed"`), "contents")
	}
	e.turn(session, "and now", "end_turn")
	requests := w.Server.Requests()
	harness.Contains(t, string(requests[len(requests)-1].Body), "from the editor", "from the terminal")
}

func TestACPListsInPages(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsInOrder())
	e := acpSuite{}.start(t, w)
	const sessions = 101
	for range sessions {
		session := e.newSession(w.Project)
		e.turn(session, "hello", "end_turn")
		e.call("session/close", `{"sessionId":"`+session+`"}`)
	}
	listed, pages := map[string]bool{}, 0
	for cursor := "null"; cursor != `""`; pages++ {
		var page struct {
			Sessions   []struct{ SessionID string }
			NextCursor string
		}
		json.Unmarshal(e.call("session/list", `{"cursor":`+cursor+`}`).Result, &page)
		for _, session := range page.Sessions {
			listed[session.SessionID] = true
		}
		cursor = harness.JSON(page.NextCursor)
	}
	if len(listed) != sessions || pages != 2 {
		t.Errorf("%d sessions on %d pages", len(listed), pages)
	}
}

func (s acpSuite) folders(t *testing.T) {
	w := harness.NewWorld(t, harness.CallsInOrder(`bash {"command":"pwd >where"}`))
	other := w.Tmp + "/other"
	w.Write(other+"/.keep", "")
	e := s.start(t, w)
	one, two := e.newSession(w.Project), e.newSession(other)
	asking := e.request("session/prompt", acpPrompt(one, "go"))
	e.see("request_permission")
	e.choose = "allow_once"
	e.turn(two, "go", "end_turn")
	harness.Lacks(t, e.all(""), one)
	harness.Contains(t, w.Read(other+"/where"), other)
	e.cancel(one)
	e.response(asking)
	e.turn(one, "go", "end_turn")
	harness.Contains(t, w.Read("where"), w.Project)
	harness.Contains(t, e.call("session/list", "{}").line, one, two, other)
	for _, request := range w.Server.Requests() {
		harness.Contains(t, request.Header.Get("Authorization"), harness.Key)
	}
}

func (s acpSuite) modes(t *testing.T) {
	w := harness.NewWorld(t, harness.CallsInOrder(acpEdit))
	w.Write("src/a.txt", "old\n")
	e := s.start(t, w, "--permission-mode", "plan")
	session := e.newSession(w.Project)
	harness.Contains(t, e.all(""), `"currentModeId":"plan"`, `"currentValue":"plan"`)
	e.turn(session, "edit", "end_turn")
	harness.Contains(t, w.Read("src/a.txt"), "old")

	e.call("session/set_mode", `{"sessionId":"`+session+`","modeId":"allow-all"}`)
	harness.Contains(t, e.all(""), `"currentValue":"allow-all"`)
	e.turn(session, "edit", "end_turn")
	harness.Contains(t, w.Read("src/a.txt"), "new")

	w.Write("src/a.txt", "old\n")
	harness.Contains(t, e.call("session/set_config_option", `{"sessionId":"`+session+`","configId":"mode","value":"settings"}`).line, `"currentValue":"settings"`)
	harness.Contains(t, e.all(""), `"currentModeId":"settings"`)
	e.choose = "reject_once"
	e.turn(session, "edit", "end_turn")
	harness.Contains(t, e.all(""), "request_permission")
}

func (s acpSuite) attachments(t *testing.T) {
	w := harness.NewWorld(t, harness.CallsInOrder())
	w.Write("my notes.txt", "linked text")
	w.Write(".env", "hidden text")
	e := s.start(t, w, "--deny", "read(.env)")
	e.call("session/prompt", fmt.Sprintf(`{"sessionId":%q,"prompt":[{"type":"text","text":"Compare"},
		{"type":"resource_link","name":"n","uri":"file://%[2]s/my%%20notes.txt#L1"}, {"type":"resource_link","name":"e","uri":"file://%[2]s/.env"},
		{"type":"resource_link","name":"w","uri":"https://example.com/page"},
		{"type":"resource","resource":{"uri":"untitled:1","text":"unsaved text"}}]}`, e.newSession(w.Project), w.Project))
	prompt := w.Server.Requests()[0].Last().Content
	harness.Contains(t, prompt, "Compare @"+w.Project+"/my notes.txt#L1", "linked text", "https://example.com/page", "unsaved text")
	harness.Lacks(t, prompt, "hidden text")
}

func (s acpSuite) images(t *testing.T) {
	const png, gif = "iVBORw0KGgoAAAAN", "R0lGODlhAQABAA=="
	w := harness.NewWorld(t, harness.CallsInOrder())
	e := s.start(t, w)
	for _, test := range []struct{ blocks, want string }{
		{`{"type":"image","mimeType":"image/jpeg","data":"` + png + `"}`, "data:image/png;base64," + png},
		{`{"type":"resource","resource":{"uri":"clip:1","blob":"` + gif + `"}}`, "data:image/gif;base64," + gif},
		{`{"type":"resource","resource":{"uri":"clip:2","mimeType":"image/png","blob":"AAEC"}}`, "binary data, not shown"},
		{`{"type":"text","text":"See"},{"type":"image","mimeType":"image/png","data":"AAEC"}`, "an image is left out"},
	} {
		harness.Contains(t, e.call("session/prompt", fmt.Sprintf(`{"sessionId":%q,"prompt":[%s]}`, e.newSession(w.Project), test.blocks)).line, "end_turn")
		requests := w.Server.Requests()
		harness.Contains(t, string(requests[len(requests)-1].Body), test.want)
	}
}

func (s acpSuite) lookAndWork(t *testing.T) {
	w := harness.NewWorld(t, harness.CallsInOrder(acpEdit))
	w.Write("src/a.txt", "old\n")
	w.Config(`{"permissionMode": "look"}`)
	e := s.start(t, w)
	setMode := func(session, mode string) acpMessage {
		return e.call("session/set_mode", fmt.Sprintf(`{"sessionId":%q,"modeId":%q}`, session, mode))
	}
	home := e.newSession(w.UserHome)
	harness.Contains(t, e.all(""), `"currentModeId":"look"`, `"currentValue":"look"`, `{"id":"work"`)
	harness.Contains(t, setMode(home, "work").failedWith(t, -32602).line, "work is refused")
	harness.Lacks(t, e.all(""), "current_mode_update")

	session := e.newSession(w.Project)
	setMode(session, "work").failedWith(t, 0)
	harness.Contains(t, e.all(""), `"currentModeId":"work"`, `"currentValue":"work"`)
	e.choose = "reject_once"
	e.turn(session, "edit", "end_turn")
	harness.Contains(t, w.Read("src/a.txt"), "new")

	w.Write("src/a.txt", "old\n")
	e = s.start(t, w, "--work")
	session = e.newSession(w.Project)
	harness.Contains(t, e.all(""), `"currentModeId":"work"`)
	setMode(session, "settings")
	e.choose = "reject_once"
	e.turn(session, "edit", "end_turn")
	harness.Contains(t, w.Read("src/a.txt"), "old")
}

// acpServer is the test MCP server as an editor passes it.
func acpServer(w *harness.World) string {
	script, mark := w.MCPScript()
	return fmt.Sprintf(`{"name":"notes","command":"sh","args":[%q],"env":[{"name":"MARK","value":%q},{"name":"LINGER","value":"1"}]}`, script, mark)
}

func (s acpSuite) commandsAndServers(t *testing.T) {
	w := harness.NewWorld(t, harness.CallsInOrder("mcp__notes__look"))
	w.Write(".crucible/skills/tidy.md", "---\ndescription: Tidy up\n---\nSweep the floor.")
	e := s.start(t, w)
	session := e.newSession(w.Project, acpServer(w))
	harness.Lacks(t, e.all(""), "session/update")
	harness.Contains(t, e.see("mcp__notes__review").line, `"name":"tidy","description":"Tidy up"`, `topic`)
	e.choose = "allow_once"
	e.turn(session, "/mcp__notes__review tests", "end_turn")
	harness.Contains(t, e.all("request_permission"), "notes:look")
	harness.Contains(t, e.all(`"completed"`), "looked")
	harness.Contains(t, e.said("agent_thought_chunk"), `"broken" is left out`)
	e.turn(session, "/tidy kitchen", "end_turn")
	harness.Contains(t, w.Server.Requests()[0].Last().Content, "Please review tests")
	harness.Contains(t, w.Server.Requests()[2].Last().Content, "Sweep the floor.", "kitchen")
	e.call("session/close", `{"sessionId":"`+session+`"}`)
	harness.WantMCPServersGone(t, w)
}

func (s acpSuite) trustAndInspection(t *testing.T) {
	w := harness.NewWorld(t, harness.CallsInOrder(`bash {"command":"touch made"}`))
	w.Write(".crucible/settings.json", `{"allow": ["bash(*)"], "mcpServers": {"notes": `+w.MCPEntry()+`}}`)
	e := s.start(t, w)
	e.choose = "reject_once"
	e.turn(e.newSession(w.Project), "go", "end_turn")
	harness.Contains(t, e.said("agent_thought_chunk"), "crucible trust")

	e = s.start(t, w, "--inspect")
	session := e.newSession(w.Project, acpServer(w))
	e.call("session/set_mode", `{"sessionId":"`+session+`","modeId":"allow-all"}`)
	e.turn(session, "go", "end_turn")
	if w.Exists("made") || w.Exists(".mark") {
		t.Error("a command or a server ran")
	}
}

func (s acpSuite) exit(t *testing.T) {
	for how, code := range map[string]int{"end of input": 0, "signal": 1, "closed output": 1} {
		w := harness.NewWorld(t, harness.CallsInOrder("mcp__notes__hang"))
		e := s.start(t, w, "--auto-approve")
		e.request("session/prompt", acpPrompt(e.newSession(w.Project, acpServer(w)), "go"))
		harness.Eventually(t, "the call", func() bool { return w.Exists(".mark.calls") })
		switch how {
		case "end of input":
			e.in.Close()
		case "signal":
			e.cmd.Process.Signal(syscall.SIGTERM)
		case "closed output":
			e.lines.Reset(strings.NewReader(""))
			e.out.Close()
			e.request("session/list", "{}")
		}
		if r := e.wait(); r.Code != code {
			t.Errorf("after %s the exit status is %d: %s", how, r.Code, r.Stderr)
		}
		harness.WantMCPServersGone(t, w)
	}
}
