package tool

import (
	"context"

	"crucible/perm"
)

// AskUser returns the tool that puts a question to the user through ask.
func AskUser(ask func(ctx context.Context, question string) (string, error)) Tool {
	type args struct {
		Question string `json:"question"`
	}
	return define("ask_user", perm.Free, "Ask the user a question that you cannot settle yourself, and wait for the answer.",
		`{"type":"object","properties":{"question":{"type":"string"}},"required":["question"]}`,
		func(a args) (Action, error) {
			if a.Question == "" {
				return Action{}, missing("question")
			}
			run := func(ctx context.Context) (Result, error) {
				answer, err := ask(ctx, a.Question)
				return Result{Text: answer}, err
			}
			return Action{Request: perm.Request{Tool: "ask_user", Kind: perm.Free, Target: a.Question}, Run: run}, nil
		})
}
