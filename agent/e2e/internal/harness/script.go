package harness

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"crucible/llm/llmtest"
)

// Shell is a reply that runs one command.
func Shell(command string) llmtest.Reply {
	args, _ := json.Marshal(map[string]string{"command": command})
	return llmtest.Call("bash", string(args))
}

// Always is a script with one reply to everything.
func Always(reply llmtest.Reply) func(llmtest.Request) llmtest.Reply {
	return func(llmtest.Request) llmtest.Reply { return reply }
}

func (w *World) LastRequest() llmtest.Request {
	w.T.Helper()
	requests := w.Server.Requests()
	if len(requests) == 0 {
		w.T.Fatal("the model was never called")
	}
	return requests[len(requests)-1]
}

// CallsThenAnswer is a script that makes n calls, one at a time.
func CallsThenAnswer(n int, call func(step int) llmtest.Reply) func(llmtest.Request) llmtest.Reply {
	return func(r llmtest.Request) llmtest.Reply {
		if step := len(r.Messages)/2 - 1; step < n {
			return call(step)
		}
		return llmtest.Text("finished")
	}
}

// IsSummaryRequest tells a compaction's request from a turn's.
func IsSummaryRequest(r llmtest.Request) bool { return len(r.Tools) == 0 }

// CallWith is a reply that calls a tool with arguments given as names and values in turn.
func CallWith(tool string, arguments ...any) llmtest.Reply {
	object := map[string]any{}
	for pair := range slices.Chunk(arguments, 2) {
		object[pair[0].(string)] = pair[1]
	}
	encoded, _ := json.Marshal(object)
	return llmtest.Call(tool, string(encoded))
}

// CallsInOrder is a model that, for each prompt, makes these calls ("name" or "name {arguments}") in order.
func CallsInOrder(calls ...string) func(llmtest.Request) llmtest.Reply {
	return func(r llmtest.Request) llmtest.Reply {
		made := 0
		for _, message := range r.Messages {
			if made += len(message.Calls); message.Role == "user" {
				made = 0
			}
		}
		if made == len(calls) {
			return llmtest.Text("finished")
		}
		name, arguments, given := strings.Cut(calls[made], " ")
		if !given {
			arguments = "{}"
		}
		return llmtest.Call(name, arguments)
	}
}

// JSON encodes a value for use inside settings or arguments.
func JSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

// CallsAtOnce is a script that makes all the calls at once, each a tool's name and its arguments, and then ends.
func CallsAtOnce(calls ...string) func(llmtest.Request) llmtest.Reply {
	return func(request llmtest.Request) (reply llmtest.Reply) {
		if request.Last().Role == "tool" {
			return llmtest.Text("done")
		}
		for _, call := range calls {
			name, arguments, _ := strings.Cut(call, " ")
			if name == "bash" {
				arguments = Shell(arguments).Calls[0].Arguments
			}
			reply.Calls = append(reply.Calls, llmtest.ToolCall{Name: name, Arguments: arguments})
		}
		return reply
	}
}

// Prompts lists what the model was asked, each prompt once.
func (w *World) Prompts() (prompts []string) {
	for _, request := range w.Server.Requests() {
		if last := request.Last(); last.Role == "user" {
			prompts = append(prompts, last.Content)
		}
	}
	return prompts
}

// Parrot runs a prompt that starts with "$ " as a command, and repeats any other.
func Parrot(request llmtest.Request) llmtest.Reply {
	last := request.Last()
	if command, ok := strings.CutPrefix(last.Content, "$ "); ok && last.Role == "user" {
		return Shell(command)
	}
	return llmtest.Text(fmt.Sprintf("heard %.60s", last.Content))
}

// Conversation joins the texts of a request with "|", leaving out the system message.
func Conversation(r llmtest.Request) string {
	var parts []string
	for _, message := range r.Messages[1:] {
		parts = append(parts, message.Content)
	}
	return strings.Join(parts, "|")
}
