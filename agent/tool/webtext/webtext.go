// Package webtext turns HTML into Markdown for a model to read.
//
// Headings, lists, code, tables and link targets are kept. Scripts, styles, controls and menus are
// dropped. It works on tokens and builds no tree, so its memory does not depend on the nesting.
package webtext

import (
	"bytes"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
)

const (
	maxDepth = 128       // elements that are open at once; deeper ones become siblings
	maxText  = 6 << 20   // link targets and indentation can make the text longer than the page
	maxTag   = 128 << 10 // a longer tag is passed over: the tokenizer would index all its attributes
)

// An element is a start tag, with the attributes that matter.
type element struct {
	name                        string
	href, src, alt, class, role string
	hidden                      bool
	count                       int    // a list's last number, a row's cells, a table's rows
	closing                     string // what ends a link or a piece of code
	layout                      bool   // a table row, or its cell, that only arranges the page
}

// A converter lays out words. Line ends and marks wait for the next word, so that an element without
// text leaves no trace.
type converter struct {
	base      *url.URL
	keepMenus bool
	linked    map[string]bool // targets that have been given; saying them again would drown the text
	open      []element
	dropFrom  int // the depth of the element that is being dropped, or 0

	out      []byte
	titleEnd int
	indent   []string // one piece for each open list item, definition or quote
	cells    int      // open table cells, in which blocks run on in one line
	verbatim int      // open pre elements
	code     []byte   // their text

	lineEnds int
	space    bool
	bullet   string // stands in for indent[bulletAt] on a list item's first line
	bulletAt int
	marker   string // of a heading
	opening  string // one byte for each inline element
}

// Convert returns the text of a page in UTF-8. Links are resolved against address.
func Convert(page []byte, address *url.URL) []byte {
	text, bodyStart := convert(page, address, false)
	if len(text) == bodyStart { // the page is nothing but a menu
		text, _ = convert(page, address, true)
	}
	return text
}

func convert(page []byte, address *url.URL, keepMenus bool) (text []byte, bodyStart int) {
	c := converter{base: address, keepMenus: keepMenus, linked: map[string]bool{}}
	tokens := html.NewTokenizer(bytes.NewReader(page))
	for len(c.out) < maxText {
		tokens.SetMaxBuf(0)
		if bytes.HasPrefix(page, []byte("<")) && !bytes.HasPrefix(page, []byte("<!")) {
			tokens.SetMaxBuf(maxTag)
		}
		kind := tokens.Next()
		page = page[min(len(tokens.Raw()), len(page)):]
		switch kind {
		case html.ErrorToken:
			if tokens.Err() != html.ErrBufferExceeded {
				c.closeTo(0)
				return c.out, c.titleEnd
			}
			_, page, _ = bytes.Cut(page, []byte(">"))
			tokens = html.NewTokenizer(bytes.NewReader(page))
		case html.TextToken:
			if text := tokens.Text(); c.dropFrom == 0 && !c.isPermalink(text) {
				c.text(text)
			}
		case html.StartTagToken, html.SelfClosingTagToken:
			e := readElement(tokens)
			c.start(e)
			if kind == html.SelfClosingTagToken && e.name != "a" {
				tokens.NextIsNotRawText()
			}
			if isVoid(e.name) || kind == html.SelfClosingTagToken && (e.name != "a" || e.href == "") {
				c.closeTo(len(c.open) - 1)
			}
		case html.EndTagToken:
			name, _ := tokens.TagName()
			c.closeNearest([]string{string(name)}, nil)
		}
	}
	return append(c.out, "\n[the rest of the page was left out]"...), c.titleEnd
}

func readElement(tokens *html.Tokenizer) element {
	name, more := tokens.TagName()
	e := element{name: string(name)}
	for more {
		var key, value []byte
		switch key, value, more = tokens.TagAttr(); string(key) {
		case "href":
			e.href = strings.TrimSpace(string(value))
		case "src":
			e.src = strings.TrimSpace(string(value))
		case "alt":
			e.alt = string(value)
		case "class", "id":
			e.class += " " + strings.ToLower(string(value))
		case "role":
			e.role = string(value)
		case "start":
			if first, err := strconv.Atoi(string(value)); err == nil && e.name == "ol" {
				e.count = first - 1
			}
		case "hidden":
			e.hidden = e.hidden || string(value) != "until-found"
		case "aria-hidden":
			e.hidden = e.hidden || string(value) == "true"
		case "style":
			e.hidden = e.hidden || strings.Contains(strings.ReplaceAll(string(value), " ", ""), "display:none")
		}
	}
	return e
}

