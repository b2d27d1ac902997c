package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"crucible/agent/internal/config"
	"crucible/agent/internal/event"
	"crucible/llm"
	"crucible/llm/route"
)

// ErrNoModel says that the user must choose a model, as the endpoint refuses the default one.
var ErrNoModel = errors.New("no model is chosen")

// maxListed is the number of models that an error names.
const maxListed = 40

// Choose sets the model for a prompt, and returns AUTO's announcement if it was AUTO's choice.
// used is the size of the conversation in tokens.
func (c *Caller) Choose(ctx context.Context, prompt string, planning bool, used int) (announcement string, err error) {
	m := c.Models
	c.Model = m.Current()
	m.mu.Lock()
	standIn, noModel := m.standIn, m.noModel
	m.mu.Unlock()
	c.byDefault = noModel
	if m.IsAuto() {
		tier := route.Classify(prompt, planning)
		if c.Model, err = m.Router().Pick(ctx, tier, used); err == nil {
			announcement = fmt.Sprintf("AUTO: %s → %s", tier, c.Model)
		} else if ctx.Err() == nil {
			c.Model, c.byDefault = standIn, true
			m.out.Noticef("AUTO is not available, so %s is used: %v", c.Model, err)
		}
	}
	err = cmp.Or(event.Stopped(ctx), m.checkPriced(ctx, c.Model))
	if event.Code(err) == event.CodeUsage && c.byDefault {
		// The default model may lack a price because it is gone.
		if ids := m.chatModels(ctx); len(ids) > 0 && !slices.Contains(ids, c.Model) {
			err = c.FallBack(ctx, &llm.Error{NoModel: true})
		}
	}
	return announcement, err
}

func (m *Models) chatModels(ctx context.Context) (ids []string) {
	all, _ := m.Router().Models(ctx)
	for _, model := range all {
		if model.Usable() {
			ids = append(ids, model.ID)
		}
	}
	return ids
}

// FallBack meets the endpoint's refusal of the default model, by moving to its only chat model. It
// then returns nil. It never chooses among several, and returns any other failure as it is.
func (c *Caller) FallBack(ctx context.Context, failure error) error {
	if remote, ok := errors.AsType[*llm.Error](failure); !ok || !remote.NoModel || !c.byDefault || c.Model != config.DefaultModel {
		return failure
	}
	m := c.Models
	ids := slices.DeleteFunc(m.chatModels(ctx), func(id string) bool { return id == c.Model })
	if len(ids) != 1 {
		return cmp.Or(event.Stopped(ctx), event.Fail(event.CodeProvider,
			"%w, and the endpoint does not serve the default, %s: choose one from `crucible models` with --model or /model. It has %d chat models: %s",
			ErrNoModel, c.Model, len(ids), strings.Join(ids[:min(len(ids), maxListed)], ", ")))
	}
	m.out.Noticef("the endpoint does not serve the default model %s, so its only chat model is used: %s", c.Model, ids[0])
	c.Model = ids[0]
	m.mu.Lock()
	m.standIn, m.latest = c.Model, c.Model
	m.mu.Unlock()
	return m.checkPriced(ctx, c.Model)
}

// ForSummary returns the model that summarises so many tokens: under AUTO a cheap one.
func (c *Caller) ForSummary(ctx context.Context, tokens int) string {
	if m := c.Models; m.IsAuto() {
		if cheap, err := m.Router().Pick(ctx, route.Fast, tokens); err == nil && m.checkPriced(ctx, cheap) == nil {
			return cheap
		}
	}
	return c.Model
}

// checkPriced refuses a model whose cost --max-cost could not follow.
func (m *Models) checkPriced(ctx context.Context, model string) error {
	if m.config.Options.MaxCost == 0 {
		return nil
	}
	router := m.Router()
	if router.Wait(ctx); router.Priced(model) || ctx.Err() != nil {
		return event.Stopped(ctx)
	}
	// Models asks again after an outage. A wrong key or address is the cause to report, not the price.
	_, err := router.Models(ctx)
	if router.Priced(model) || ctx.Err() != nil {
		return event.Stopped(ctx)
	}
	if remote, ok := errors.AsType[*llm.Error](err); ok && (remote.Kind != llm.Provider || remote.Temporary || remote.Status == 0) {
		return err
	}
	return event.Fail(event.CodeUsage, "--max-cost needs a price above zero, and the endpoint gives none for %s; set \"prices\" in config.json, choose another model, or bound the run with --max-turns and --timeout", model)
}
