package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"crucible/llm"
)

// overrides returns the configured ids that can be used, and a warning for each of the others.
func (r *Router) overrides() (usable map[Tier]string, warnings []string) {
	aliases := map[string]Tier{"fast": Fast, "balanced": Balanced, "deep": Deep}
	usable = map[Tier]string{}
	for _, name := range slices.Sorted(maps.Keys(r.options.Overrides)) {
		id, folded := r.options.Overrides[name], strings.Map(fold, name)
		tier, isAlias := cmp.Or(aliases[folded], Tier(folded)), aliases[folded] != ""
		_, listed := r.listed[id]
		_, described := r.described[id]
		switch {
		case !slices.Contains(tiers(), tier):
			warnings = append(warnings, fmt.Sprintf("auto.%s is not a tier: use rapido, equilibrado or profundo (fast, balanced, deep)", name))
		case id == "" || isAlias && usable[tier] != "":
		case !listed && !described && len(r.listed)+len(r.described) > 0:
			warnings = append(warnings, fmt.Sprintf("auto.%s: the endpoint has no model %q, so that tier is chosen by price", name, id))
		default:
			usable[tier] = id
		}
	}
	return usable, warnings
}

// candidates returns the models that tiers are derived from.
func (r *Router) candidates() []Info {
	return slices.DeleteFunc(r.catalogue(), func(m Info) bool { return m.Unfit || m.Retired || m.Wildcard || inputPrice(m) == 0 })
}

func inputPrice(m Info) float64 { return cmp.Or(m.Price, &llm.Price{}).Input }

// byPrice orders by input price and then by output price, with the unpriced last.
func byPrice(a, b Info) int {
	if inputPrice(a) == 0 || inputPrice(b) == 0 {
		return cmp.Compare(inputPrice(b), inputPrice(a))
	}
	return cmp.Or(cmp.Compare(a.Price.Input, b.Price.Input), cmp.Compare(a.Price.Output, b.Price.Output))
}

// derive picks a tier's model from candidates, of which there is at least one.
func derive(tier Tier, candidates []Info) Info {
	cheapest, dearest := slices.MinFunc(candidates, byPrice), slices.MaxFunc(candidates, byPrice)
	switch tier {
	case Fast:
		return cheapest
	case Deep:
		return dearest
	}
	middle := math.Sqrt(cheapest.Price.Input * dearest.Price.Input)
	// Rounded, so that a tie goes to the cheaper model and not to an error of arithmetic.
	distance := func(m Info) float64 { return math.Round(1e9 * math.Abs(math.Log(m.Price.Input/middle))) }
	return slices.MinFunc(candidates, func(a, b Info) int { return cmp.Or(cmp.Compare(distance(a), distance(b)), byPrice(a, b)) })
}

// obstacle returns the reason why AUTO cannot work with what is known now, or nil.
func (r *Router) obstacle() error {
	if overrides, _ := r.overrides(); len(overrides) == len(tiers()) || len(r.candidates()) > 0 {
		return nil
	}
	const wayOut = `name a model for each of rapido, equilibrado and profundo under "auto" in config.json`
	if cause := cmp.Or(r.fetchErr, r.probeErr); cause != nil {
		return fmt.Errorf("no model has a known price (%w): try again, or %s", cause, wayOut)
	}
	return errors.New("the endpoint gives no price for any chat model: " + wayOut)
}

// Unavailable returns the reason why AUTO cannot work, or nil if it can or a probe may yet
// make it so. It sends nothing: call it after Models.
func (r *Router) Unavailable() error {
	defer r.lock()()
	if r.fetchErr == nil && len(r.unprobed()) > 0 {
		return nil
	}
	return r.obstacle()
}

