package acp

import (
	"context"
	"strings"
	"testing"

	"crucible/agent"
	"crucible/mcp/jsonrpc"
)

func TestATaskThatEndsBetweenTurnsIsANoticeInTheNext(t *testing.T) {
	var sent string
	s := &session{server: &server{life: t.Context()}}
	s.server.conn.Send = func(_ context.Context, m jsonrpc.Message) error {
		sent += string(m.Params)
		return nil
	}
	if s.show(agent.Event{Kind: agent.TaskEnded, Text: "t1 (make): exit status 2"}); sent != "" {
		t.Errorf("sent outside a turn: %s", sent)
	}
	if s.setInTurn(true); !strings.Contains(sent, thoughtChunk) || !strings.Contains(sent, "crucible: t1 (make): exit status 2") {
		t.Errorf("sent %s", sent)
	}
}
