package models

import (
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// countingCommand prints another key each time, and counts its runs in the home.
const countingCommand = `echo >>runs; printf '\357\273\277sk-printed-%d-Ab3dEf6h\r\n' $(wc -l <runs)`

// keyWorld has an endpoint that quotes and refuses every key but one.
func keyWorld(t *testing.T, command, good string) *harness.World {
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		if got := r.Header.Get("Authorization"); got != "Bearer "+good {
			return llmtest.Fail(401, "no such key: "+got)
		}
		return harness.Parrot(r)
	})
	w.Env = slices.DeleteFunc(w.Env, func(entry string) bool { return strings.HasPrefix(entry, "CRUCIBLE_API_KEY=") })
	w.Config(harness.JSON(map[string]string{"apiKeyCommand": command}))
	return w
}

func TestTheKeyCommandRunsOnceAndOnceMoreAfterA401(t *testing.T) {
	t.Parallel()
	for good, runs := range map[string]int{"sk-printed-1-Ab3dEf6h": 1, "sk-printed-2-Ab3dEf6h": 2, "none": 2} {
		w := keyWorld(t, countingCommand, good)
		w.Write("f", "it is "+good)
		if w.Run("sessions", "list").Succeeded(); w.Exists(w.Home + "/runs") {
			t.Error("it ran though no key was needed")
		}
		r := w.Stream("-p", "$ cat f; env", "--auto-approve")
		if good == "none" {
			harness.Contains(t, r.FailedWith("auth").Message, "from apiKeyCommand in")
		} else {
			harness.Contains(t, r.Succeeded().Stdout, "it is [API key hidden]")
		}
		harness.Lacks(t, r.Stdout+r.Stderr+w.Read(w.SessionFile()), "Ab3dEf6h")
		if got := len(w.Read(w.Home + "/runs")); got != runs {
			t.Errorf("with the key %s it ran %d times", good, got)
		}
	}
}

func TestAKeyCommandThatFails(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]string{
		"echo the vault is sealed >&2; exit 3": "exit status 3. the vault is sealed",
		"true":                                 "must print the key alone",
		"echo key; echo more":                  "must print the key alone",
		"yes | tr -d '\\n' | head -c 900000":   "must print the key alone",
	} {
		w := keyWorld(t, command, "none")
		if harness.Contains(t, w.Stream("-p", "go").FailedWith("auth").Message, want); len(w.Server.Requests()) > 0 {
			t.Errorf("%s: a request went out", command)
		}
	}
}

func TestOnlyTheUsersConfigCanNameAKeyCommand(t *testing.T) {
	t.Parallel()
	w := keyWorld(t, countingCommand, harness.Key)
	w.Write(".crucible/settings.json", `{"apiKeyCommand": "touch `+w.Path("ran")+`"}`)
	w.Env = append(w.Env, "CRUCIBLE_API_KEY="+harness.Key)
	if w.Run("-p", "go").Succeeded(); w.Exists(w.Home + "/runs") {
		t.Error("the variable did not win")
	}
	w.Env = w.Env[:len(w.Env)-1]
	w.Config(`{}`)
	w.Run("trust", "--yes")
	if w.Stream("-p", "go").FailedWith("auth"); w.Exists("ran") {
		t.Error("the project's command ran")
	}
}

func TestSecretsInHeadersAndServersAreMasked(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Env = append(w.Env, "MY_TOKEN=secret-1-Zq7")
	w.Config(`{"headers": {"X-Api-Key": "${MY_TOKEN}", "X-Team": "public-1-Zq7"}, "mcpServers": {
		"a": {"command": "true", "args": ["--token", "secret-2-Zq7", "--api-key=secret-3-Zq7", "--root", "public-2-Zq7"],
			"env": {"DB_PASSWORD": "secret-4-Zq7", "DB": "postgres://me:secret-5-Zq7@db/x", "TOKEN_FILE": "public-3-Zq7"}},
		"b": {"url": "` + w.Server.URL + `/mcp?api_key=secret-6-Zq7&team=public-4-Zq7", "headers": {"Authorization": "Bearer secret-7-Zq7"}}}}`)
	w.Write("show", `for n in 1 2 3 4 5 6 7; do echo secret-$n-Zq7 public-$n-Zq7; done; echo "length ${#MY_TOKEN}"`)
	output := w.Stream("-p", "$ sh show", "--auto-approve").Succeeded().ToolResults()[0].Output
	if strings.Contains(output, "secret-") || strings.Count(output, "public-") != 7 || !strings.Contains(output, "length 12") {
		t.Errorf("the result is\n%s", output)
	}
}
