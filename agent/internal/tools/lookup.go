package tools

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"crucible/agent/internal/call"
	"crucible/agent/tool/charset"
)

// Loaded starts a result of LookUp. The names of the tools follow, with blanks between them.
const Loaded = "Now among your tools: "

const (
	maxHits  = 8
	maxQuery = 1000 // bytes
)

// LookUp returns search_mcp_tools, which stands in for these when they are too many to send.
func LookUp(remote []Tool) Tool {
	type args struct {
		Query string `json:"query" also:"name keywords pattern"`
	}
	return define("search_mcp_tools", call.LookUp,
		"Load up to 8 MCP tools, with their descriptions and arguments. Give names from the system message, or keywords.",
		`{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}`,
		func(a args) (call.Call, error) {
			return call.Call{Target: a.Query, Run: func(context.Context, call.Grant) (call.Result, error) {
				hits := bestFirst(remote, charset.Cut(a.Query, maxQuery))
				return call.Result{Text: Loaded + strings.Join(hits[:min(len(hits), maxHits)], " ")},
					refuseIf(hits == nil, "no MCP tool matches", ". Give a name from the system message, or other words")
			}}, nil
		})
}

// bestFirst returns the tools that have a word of the query, or its singular. A longer word says more.
func bestFirst(all []Tool, query string) (hits []string) {
	words, scores := regexp.MustCompile(`[\pL\pN_-]+`).FindAllString(strings.ToLower(query), -1), map[string]int{}
	for _, t := range all {
		name, description := strings.ToLower(t.Name), strings.ToLower(t.Description)
		for _, word := range words {
			switch stem := cmp.Or(strings.TrimSuffix(word, "s"), word); {
			case name == word || strings.HasSuffix(name, "__"+word):
				scores[t.Name] += 10 * len(word)
			case strings.Contains(name, stem):
				scores[t.Name] += 3 * len(stem)
			case strings.Contains(description, stem):
				scores[t.Name] += len(stem)
			}
		}
		if scores[t.Name] > 0 {
			hits = append(hits, t.Name)
		}
	}
	slices.SortStableFunc(hits, func(a, b string) int { return scores[b] - scores[a] })
	return hits
}
