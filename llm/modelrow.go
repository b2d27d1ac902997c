package llm

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A modelRow is a row of /v1/models or of /model/info.
type modelRow struct {
	ID            string
	MaxInput      loose `json:"max_input_tokens"`
	MaxModelLen   loose `json:"max_model_len"`
	ContextLength loose `json:"context_length"`
	MaxOutput     loose `json:"max_output_tokens"`

	Shutdown loose    `json:"shutdown_date"`
	Meta     struct { // llama.cpp
		Window loose `json:"n_ctx"`
	}

	Expiration loose    `json:"expiration_date"` // this group is OpenRouter's
	Parameters []string `json:"supported_parameters"`
	Top        *struct {
		MaxOutput loose `json:"max_completion_tokens"`
	} `json:"top_provider"`
	Pricing struct {
		Prompt, Completion loose
		Read               loose `json:"input_cache_read"`
		Write              loose `json:"input_cache_write"`
	}

	Name   string `json:"model_name"`
	Params struct {
		Model string
		Input loose `json:"input_cost_per_token"`
	} `json:"litellm_params"`
	Info struct {
		ID, Key, Mode  string
		Deprecation    loose  `json:"deprecation_date"`
		Vision         loose  `json:"supports_vision"`
		Provider       string `json:"litellm_provider"`
		Tools          loose  `json:"supports_function_calling"`
		MaxInput       loose  `json:"max_input_tokens"`
		MaxOutput      loose  `json:"max_output_tokens"`
		Input          loose  `json:"input_cost_per_token"`
		Output         loose  `json:"output_cost_per_token"`
		Read           loose  `json:"cache_read_input_token_cost"`
		Write          loose  `json:"cache_creation_input_token_cost"`
		InputOver200k  loose  `json:"input_cost_per_token_above_200k_tokens"`
		OutputOver200k loose  `json:"output_cost_per_token_above_200k_tokens"`
		ReadOver200k   loose  `json:"cache_read_input_token_cost_above_200k_tokens"`
		WriteOver200k  loose  `json:"cache_creation_input_token_cost_above_200k_tokens"`
		InputOver272k  loose  `json:"input_cost_per_token_above_272k_tokens"`
		OutputOver272k loose  `json:"output_cost_per_token_above_272k_tokens"`
		ReadOver272k   loose  `json:"cache_read_input_token_cost_above_272k_tokens"`
	} `json:"model_info"`
}

func (r modelRow) model() Model {
	info := r.Info
	m := Model{
		ID:        cmp.Or(r.Name, r.ID),
		Provider:  strings.Trim(info.Provider+"/"+strings.TrimPrefix(cmp.Or(info.Key, r.Params.Model), info.Provider+"/"), "/"),
		Window:    cmp.Or(info.MaxInput.count(), r.MaxInput.count(), r.MaxModelLen.count(), r.ContextLength.count(), r.Meta.Window.count()),
		MaxOutput: cmp.Or(info.MaxOutput.count(), r.MaxOutput.count()),
		Unfit:     info.Mode != "" && info.Mode != "chat" && info.Mode != "responses" || info.Tools == "false",
		Price:     parsePrice(info.Input, info.Output, info.Read, info.Write),
		Free:      r.Params.Input != "", // LiteLLM gives zero for a model that it does not know
		Retired:   hasPassed(cmp.Or(r.Shutdown, r.Expiration, info.Deprecation)),
		Traits:    Traits{Responses: info.Mode == "responses", NoImages: info.Vision == "false", NestedEffort: r.Top != nil},
	}
	if price := parsePrice(r.Pricing.Prompt, r.Pricing.Completion, r.Pricing.Read, r.Pricing.Write); price != nil {
		m.Price, m.Free = price, true
	}
	if r.Top != nil {
		m.MaxOutput = cmp.Or(m.MaxOutput, r.Top.MaxOutput.count())
		m.Unfit = len(r.Parameters) > 0 && !slices.Contains(r.Parameters, "tools")
	}
	m.Free = m.Free && m.Price != nil && m.Price.Input+m.Price.Output == 0
	if long := parsePrice(info.InputOver200k, cmp.Or(info.OutputOver200k, info.Output), cmp.Or(info.ReadOver200k, info.Read), cmp.Or(info.WriteOver200k, info.Write)); long != nil {
		m.LongPrice, m.LongAbove = long, 200_000
	} else if long := parsePrice(info.InputOver272k, cmp.Or(info.OutputOver272k, info.Output), cmp.Or(info.ReadOver272k, info.Read), info.Write); long != nil {
		m.LongPrice, m.LongAbove = long, 272_000
	}
	return m
}

// parsePrice needs an input and an output price. Cached tokens with no price of their own count as input.
func parsePrice(input, output, read, write loose) *Price {
	part := func(value loose, otherwise float64) float64 {
		if price, ok := value.within(maxPrice); ok && plausible(price) {
			return price
		}
		return otherwise
	}
	const unknown = -1
	in, out := part(input, unknown), part(output, unknown)
	if in == unknown || out == unknown {
		return nil
	}
	return &Price{in, out, part(read, in), part(write, in)}
}

// merge joins two deployments of one model. Either may answer, so it assumes the worse of each.
func merge(a, b Model) Model {
	smaller := func(x, y int) int { return min(cmp.Or(x, y), cmp.Or(y, x)) }
	dearer := func(p, q *Price) *Price {
		if p == nil || q == nil {
			return cmp.Or(p, q)
		}
		return &Price{max(p.Input, q.Input), max(p.Output, q.Output), max(p.CacheRead, q.CacheRead), max(p.CacheWrite, q.CacheWrite)}
	}
	a.Window, a.MaxOutput, a.LongAbove = smaller(a.Window, b.Window), smaller(a.MaxOutput, b.MaxOutput), smaller(a.LongAbove, b.LongAbove)
	a.Price, a.LongPrice = dearer(a.Price, b.Price), dearer(a.LongPrice, b.LongPrice)
	a.Unfit, a.Free, a.Retired = a.Unfit || b.Unfit, a.Free && b.Free, a.Retired && b.Retired
	return a
}

// hasPassed takes a date, with or without a time, or seconds since 1970.
func hasPassed(when loose) bool {
	if seconds, ok := when.within(1e11); ok {
		return seconds > 0 && int64(seconds) <= time.Now().Unix()
	}
	day, err := time.Parse(time.DateOnly, string(when[:min(len(when), len(time.DateOnly))]))
	return err == nil && !day.After(time.Now())
}

// markWildcards finds the models that LiteLLM lists only because a route such as openai/* covers them.
// They share that route's deployment. A list that names no deployments has only the prefixes to go by.
func markWildcards(models []Model, prefixes []string, deployments map[string]string) {
	own := map[string]bool{}
	for _, name := range deployments {
		own[name] = true
	}
	for i, m := range models {
		covered := slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(m.ID, prefix) })
		models[i].Wildcard = !own[m.ID] && (covered || own["*"])
	}
}
