package cli

const help = `Crucible is a coding agent for the terminal.

Usage:
  crucible [--continue | --resume [ID]] [--yolo]   talk to it
  crucible -p PROMPT | --prompt-file FILE          run one turn; piped input joins the prompt
  crucible --auto [--workflow NAME]                run a workflow
  crucible models [--json]                         list the endpoint's models
  crucible permissions check KIND TARGET           show the verdict on a call (bash, read,
                                                   write, fetch, mcp or spawn)
  crucible trust [--yes]                           review and trust the project's settings
  crucible audit [ID] [--json]                     list each call of a session
  crucible rewind [ID] [--turn N] [--only files|conversation] [--force]
  crucible skill install SOURCE [--path DIR] [--project] [--force]
  crucible skill list | update [NAME] | remove NAME
  crucible workflow list | run NAME
  crucible agent stdio                             serve an editor over ACP
  crucible --version | --help

Where and with what:
  --model ID|auto            auto picks by price, turn by turn
  --cwd DIR                  the project (default: this folder)
  --resume-session ID        go on with that session; --continue takes the latest
  --no-session               save nothing: no session, audit trail, snapshot or recap

What it may do:
  --allow RULE, --deny RULE  such as 'bash(go test:*)' or 'write(src/**)'; they repeat
  --add-dir DIR              also write there; repeats
  --permission-mode settings|allow-all|plan
  --auto-approve             the same as allow-all; deny rules still hold
  --tools A,B                offer only these tools
  --disallowed-tools A,B     offer all but these
  --sandbox workspace|read-only|off
                             have the kernel confine commands (Linux)
  --sandbox-net              let them use the network
  --inspect                  read code that you do not trust, and do nothing else

For scripts:
  --output-format text|stream-json
  --max-turns N              model calls in a turn (default 50)
  --max-cost USD             stop when the run has cost this much
  --timeout DURATION         stop after, say, 10m
  --strict                   fail on a refusal, or when the steps run out
  --stdin                    wait for piped input, however slow

Environment: CRUCIBLE_BASE_URL, CRUCIBLE_API_KEY, CRUCIBLE_MODEL, and CRUCIBLE_HOME
(default ~/.config/crucible), which holds config.json.
`