// ready waits for the catalogue, probes if AUTO needs that, and returns the reason why AUTO cannot work, or nil.
func (r *Router) ready(ctx context.Context) error {
	// If the overrides or the cache let AUTO work, a slow or failing catalogue does not hold up the turns.
	r.fetch(ctx, outagePause)
	unlock := r.lock()
	workable, deadline := r.obstacle() == nil, r.patienceEnd
	unlock()
	if workable {
		brief, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		r.Wait(brief)
	} else {
		r.await(ctx, 0)
	}

	unlock = r.lock()
	overrides, warnings := r.overrides()
	unlock()
	for _, warning := range warnings {
		r.warnOnce(warning)
	}
	if len(overrides) < len(tiers()) {
		r.round(ctx, func() []Info {
			awaited := r.fetchEnd.IsZero() || r.fetchErr != nil // the catalogue may yet give the prices for nothing
			if awaited || r.probeErr != nil && (r.obstacle() == nil || time.Since(r.probeEnd) < outagePause) {
				return nil
			}
			return r.unprobed()
		})
	}
	defer r.lock()()
	return cmp.Or(ctx.Err(), r.obstacle())
}

// Pick returns the model for a tier and a history of that many tokens. It may wait for the
// catalogue and probe, and its error says why AUTO cannot work.
func (r *Router) Pick(ctx context.Context, tier Tier, historyTokens int) (id string, err error) {
	if err := r.ready(ctx); err != nil {
		return "", err
	}
	defer r.lock()()
	overrides, _ := r.overrides()
	priced := r.candidates()
	pool := slices.Clone(priced)
	for _, tier := range tiers() {
		if id := overrides[tier]; id != "" {
			pool = append(pool, r.info(id))
		}
	}
	if len(pool) == 0 { // the catalogue has changed meanwhile
		return "", r.obstacle()
	}
	if isSuspect := func(m Info) bool { return r.suspect[m.ID] }; slices.ContainsFunc(pool, func(m Info) bool { return !isSuspect(m) }) {
		pool, priced = slices.DeleteFunc(pool, isSuspect), slices.DeleteFunc(priced, isSuspect)
	}

	choice := slices.MinFunc(pool, byPrice)
	if i := slices.IndexFunc(pool, func(m Info) bool { return m.ID == overrides[tier] }); i >= 0 {
		choice = pool[i]
	} else if len(priced) > 0 {
		choice = derive(tier, priced)
	} else if i := slices.IndexFunc(pool, func(m Info) bool { return m.ID == overrides[Balanced] }); i >= 0 {
		choice = pool[i]
	}

	window := func(m Info) int { return cmp.Or(m.Window, r.options.Window) }
	tooSmall := func(m Info) bool { return window(m) < historyTokens+headroom }
	if !tooSmall(choice) {
		return choice.ID, nil
	}
	if fitting := slices.DeleteFunc(slices.Clone(pool), tooSmall); len(fitting) > 0 {
		return slices.MinFunc(fitting, byPrice).ID, nil
	}
	// Among equal windows the tier's own model stays.
	return slices.MaxFunc(slices.Insert(pool, 0, choice), func(a, b Info) int { return cmp.Compare(window(a), window(b)) }).ID, nil
}

// Failed marks a model that failed or stalled, so that the next turn skips it.
func (r *Router) Failed(id string) { r.locked(func() { r.failing[id] = true }) }

// NextTurn begins a turn, in which the models that failed during the last one are skipped.
func (r *Router) NextTurn() {
	r.locked(func() { r.suspect, r.failing = r.failing, map[string]bool{} })
}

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
	words := strings.FieldsFunc(strings.Map(fold, prompt), func(r rune) bool { return r != '_' && !unicode.In(r, unicode.L, unicode.Nd) })
	isUsed := func(keyword string) bool { return slices.Contains(words, keyword) }
	switch {
	case plan || length > 600 || lines > 8 || slices.ContainsFunc(strings.Fields(deepWords), isUsed):
		return Deep
	case lines == 1 && length <= 120 && slices.ContainsFunc(strings.Fields(quickWords), isUsed):
		return Fast
	}
	return Balanced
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
