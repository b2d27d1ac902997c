package llm

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"strings"
	"unicode"
)

const (
	maxCatalogue = 64 << 20
	maxModels    = 50_000

	openRouterHost = "openrouter.ai"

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
func (c *Client) Models(ctx context.Context) ([]Model, error) {
	dog := c.watch(ctx, listWait)
	defer dog.stop()
	response, err := c.send(dog.ctx, "/models", nil)
	if err != nil {
		return nil, dog.explain(err)
	}
	return c.readModels(dog, response.Body)
}

// ModelInfo returns LiteLLM's prices and limits. Other servers, and some keys, get an error.
func (c *Client) ModelInfo(ctx context.Context) ([]Model, error) {
	dog := c.watch(ctx, listWait)
	defer dog.stop()
	response, err := c.do(dog.ctx, c.root()+"/model/info", nil)
	if isNoRoute(err) { // a gateway in front may pass on only /v1
		response, err = c.do(dog.ctx, c.root()+"/v1/model/info", nil)
	}
	if err != nil {
		return nil, dog.explain(err)
	}
	return c.readModels(dog, response.Body)
}

// readModels reads either list a row at a time, since LiteLLM's runs to megabytes.
func (c *Client) readModels(dog *watchdog, body io.ReadCloser) ([]Model, error) {
	defer body.Close()
	limited := &io.LimitedReader{R: watchedReader{body, dog}, N: maxCatalogue}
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
		err = decoder.Decode(&row)
		if _, mistyped := err.(*json.UnmarshalTypeError); mistyped {
			err = nil
		}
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