func (c *converter) start(e element) {
	switch e.name { // these end tags may be left out
	case "li":
		c.closeNearest([]string{"li"}, []string{"ul", "ol", "menu"})
	case "dt", "dd":
		c.closeNearest([]string{"dt", "dd"}, []string{"dl"})
	case "td", "th":
		c.closeNearest([]string{"td", "th"}, []string{"table"})
	case "tr", "a", "option":
		c.closeNearest([]string{e.name}, []string{"table"})
	}
	if last := len(c.open) - 1; last == maxDepth || last >= 0 && c.open[last].name == "p" && gap(e.name) > 0 {
		c.closeTo(last)
	}
	if c.dropFrom > 0 && c.open[c.dropFrom-1].cannotHold(e) { // the menu was not closed, or was no menu
		c.closeTo(c.dropFrom - 1)
	}
	if c.open = append(c.open, e); c.dropFrom == 0 && (e.isUnseen() || !c.keepMenus && e.isMenu()) {
		c.dropFrom = len(c.open)
	} else if c.dropFrom == 0 {
		c.begin(&c.open[len(c.open)-1])
	}
}

// closeNearest closes the innermost element with one of names, unless one of limits lies inside it.
func (c *converter) closeNearest(names, limits []string) {
	for i := len(c.open) - 1; i >= 0 && !slices.Contains(limits, c.open[i].name); i-- {
		if slices.Contains(names, c.open[i].name) {
			c.closeTo(i)
			return
		}
	}
}

func (c *converter) closeTo(depth int) {
	for last := len(c.open) - 1; last >= depth; last-- {
		if c.dropFrom == 0 {
			c.end(&c.open[last])
		} else if c.dropFrom == len(c.open) {
			c.dropFrom = 0
		}
		c.open = c.open[:last]
	}
}

// isPermalink recognises the sign that links a heading to itself.
func (c *converter) isPermalink(text []byte) bool {
	return len(c.open) > 0 && strings.HasPrefix(c.open[len(c.open)-1].href, "#") && len(bytes.Trim(text, "¶§#🔗\u200B")) == 0
}

// cannotHold reports whether e is dropped as a menu, and inner is content that does not belong in one.
// A div that is merely named menu is taken for content once it holds a paragraph or code.
func (e *element) cannotHold(inner element) bool {
	guessed := (inner.name == "p" || inner.name == "pre") && e.name == "div" && e.role == "" && e.hasClass("menu")
	return (inner.name == "main" || inner.role == "main" || guessed) && !e.isUnseen()
}

func (e *element) isUnseen() bool {
	switch e.name {
	case "script", "style", "noscript", "template", "svg", "iframe", "noembed", "noframes", "select", "datalist":
		return true
	case "html", "body": // often hidden until a script has run
		return false
	}
	return e.hidden && e.role != "tabpanel" || e.hasClass("linenos", "lineno")
}

func (e *element) isMenu() bool {
	switch {
	case e.name == "nav", e.name == "footer", slices.Contains([]string{"navigation", "menu", "menubar", "search", "contentinfo"}, e.role):
		return true
	case e.name == "div", e.name == "ul", e.name == "aside", e.name == "header":
		return e.hasClass("nav", "navbar", "navigation", "menu", "breadcrumb", "breadcrumbs", "footer", "mobile-nav") &&
			!e.hasClass("section") // the id of a section is its heading
	}
	return e.name == "button" && strings.Contains(e.class, "copy")
}

func (e *element) hasClass(names ...string) bool {
	for class := range strings.FieldsSeq(e.class) {
		if slices.Contains(names, class) {
			return true
		}
	}
	return false
}

// isVoid reports whether an element has no end tag.
func isVoid(name string) bool {
	void := []string{"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "track", "wbr"}
	return slices.Contains(void, name)
}

// Charset returns the charset that a page's head declares, if any.
func Charset(page []byte) string {
	tokens := html.NewTokenizer(bytes.NewReader(page[:min(len(page), 8192)]))
	for tokens.Next() != html.ErrorToken {
		token := tokens.Token()
		for _, attribute := range token.Attr {
			_, label, found := strings.Cut(strings.ToLower(attribute.Key+"="+attribute.Val), "charset=")
			if found && token.Data == "meta" && (attribute.Key == "charset" || attribute.Key == "content") {
				return strings.Trim(label, `"'; `)
			}
		}
	}
	return ""
}
