package mcp

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"
)

const nameForm = `{"message":"Who?","requestedSchema":{"required":["name"],"properties":{"name":{"type":"string"},` +
	`"age":{"type":"integer","default":30},"note":{"type":"string"}}}}`

func asking(t *testing.T, server Server, timeout time.Duration, user func(context.Context, Form) Action) *trial {
	return tryAll(t, map[string]Server{"fake": server}, Options{Elicit: user, timeout: timeout})
}

func TestAFormGoesToTheUserAndBack(t *testing.T) {
	t.Parallel()
	for _, test := range [][2]string{{"stdio", newestHandshake}, {"stream", newestHandshake}, {"sse", "2024-11-05"}, {"stdio", stateless}, {"json", stateless}} {
		actions := make(chan Action, 1)
		h := asking(t, (&fake{Revision: test[1]}).over(t, test[0]), 0, func(_ context.Context, form Form) Action {
			equal(t, fmt.Sprintln(form.Server, form.Message, form.Fields[0].Name, form.Fields[0].Required, form.Fields[1].Text()), "fake Who? name true 30\n")
			form.Fields[0].Set("Ana")
			return <-actions
		})
		for action, want := range map[Action]string{
			Accept: `{"action":"accept","content":{"age":30,"name":"Ana"}}`, Decline: `{"action":"decline"}`, "": `{"action":"cancel"}`,
		} {
			actions <- action
			equal(t, h.call("ask", nameForm), want)
		}
	}
}

func TestAQuestionThatNobodyCanAnswerIsCancelled(t *testing.T) {
	h := try(t, (&fake{}).serveHTTP(t, "stream"))
	equal(t, h.call("ask", nameForm), `{"action":"cancel"}`)
	contains(t, h.warned(), "cancelled", "Who?")

	idle := asking(t, (&fake{}).serveHTTP(t, "json"), 0, func(context.Context, Form) Action { return Accept })
	reply, _ := idle.servers[0].client.Load().elicit(t.Context(), []byte(nameForm))
	equal(t, reply.Action, Cancel)
}

func TestTheUserIsNotHurriedButACancelEndsTheQuestion(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{newestHandshake, stateless} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithCancel(t.Context())
			withdrawn := make(chan struct{})
			h := asking(t, (&fake{Revision: revision}).serveHTTP(t, "stream"), time.Second, func(question context.Context, form Form) Action {
				if form.URL != "" {
					cancel()
					defer close(withdrawn)
					<-question.Done()
				}
				select {
				case <-question.Done():
				case <-time.After(1200 * time.Millisecond):
				}
				return Decline
			})
			equal(t, h.call("ask", nameForm), `{"action":"decline"}`)
			h.Call(ctx, Item{Server: "fake", Remote: "ask"}, []byte(`{"mode":"url","url":"https://pay.test/"}`))
			<-withdrawn
		})
	}
}

func TestACallIsRepeatedOnlyIfTheUserVisitedWhatItNeeds(t *testing.T) {
	for action, want := range map[Action]string{Accept: "pay {}", Decline: "error -32042"} {
		h := asking(t, (&fake{}).serveHTTP(t, "json"), 0, func(_ context.Context, form Form) Action {
			equal(t, form.URL, "https://pay.test/1")
			return action
		})
		contains(t, h.call("pay", "{}"), want)
	}
}

func badForms() []string {
	return []string{
		`[]`, `{"mode":"voice"}`, `{"mode":"url"}`, `{"mode":"url","url":"file:///a"}`, `{"mode":"url","url":"https://a.test/\u001b[2J"}`,
		`{"requestedSchema":{"properties":{"a":{"type":"object"}}}}`, `{"requestedSchema":{"properties":{"a":7}}}`,
	}
}

func TestAMalformedRequestNeverReachesTheUser(t *testing.T) {
	h := asking(t, (&fake{Revision: stateless}).serveHTTP(t, "json"), 0, func(context.Context, Form) Action { return Accept })
	for _, form := range append(badForms(), `{"message":"`+strings.Repeat("x", maxForm)+`"}`,
		`{"requestedSchema":{"properties":{`+strings.Repeat(`"a":{},`, maxFields)+`"b":{}}}}`) {
		contains(t, h.call("ask", form), "error: ", "flat form of at most 50 fields")
	}
	equal(t, h.call("ask", `{"mode":"url","url":"https://a.test/"}`), `{"action":"accept"}`)
	equal(t, h.call("ask", `{"message":"Sure?"}`), `{"action":"accept","content":{}}`)
}

func FuzzForm(f *testing.F) {
	for _, form := range append(badForms(), nameForm, `{"requestedSchema":{"properties":[1]}}`) {
		f.Add([]byte(form), "1, 2")
	}
	f.Fuzz(func(t *testing.T, data []byte, typed string) {
		form, _ := parseForm(data)
		for _, field := range form.Fields {
			if field.Set(typed) == nil && rawJSON(field.Value) == nil {
				t.Fatalf("%q cannot be sent for %s", typed, data)
			}
		}
	})
}

func TestWhatAFieldTakes(t *testing.T) {
	const colours = `{"type":"array","maxItems":2,"default":["a,b"],"items":{"anyOf":[{"const":"a,b"},{"const":"red","title":"Red"}]}}`
	for _, test := range [][3]string{
		{`{"type":"string","default":"x"}`, "", "null"},
		{`{"type":"string","minLength":2}`, "é", "error: the length must be at least 2"},
		{`{"type":"string"}`, "12", `"12"`},
		{`{"type":"string","enum":["2","1"]}`, "1", `"1"`},
		{`{"type":"string","oneOf":[{"const":"s","title":"Small"}]}`, "1", `"s"`},
		{`{"type":"string","enum":["a"],"enumNames":["A","B"]}`, "2", "error: choose by number, from 1 to 1"},
		{`{"type":"boolean"}`, "Yes", "true"},
		{`{"type":"boolean","default":true}`, "n", "false"},
		{`{"type":"boolean"}`, "perhaps", "error: answer y or n"},
		{`{"type":"integer"}`, "9007199254740993", "9007199254740993"},
		{`{"type":"integer"}`, "1.5", "error: give a whole number"},
		{`{"type":"number","maximum":1}`, "1.5", "error: the number must be at most 1"},
		{`{"type":"number"}`, "NaN", "error: give a number, such as 12 or 0.5"},
		{`{"type":"number"}`, "true", "error: give a number, such as 12 or 0.5"},
		{colours, "a,b", `["a,b"]`},
		{colours, "red, 1", `["red","a,b"]`},
		{colours, "1,2,2", "error: the number of choices must be at most 2"},
	} {
		form, _ := parseForm([]byte(`{"requestedSchema":{"properties":{"a":` + test[0] + `}}}`))
		err := form.Fields[0].Set(test[1])
		equal(t, outcome(string(rawJSON(form.Fields[0].Value)), err), test[2])
	}
	equal(t, outcome("", (&Field{Required: true}).Set("")), "error: this one is required")
}
