package tools

import "crucible/agent/internal/call"

// AskUser returns the tool that puts a question to the user.
func AskUser() Tool {
	type args struct {
		Question string `json:"question" also:"prompt message"`
	}
	return define("ask_user", call.AskUser, "Ask the user a question that you cannot settle yourself, and wait for the answer.",
		`{"type":"object","properties":{"question":{"type":"string"}},"required":["question"]}`,
		func(a args) (call.Call, error) {
			if a.Question == "" {
				return call.Call{}, missing("question")
			}
			return call.Call{Target: a.Question, Run: passOn}, nil
		})
}
