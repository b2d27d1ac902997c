package tools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/url"
	"regexp"
	"strings"
	"time"

	"crucible/agent/internal/call"
	"crucible/agent/tool/charset"
	"crucible/agent/tool/webtext"
)

const (
	fetchPatience = 15 * time.Second
	maxPage       = 2 << 20 // bytes, after decompression
	maxURL        = 8192
	maxErrorPage  = 2000 // bytes shown of the text that comes with a failure
)

// Fetch returns fetch_url.
func Fetch() Tool {
	type args struct {
		URL    string  `json:"url" also:"uri link"`
		Offset float64 `json:"offset"`
	}
	return define("fetch_url", call.Fetch, "Get an http or https URL as text; HTML becomes Markdown.",
		`{"type":"object","properties":{"url":{"type":"string"},"offset":{"type":"integer"}},"required":["url"]}`,
		func(a args) (call.Call, error) {
			address, err := url.Parse(strings.TrimSpace(a.URL))
			if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" || len(a.URL) > maxURL {
				return call.Call{}, fmt.Errorf("bad arguments: %.200q is not a whole http or https URL of at most %d bytes", a.URL, maxURL)
			}
			// A browser encodes spaces and accents. net/url does that for the path only.
			address.RawQuery = regexp.MustCompile(`[^!#-~]`).ReplaceAllStringFunc(address.RawQuery, url.PathEscape)
			return call.Call{Target: address.String(), Run: func(ctx context.Context, grant call.Grant) (call.Result, error) {
				result, err := fetchPage(ctx, grant, whole(a.Offset))
				if errors.Is(err, context.DeadlineExceeded) {
					err = fmt.Errorf("cannot fetch %s: timed out: there was no whole answer within %v", address.Redacted(), fetchPatience)
				} else if err != nil {
					err = fmt.Errorf("cannot fetch %s: %w", address.Redacted(), err)
				}
				return result, err
			}}, refuseIf(a.Offset < 0, "bad arguments: offset cannot be negative", "")
		})
}

func fetchPage(ctx context.Context, grant call.Grant, offset int) (call.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	page, err := grant.Get(ctx)
	if err != nil {
		return call.Result{}, err
	}
	defer page.Body.Close()
	if page.Redirect != "" {
		fact := fmt.Sprintf("HTTP %d: the page redirects to %.8192s, which was not followed: it is another host, port or scheme.",
			page.Status, page.Redirect)
		return call.Result{Text: fact + " Call fetch_url with that URL to go on.", Shown: fact}, nil
	}

	var out listing
	text, err := pageText(page, &out)
	if page.Status/100 != 2 {
		status := fmt.Sprintf("HTTP %d %s\n", page.Status, page.StatusText)
		return call.Result{Text: strings.TrimSpace(status + string(charset.Cut(text, maxErrorPage))), Failed: true}, nil
	}
	if err != nil {
		return call.Result{}, err
	}
	if offset > 0 && offset >= len(text) {
		return call.Result{}, fmt.Errorf("offset %d is past the end: the text has %s", offset, countOf(len(text), "byte"))
	}
	start := len(charset.Cut(text, offset))
	part := charset.Cut(text[start:], call.MaxResult)
	if start+len(part) < len(text) {
		if line := bytes.LastIndexByte(part, '\n') + 1; line > call.MaxResult*9/10 {
			part = part[:line]
		}
		out.note(fmt.Sprintf("cut: the text has %d bytes", len(text)), fmt.Sprintf(". Use offset=%d for more", start+len(part)))
	}
	out.text.WriteString(cmp.Or(string(part), "[the page has no text; it may need JavaScript]") + "\n")
	return out.result(), nil
}

// pageText returns a page's body as readable UTF-8, and notes in out what is amiss with it.
func pageText(page call.Page, out *listing) ([]byte, error) {
	kind, parameters, _ := mime.ParseMediaType(page.Type)
	if kind != "" && !isTextType(kind) {
		return nil, fmt.Errorf("its type is %.100s, and only text can be read", kind)
	} else if page.Encoding != "" && page.Encoding != "identity" {
		return nil, fmt.Errorf("it is compressed with %.100s, and only gzip can be read", page.Encoding)
	}
	body, err := io.ReadAll(io.LimitReader(page.Body, maxPage+1))
	if err != nil {
		return nil, err
	}
	body, tooLarge := charset.Cut(body, maxPage), len(body) > maxPage
	if kind == "" {
		kind, _, _ = strings.Cut(page.Sniff(body), ";")
	}
	isHTML := kind == "text/html" || kind == "application/xhtml+xml"
	label := parameters["charset"]
	if label == "" && isHTML {
		label = webtext.Charset(body)
	}
	if !isTextType(kind) || charset.Binary(body) {
		return nil, fmt.Errorf("it is binary (%.100s), and only text can be read", strings.TrimSpace(kind+" "+label))
	}
	body, marked := bytes.CutPrefix(body, []byte(charset.BOM))
	switch {
	case marked, label == "", among(label, "utf8 usascii ascii"):
		body = charset.Lenient(body)
	case among(label, "iso88591 latin1 l1 windows1252 cp1252"):
		body = charset.Decode(body)
	default:
		body = bytes.ToValidUTF8(body, []byte("?"))
		out.note(fmt.Sprintf("the page's charset, %.100s, is not supported: only its ASCII text is reliable", label), "")
	}
	if tooLarge || len(body) > maxPage { // conversion can treble the size
		body = charset.Cut(body, maxPage)
		out.note("the page is larger than 2 MB, and only that much was read", "; for the rest, download it and use grep")
	}
	if isHTML {
		body = webtext.Convert(body, page.URL)
	}
	return body, nil
}

func isTextType(kind string) bool {
	subtype := strings.TrimPrefix(kind[strings.LastIndexAny(kind, "/+")+1:], "x-")
	return strings.HasPrefix(kind, "text/") || among(subtype, "json ndjson jsonl xml javascript ecmascript yaml toml sh sql")
}
