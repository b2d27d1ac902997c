package route

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Tier is how much model a task deserves.
type Tier string

// The tiers, under the names that the configuration uses.
const (
	Fast     Tier = "rapido"
	Balanced Tier = "equilibrado"
	Deep     Tier = "profundo"
)

func tiers() []Tier { return []Tier{Fast, Balanced, Deep} }

// The keywords, in lower case and without accents. Each form is spelt out, because stems
// match too much: "list" is in "listen", and "roda" in "rodape".
const (
	deepWords = `refactor refactors refactored refactoring investigate investigates investigating investigation
		architecture architectures architectural architect debug debugging redesign diagnose
		refatora refatore refatorar refatorando refatoracao refatoracoes investiga investigue investigar investigando investigacao
		arquitetura arquiteturas arquitetural arquitectura debuga debugue debugar depura depure depurar depuracao
		redesenha redesenhe redesenhar diagnostica diagnostique diagnosticar`
	quickWords = `list show run display
		lista liste listar mostra mostre mostrar roda rode rodar executa executar exibe exiba exibir`
)

// Classify picks the tier for a prompt. It makes no model call.
func Classify(prompt string, plan bool) Tier {
	prompt = strings.TrimSpace(prompt)
	length, lines := utf8.RuneCountInString(prompt), strings.Count(prompt, "\n")+1
	switch {
	case plan || length > 600 || lines > 8 || hasKeyword(prompt, deepWords):
		return Deep
	case lines == 1 && length <= 120 && hasKeyword(prompt, quickWords):
		return Fast
	}
	return Balanced
}

func hasKeyword(prompt, keywords string) bool {
	known := strings.Fields(keywords)
	words := strings.FieldsFunc(strings.Map(fold, prompt), func(r rune) bool {
		return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(known, word) })
}

// fold drops a letter's case and accent, whether the accent is part of it or follows it.
func fold(r rune) rune {
	if unicode.Is(unicode.Mn, r) {
		return -1
	}
	r = unicode.ToLower(r)
	if i := slices.Index([]rune("áàâãäéèêëíìîïóòôõöúùûüç"), r); i >= 0 {
		return rune("aaaaaeeeeiiiiooooouuuuc"[i])
	}
	return r
}
