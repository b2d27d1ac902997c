package repl

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"crucible/agent"
)

func TestAQuestionIsRefusedAfterADayOnlyIfTheUserIsAway(t *testing.T) {
	for _, c := range []struct{ leaves, refused time.Duration }{{time.Second, 24 * time.Hour}, {30 * time.Hour, 48 * time.Hour}} {
		synctest.Test(t, func(t *testing.T) {
			r, asked := &repl{wake: make(chan struct{}, 1)}, time.Now()
			time.AfterFunc(c.leaves, func() { r.away.Store(true) })
			go func() {
				<-r.wake
				r.runPosted()
			}()
			reply := fromTerminal(t.Context(), r, func(ctx context.Context) agent.Reply {
				<-ctx.Done()
				return agent.Reply{}
			})
			if reply.Answer != agent.Refuse || time.Since(asked) != c.refused {
				t.Errorf("with a user who left after %v: %+v after %v", c.leaves, reply, time.Since(asked))
			}
		})
	}
}
