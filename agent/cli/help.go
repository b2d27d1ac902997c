package cli

import (
	"os"
	"slices"
	"strings"

	"crucible/agent/internal/text"
	"crucible/agent/term"
	"crucible/store"
)

// The help's second column starts at helpIndent, and ends before helpWidth.
const helpIndent, helpWidth = 29, 80

// userLanguage reads only the user's own config. If that is broken, the locale decides.
func userLanguage() text.Language {
	config, _, _ := store.FindHome().LoadConfig()
	return text.Choose(config.Language, os.Getenv)
}

type helpPage struct {
	strings.Builder
	language text.Language
}

// helpFor returns the help of the subcommands that words name, or else all of it.
func helpFor(words []string, language text.Language) string {
	page := &helpPage{language: language}
	if subs := named(words); len(subs) > 0 {
		page.subcommandHelp(subs)
		return page.String()
	}
	page.line("Crucible is a coding agent for the terminal.")
	page.line("\nUsage:")
	page.row("crucible", "[PROMPT]", "talk to it")
	page.row("crucible -p", "PROMPT", "run one turn, and exit")
	for _, sub := range subcommands() {
		page.row("crucible "+sub.name, sub.args, sub.help)
	}
	for _, group := range new(commandLine).flagGroups() {
		page.WriteString("\n")
		page.line(group.title)
		page.flags(group.flags)
	}
	page.line("\nEnvironment: CRUCIBLE_BASE_URL, CRUCIBLE_API_KEY, CRUCIBLE_MODEL, and\nCRUCIBLE_HOME (default ~/.config/crucible), which holds config.json.")
	return page.String()
}

// named returns the subcommand that words start with, or else those that share their first word.
func named(words []string) (family []subcommand) {
	for _, sub := range subcommands() {
		if name := strings.Fields(sub.name); len(words) >= len(name) && slices.Equal(words[:len(name)], name) {
			return []subcommand{sub}
		} else if len(words) > 0 && words[0] == name[0] {
			family = append(family, sub)
		}
	}
	return family
}

// form writes how a subcommand is called.
func (s subcommand) form(language text.Language) string {
	form := strings.TrimSpace("crucible " + s.name + " " + language.Sprintf(s.args))
	for _, f := range flagsOf(s) {
		form += " [" + strings.TrimSpace(f.name+" "+language.Sprintf(f.value)) + "]"
	}
	return form
}

func flagsOf(subs ...subcommand) []flag {
	return slices.DeleteFunc(new(commandLine).subcommandFlags(), func(f flag) bool { return !slices.ContainsFunc(subs, f.belongsTo) })
}

func (f flag) belongsTo(s subcommand) bool { return slices.Contains(strings.Fields(s.flags), f.name) }

func (p *helpPage) subcommandHelp(subs []subcommand) {
	p.line("Usage:")
	for _, sub := range subs {
		p.row(sub.form(p.language), "", sub.help)
	}
	p.line("\nFlags:")
	p.flags(flagsOf(subs...))
	p.row("--cwd", "DIR", "the project (default: this folder)")
	p.line("\ncrucible --help lists the flags for the model and for permissions.")
}

func (p *helpPage) line(phrase text.Phrase) { p.WriteString(p.language.Sprintf(phrase) + "\n") }

func (p *helpPage) flags(flags []flag) {
	for _, f := range flags {
		p.row(strings.TrimPrefix(f.short+", "+f.name, ", "), f.value, f.help)
	}
}

// row writes a name and its value, and folds the help into the second column.
func (p *helpPage) row(name string, value, help text.Phrase) {
	row := "  " + strings.TrimSpace(name+" "+p.language.Sprintf(value))
	for i, word := range strings.Fields(p.language.Sprintf(help)) {
		if used := term.Width(row); i == 0 && used >= helpIndent-1 || used+1+term.Width(word) >= helpWidth {
			p.WriteString(row + "\n")
			row = ""
		}
		row += strings.Repeat(" ", max(1, helpIndent-term.Width(row))) + word
	}
	p.WriteString(row + "\n")
}
