package mcp

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"crucible/mcp/jsonrpc"
)

// Over HTTP, the stateless revision repeats parts of each request in headers, so that a proxy can
// route it unread: the method, the name, and the arguments that a tool's schema marks.
const headerMark = "x-mcp-header"

func (s *server) mirror(header http.Header, m jsonrpc.Message) {
	p := decodeAs[params](m.Params)
	if m.Method != "" {
		header.Set("Mcp-Method", m.Method)
	}
	if name := p.Name + p.URI; name != "" {
		header.Set("Mcp-Name", headerValue(name))
	}
	for _, tool := range s.offered().tools {
		if m.Method == "tools/call" && tool.Remote == p.Name {
			maps.Copy(header, tool.marks.headers(p.Arguments))
		}
	}
}

// headerValue encodes text that a header could not carry unchanged.
func headerValue(text string) string {
	const open, shut = "=?base64?", "?="
	unprintable := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if unprintable || text != strings.TrimSpace(text) || strings.HasPrefix(text, open) && strings.HasSuffix(text, shut) {
		return open + base64.StdEncoding.EncodeToString([]byte(text)) + shut
	}
	return text
}

// marks holds the path to each marked argument, by the name of its header.
type marks map[string][]string

// findMarks fails for a schema whose marks could not be obeyed.
func findMarks(root schema) (marks, error) {
	found := marks{}
	err := walk(root, []string{}, 0, func(s schema, path []string) error {
		if _, marked := s[headerMark]; !marked {
			return nil
		}
		name := keyword[string](s, headerMark)
		header := http.CanonicalHeaderKey("Mcp-Param-" + name)
		kinds := slices.DeleteFunc(typesOf(s), func(kind string) bool { return kind == "null" })
		switch {
		case name == "" || strings.ContainsFunc(name, func(r rune) bool { return !isNameRune(r) && !strings.ContainsRune("!#$%&'*+.^`|~", r) }):
			return fmt.Errorf("%q is not a header name", name)
		case found[header] != nil:
			return fmt.Errorf("two arguments are marked for the header %q", name)
		case len(path) == 0:
			return errors.New("something that is not an argument is marked as a header")
		case len(kinds) != 1 || !slices.Contains([]string{"string", "integer", "boolean"}, kinds[0]):
			return fmt.Errorf("the header %q is not a string, an integer or a boolean", name)
		}
		found[header] = path
		return nil
	})
	return found, err
}

func (m marks) headers(arguments json.RawMessage) http.Header {
	header := http.Header{}
	for name, path := range m {
		value := arguments
		for _, step := range path {
			value = decodeAs[map[string]json.RawMessage](value)[step]
		}
		switch decoded := decodeAs[any](value).(type) {
		case string:
			header.Set(name, headerValue(decoded))
		case bool:
			header.Set(name, strconv.FormatBool(decoded))
		case json.Number:
			number, _ := decoded.Float64()
			header.Set(name, strconv.FormatFloat(number, 'f', -1, 64))
		}
	}
	return header
}
