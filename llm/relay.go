package llm

import (
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// A Relay takes a Client's requests to another Client's Forward, which has the key and the route.
type Relay interface {
	http.RoundTripper
	Answers(context.Context) bool // it is within reach
	Await(context.Context) bool   // it is again, after however long
}

// Forward sends a relayed request with this Client's key and headers. It refuses whatever a Client would
// not itself request. The Status of a failure is the one to answer with.
func (c *Client) Forward(ctx context.Context, method, path string, body []byte) (*http.Response, *Error) {
	api, root := regexp.QuoteMeta(c.base.Path)+"(/v1)?", regexp.QuoteMeta(c.root())
	routes := regexp.MustCompile(`^(POST (` + api + `/(chat/completions|responses)|` + root + `/api/(generate|show))|` +
		`GET (` + api + `/models|` + root + `/((v1/)?model/info|api/ps|props|api/v1/models)))$`)
	if !routes.MatchString(method + " " + path) {
		return nil, &Error{Status: http.StatusBadRequest, text: "the relay passes only the model routes of " + c.where()}
	}
	if method == http.MethodGet {
		body = nil
	}
	if strings.HasSuffix(path, "/props") {
		c.Recognise() // this end, too, must know llama.cpp's way with connections
	}
	response, failure := c.request(ctx, path, body)
	if failure != nil {
		failure.Status = map[bool]int{true: http.StatusBadGateway, false: http.StatusBadRequest}[failure.Temporary]
	}
	return response, failure
}

// PublicURL returns the endpoint's URL without the parts that may be secret.
func (c *Client) PublicURL() string { return c.where() }

// Secrets returns each key that the Client has had, and the other credentials in the headers and the URL, which it knows by their names.
func (c *Client) Secrets() []string {
	password, _ := c.base.User.Password()
	secrets, named := []string{password}, c.base.Query()
	for key := range c.keys.Range {
		secrets = append(secrets, key.(string))
	}
	maps.Copy(named, c.header)
	credential := regexp.MustCompile(`(?i)auth|key|token|secret|pass|cred|cookie|sig`)
	for name, values := range named {
		if credential.MatchString(name) {
			secrets = append(secrets, strings.TrimPrefix(values[0], "Bearer "))
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < 4 }) // it would match everywhere
}
