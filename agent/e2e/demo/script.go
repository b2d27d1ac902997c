package main

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"crucible/llm/llmtest"
)

const model = "demo-script"

const totalScript = `# Prints the sum of the prices given, in cents.
total=0
for price in "$@"; do
	total=$((price))
done
echo "$total"
`

const testScript = `for price in 250 199 1; do
	echo "adding $price"
	sleep 1
done
got=$(sh total.sh 250 199 1)
[ "$got" = 450 ] || { echo "FAIL: 250 + 199 + 1 gave $got"; exit 1; }
echo PASS
`

// script picks its next move from the last tool result, so that it follows a refusal or a rewind.
func script(project string, request llmtest.Request) llmtest.Reply {
	const test = `{"command": "sh test.sh"}`
	last := request.Last()
	switch {
	case len(request.Tools) == 0 || request.ToolChoice == "none":
		return say("The script was asked to fix the sum in `total.sh`.")
	case last.Role != "tool":
		return sayAndCall("I am a script, not a model. First I run the test.", "bash", test)
	case strings.Contains(last.Content, "FAIL: 250"):
		return sayAndCall("It prints the last price instead of the sum.", "read_file", `{"path": "total.sh"}`)
	case lastCall(request) == "read_file" && strings.Contains(last.Content, "$((price))"):
		return sayAndCall("The loop overwrites `total` each time round.", "edit_file",
			`{"path": "total.sh", "old_string": "$((price))", "new_string": "$((total + price))"}`)
	case lastCall(request) == "edit_file" && isFixed(project):
		return sayAndCall("Now the test again.", "bash", test)
	case strings.Contains(last.Content, "PASS"):
		return say("| Prices | Before | Now |\n|---|--:|--:|\n| 250, 199 and 1 | 1 | 450 |\n\n" +
			"**Done:** `total.sh` adds up the prices, and the test passes.\n\n**Next:** /diff shows the change, and /rewind brings the bug back.")
	}
	return say("That did not go through, and a script has no other idea.\n\n**Next:** ask again, and answer `y` and Enter.")
}

func lastCall(request llmtest.Request) string {
	return request.Messages[len(request.Messages)-2].Calls[0].Name
}

func isFixed(project string) bool {
	content, _ := os.ReadFile(filepath.Join(project, "total.sh"))
	return strings.Contains(string(content), "total + price")
}

func say(text string) llmtest.Reply {
	return llmtest.Reply{Pieces: strings.SplitAfter(text, " "), Delay: 25 * time.Millisecond}
}

func sayAndCall(text, tool, arguments string) llmtest.Reply {
	reply := say(text)
	reply.Calls = []llmtest.ToolCall{{Name: tool, Arguments: arguments}}
	return reply
}
