package repl

import (
	"context"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"crucible/agent"
	"crucible/agent/term"
	"crucible/perm"
)

// A stroke is text typed after a pause. A carriage return is Enter.
type stroke struct {
	pause time.Duration
	text  string
}

func idleAgent(t *testing.T) *agent.Agent {
	t.Setenv("CRUCIBLE_HOME", t.TempDir())
	a, err := agent.New(agent.Options{Dir: t.TempDir(), NoSession: true}, agent.Front{})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// typeAtQuestion types a draft during a turn, and then the strokes at a question with every
// option. It needs the made-up clock of synctest. A question that stays open is cancelled.
func typeAtQuestion(a *agent.Agent, draft string, strokes ...stroke) (reply agent.Answer, draftLeft string) {
	r := &repl{agent: a, cancelWork: func() {}, cancelled: true}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	defer r.stop(nil)
	r.tty, r.screen = &term.TTY{Mode: term.Dumb, Keys: make(chan []term.Key)}, term.NewScreen(io.Discard, term.Dumb, 80, 24)
	for _, c := range draft {
		r.promptKey(term.Key{Text: string(c)})
	}
	go func() {
		for _, s := range append(strokes, stroke{time.Minute, "\x03\x03"}) {
			var keys []term.Key
			for _, c := range s.text {
				name := map[rune]string{'\r': "enter", '\x03': "ctrl+c", '\x15': "ctrl+u"}[c]
				if keys = append(keys, term.Key{Name: name}); name == "" {
					keys[len(keys)-1].Text = string(c)
				}
			}
			select {
			case <-time.After(s.pause):
			case <-r.ctx.Done():
			}
			select {
			case r.tty.Keys <- keys:
			case <-r.ctx.Done():
			}
		}
	}()
	rule := []string{"bash(rm:*)"}
	decided := r.decide(r.ctx, agent.Question{Call: agent.Event{ToolKind: perm.Bash}, OffersTerminal: true, Choices: perm.Choices{Always: rule, Base: rule, Never: rule, Look: true}})
	return decided.Answer, r.draft.Text()
}

func TestAnswersAreLines(t *testing.T) {
	a := idleAgent(t)
	synctest.Test(t, func(t *testing.T) {
		for typed, want := range map[string]agent.Answer{
			"y\r": agent.Once, "Yes\r": agent.Once, " sim \r": agent.Once, "\r\ry\r": agent.Once,
			"n\r": agent.Refuse, "NO\r": agent.Refuse, "não\r": agent.Refuse, "nao\r": agent.Refuse,
			"t\r": agent.OnTerminal, "l\r": agent.LookMode, "e\r\x15\ry\r": agent.Once, "a\r": agent.Always, "c\r": agent.AlwaysBase, "d\r": agent.Never,
			"s\rall\r": agent.Everything, "s\rTudo\r": agent.Everything, "s\ry\r": agent.Cancel, "s\r\ry\r": agent.Once,
			"stop, wrong\r": agent.Refuse, "don't\r": agent.Refuse, "yes, but later\r": agent.Refuse, "all\r": agent.Refuse,
			"y": agent.Cancel, "\r": agent.Cancel,
		} {
			if got, _ := typeAtQuestion(a, "", stroke{time.Second, typed}); got != want {
				t.Errorf("%q gave %v, want %v", typed, got, want)
			}
		}
	})
}

func TestWhatCameBeforeTheQuestionNeverAnswers(t *testing.T) {
	a := idleAgent(t)
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			draft   string
			strokes []stroke
			want    agent.Answer
			left    string
		}{
			{"y", []stroke{{time.Second, "\r"}}, agent.Cancel, "y"},
			{"", []stroke{{silence / 2, "y\r"}}, agent.Cancel, ""},
			{"is it read", []stroke{{time.Second, "y\r"}}, agent.Cancel, "is it read"},
			{"a draft", []stroke{{time.Second, "y\ry\r"}}, agent.Once, "a draft"},
			{"also", []stroke{{0, " say yes"}, {time.Second, "n\r"}}, agent.Refuse, "also say yes"},
		} {
			if got, left := typeAtQuestion(a, c.draft, c.strokes...); got != c.want || left != c.left {
				t.Errorf("%+v gave %v and left %q", c, got, left)
			}
		}
	})
}

func TestNoSentenceAllowsOrSavesAnything(t *testing.T) {
	languages := [][]string{
		strings.Fields("stop wrong don't do that yes no say all a call also is it ready okay why today add and data use please wait delete little at yes, easy"),
		strings.Fields("sim não pare espera isso está errado tudo assim a e de só apaga nada faça depois pasta deixa aí sim, também cuidado rode"),
	}
	a := idleAgent(t)
	synctest.Test(t, func(t *testing.T) {
		refused := 0
		for seed := range uint64(1000) {
			random := rand.New(rand.NewPCG(seed, 17))
			words := languages[seed%2]
			sentence := words[random.IntN(len(words))]
			for range 1 + random.IntN(5) {
				sentence += " " + words[random.IntN(len(words))]
			}
			letters := strings.Split(sentence+"\r", "")
			begun := random.IntN(2) * random.IntN(len(letters)) // half are under way when the question comes
			var strokes []stroke
			for _, letter := range letters[begun:] {
				longest := []time.Duration{silence / 4, silence / 4, silence / 4, 4 * silence}[random.IntN(4)]
				strokes = append(strokes, stroke{time.Duration(random.Int64N(int64(longest))), letter})
			}
			switch got, _ := typeAtQuestion(a, strings.Join(letters[:begun], ""), strokes...); got {
			case agent.Refuse:
				refused++
			case agent.Cancel:
			default:
				t.Fatalf("seed %d: %q gave the answer %v", seed, sentence, got)
			}
		}
		if refused < 500 {
			t.Errorf("only %d sentences reached the question", refused)
		}
	})
}
