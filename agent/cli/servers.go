package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"crucible/agent/term"
	"crucible/perm"
	"crucible/store"
)

// pairs takes the values of a flag such as --env NAME=VALUE.
func pairs(into *map[string]string, separator string) func(string) string {
	return func(pair string) (want string) {
		name, value, found := strings.Cut(pair, separator)
		if !found || name == "" || strings.ContainsAny(name, " \t") {
			return "NAME" + separator + "VALUE"
		} else if *into == nil {
			*into = map[string]string{}
		}
		(*into)[name] = strings.TrimSpace(value)
		return ""
	}
}

// atServerCommand reports whether the last word is the command of mcp add, whose own flags may follow.
func (l *commandLine) atServerCommand() bool {
	return len(l.words) == 4 && l.words[0] == "mcp" && l.words[1] == "add" && !strings.Contains(l.words[3], "://")
}

func (c call) addServer(context.Context) error {
	name, target, server := c.arg(0), c.arg(1), c.server
	switch address, err := url.Parse(regexp.MustCompile(`\$\{.*?\}`).ReplaceAllString(target, "0")); {
	case !regexp.MustCompile(`^[\w.-]{1,64}$`).MatchString(name):
		return usage("a server's name has up to 64 letters, digits and the signs _ . -, unlike %q", name)
	case strings.Contains(target, "://"):
		if server.URL = target; err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" {
			return usage("%q is no http or https URL", target)
		} else if len(c.args) > 2 || c.has("--env") {
			return usage("a server at a URL takes no arguments and no --env; it takes --header")
		}
	case target == "" || c.has("--header"):
		return usage("--header needs a URL, and any other server a command")
	default:
		// The entry holds in every project, where ./server would be that project's file.
		if server.Command, server.Args = target, c.args[2:]; strings.Contains(target, "/") && target[0] != '$' {
			server.Command, _ = filepath.Abs(target)
		}
	}
	return c.saveServer(name, &server, "Added "+name+": "+c.addressOf(server))
}

func (c call) removeServer(context.Context) error {
	return c.saveServer(c.arg(0), nil, "Removed "+c.arg(0)+".")
}

func (c call) saveServer(name string, server *store.Server, report string) error {
	if c.Inspect {
		return usage("--inspect runs and writes nothing, so it cannot %s a server", c.words[1])
	}
	err := store.FindHome().SaveServer(name, server)
	if err == nil {
		say(report)
	}
	return err
}

// addressOf leaves out a server's variables and headers, and masks the secrets in the rest.
func (c call) addressOf(server store.Server) string {
	return c.agent.MaskSecrets(cmp.Or(server.URL, strings.Join(append([]string{server.Command}, server.Args...), " ")))
}

// listServers starts none of them.
func (c call) listServers(context.Context) error {
	table, listed := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), 0
	list := func(servers map[string]store.Server, scope string) {
		for _, name := range slices.Sorted(maps.Keys(servers)) {
			state := scope
			if listed++; servers[name].Disabled {
				state += ", disabled"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", term.Visible(name), term.Visible(state), term.Visible(c.addressOf(servers[name])))
		}
	}
	list(c.agent.Config().MCPServers, "user")
	if home := store.FindHome(); !c.Inspect {
		folders, _ := home.Project(c.agent.Roots().Project).Folders()
		files, _, _ := home.LoadSettingsFiles(folders) // the agent has reported their faults
		for _, file := range files {
			scope := file.Name
			if scope == perm.SettingsFile {
				scope = "project"
			}
			if !file.Folder.Trusts(file.Settings) {
				scope += ", not trusted"
			}
			list(file.MCPServers, scope)
		}
	}
	if err := c.agent.Gate().Ceiling.Check("mcpServers"); err != nil {
		notices([]string{err.Error()})
	}
	if listed == 0 {
		notices([]string{"there are no MCP servers; add one with crucible mcp add NAME COMMAND"})
	}
	return table.Flush()
}
