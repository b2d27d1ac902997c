package llm

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
)

const (
	maxCatalogue, maxModels = 64 << 20, 50_000
	// A price per token outside this range is a mistake, such as a price per million.
	minPrice, maxPrice = 1e-12, 0.01
)

// A Model is what an endpoint says about one of its models. A zero field is unknown.
type Model struct {
	ID        string `json:"id"`
	Provider  string `json:"provider,omitempty"` // the provider and model behind an alias
	Window    int    `json:"window,omitempty"`
	MaxOutput int    `json:"maxOutput,omitempty"`
	Unfit     bool   `json:"unfit,omitempty"` // known not to chat, or not to call tools
	Price     *Price `json:"price,omitempty"`
	LongPrice *Price `json:"longPrice,omitempty"` // for a prompt of more than LongAbove tokens
	LongAbove int    `json:"longAbove,omitempty"`
	Free      bool   `json:"free,omitempty"` // a Price of zero is meant, and does not stand for unknown
	Retired   bool   `json:"retired,omitempty"`
	Wildcard  bool   `json:"wildcard,omitempty"` // listed only because a route such as openai/* covers it
	Traits    Traits `json:"traits,omitzero"`
}

// A Price is in USD per token.
type Price struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cacheRead"`
	CacheWrite float64 `json:"cacheWrite"`
}

// Plausible reports whether every part of p is zero or could be a real price.
func (p Price) Plausible() bool {
	return plausible(p.Input) && plausible(p.Output) && plausible(p.CacheRead) && plausible(p.CacheWrite)
}

func plausible(price float64) bool { return price == 0 || price >= minPrice && price <= maxPrice }

// Models returns the models that the key may use, in the endpoint's order, without wildcards.
func (c *Client) Models(ctx context.Context) ([]Model, error) { return c.list(ctx, c.send, "/models") }

// ModelInfo returns LiteLLM's prices and limits. Other servers, and some keys, get an error.
func (c *Client) ModelInfo(ctx context.Context) ([]Model, error) {
	models, err := c.list(ctx, c.do, c.root()+"/model/info")
	if isNoRoute(err) { // a gateway in front may pass on only /v1
		return c.list(ctx, c.do, c.root()+"/v1/model/info")
	}
	return models, err
}

func (c *Client) list(ctx context.Context, get func(context.Context, string, []byte) (*http.Response, error), path string) ([]Model, error) {
	dog := c.watch(ctx, listWait)
	defer dog.stop()
	response, err := get(dog.ctx, path, nil)
	if err != nil {
		return nil, dog.explain(err)
	}
	defer response.Body.Close()
	dog.body = response.Body
	return c.readModels(dog)
}

// readModels reads either list a row at a time, since LiteLLM's runs to megabytes.
func (c *Client) readModels(dog *watchdog) ([]Model, error) {
	limited := &io.LimitedReader{R: dog, N: maxCatalogue}
	in := bufio.NewReader(limited)
	start, _ := in.Peek(512)
	notAPI := c.notAPI(start)
	if strings.HasPrefix(string(start), "\ufeff") {
		in.ReadRune()
	}
	decoder := json.NewDecoder(in)
	if !enterList(decoder) {
		return nil, dog.explain(notAPI)
	}
	models, position := []Model{}, map[string]int{}
	deployments := map[string]string{} // the model that each serves, or "*" for several
	var prefixes []string              // of wildcard routes
	var err error
	for err == nil && decoder.More() && len(models) <= maxModels {
		var row modelRow
		err = unlessMistyped(decoder.Decode(&row))
		m := row.model()
		if m.ID == "" || len(m.ID) > 256 || strings.ContainsFunc(m.ID, func(r rune) bool { return !unicode.IsPrint(r) }) {
			continue
		}
		if name, seen := deployments[row.Info.ID]; seen && name != m.ID {
			deployments[row.Info.ID] = "*"
		} else if row.Info.ID != "" {
			deployments[row.Info.ID] = m.ID
		}
		if i, seen := position[m.ID]; seen {
			models[i] = merge(models[i], m)
		} else if prefix, _, wild := strings.Cut(m.ID, "*"); !wild {
			position[m.ID], models = len(models), append(models, m)
		} else if prefix != "" && len(prefixes) < 100 {
			prefixes = append(prefixes, prefix)
		}
	}
	if limited.N == 0 || len(models) > maxModels {
		return nil, c.fail(Provider, "the model list of %s is over the limit of 64 MB or %d models", c.where(), maxModels)
	}
	if _, endErr := decoder.Token(); err != nil || endErr != nil {
		return nil, dog.explain(c.temporary("the model list of %s is cut or damaged: try again", c.where()))
	}
	markWildcards(models, prefixes, deployments)
	io.Copy(io.Discard, in) // so that the connection can be used again
	return models, nil
}

// enterList moves to the first row of {"data": [...]} or of a bare list.
func enterList(decoder *json.Decoder) bool {
	token, _ := decoder.Token()
	if token != json.Delim('{') {
		return token == json.Delim('[')
	}
	for decoder.More() {
		if key, _ := decoder.Token(); key == "data" {
			token, err := decoder.Token()
			return err == nil && (token == json.Delim('[') || token == nil) // Ollama with no models says null
		}
		if decoder.Decode(new(json.RawMessage)) != nil {
			break
		}
	}
	return false
}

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
	listedPrice := parsePrice(r.Pricing.Prompt, r.Pricing.Completion, r.Pricing.Read, r.Pricing.Write)
	m := Model{
		ID:        cmp.Or(r.Name, r.ID),
		Provider:  strings.Trim(info.Provider+"/"+strings.TrimPrefix(cmp.Or(info.Key, r.Params.Model), info.Provider+"/"), "/"),
		Window:    cmp.Or(info.MaxInput.count(), r.MaxInput.count(), r.MaxModelLen.count(), r.ContextLength.count(), r.Meta.Window.count()),
		MaxOutput: cmp.Or(info.MaxOutput.count(), r.MaxOutput.count()),
		Unfit:     info.Mode != "" && info.Mode != "chat" && info.Mode != "responses" || info.Tools == "false",
		Price:     cmp.Or(listedPrice, parsePrice(info.Input, info.Output, info.Read, info.Write)),
		Retired:   hasPassed(cmp.Or(r.Shutdown, r.Expiration, info.Deprecation)),
		Traits:    Traits{Responses: info.Mode == "responses", NoImages: info.Vision == "false", NestedEffort: r.Top != nil},
	}
	if r.Top != nil {
		m.MaxOutput = cmp.Or(m.MaxOutput, r.Top.MaxOutput.count())
		m.Unfit = len(r.Parameters) > 0 && !slices.Contains(r.Parameters, "tools")
	}
	// LiteLLM gives zero for a model that it does not know, so its zero counts only if the admin set it.
	m.Free = (listedPrice != nil || r.Params.Input != "") && m.Price != nil && m.Price.Input+m.Price.Output == 0
	output, read := cmp.Or(info.OutputOver200k, info.OutputOver272k, info.Output), cmp.Or(info.ReadOver200k, info.ReadOver272k, info.Read)
	if long := parsePrice(info.InputOver200k, output, read, cmp.Or(info.WriteOver200k, info.Write)); long != nil {
		m.LongPrice, m.LongAbove = long, 200_000
	} else if long := parsePrice(info.InputOver272k, output, read, info.Write); long != nil {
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
	if in, out := part(input, unknown), part(output, unknown); in != unknown && out != unknown {
		return &Price{in, out, part(read, in), part(write, in)}
	}
	return nil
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
