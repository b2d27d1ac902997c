package webtext

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

const (
	maxIndent = 8    // levels of lists and quotes
	maxLink   = 2000 // bytes
	maxLinked = 4096 // targets remembered
)

// gap returns the number of line ends that set an element apart.
func gap(name string) int {
	switch name {
	case "p", "pre", "table", "blockquote", "hr", "title", "dl", "figure", "h1", "h2", "h3", "h4", "h5", "h6":
		return 2
	case "div", "ul", "ol", "menu", "li", "dt", "dd", "tr", "caption", "figcaption", "section", "article", "main",
		"header", "footer", "nav", "aside", "form", "fieldset", "details", "summary", "address", "center":
		return 1
	}
	return 0
}

func (c *converter) begin(e *element) {
	if c.verbatim > 0 && e.name != "pre" {
		if e.name == "br" || gap(e.name) > 0 && len(c.code) > 0 && !bytes.HasSuffix(c.code, []byte("\n")) {
			c.code = append(c.code, '\n')
		}
		return
	}
	if slices.Contains([]string{"h1", "h2", "h3", "pre", "table"}, e.name) {
		c.leaveCells()
	}
	c.separate(gap(e.name))
	switch e.name {
	case "base":
		if base, err := c.base.Parse(e.href); err == nil && len(e.href) <= maxLink {
			c.base = base
		}
	case "h1", "h2", "h3", "h4", "h5", "h6":
		c.marker = strings.Repeat("#", int(e.name[1]-'0')) + " "
	case "br":
		c.separate(min(c.lineEnds+1, 2))
	case "pre":
		c.verbatim++
	case "blockquote":
		c.indent = append(c.indent, "> ")
	case "dd":
		c.indent = append(c.indent, "  ")
	case "li":
		c.bullet = "- "
		if list := c.nearest("ol", "ul"); list != nil && list.name == "ol" {
			list.count++
			c.bullet = strconv.Itoa(list.count) + ". "
		}
		c.indent, c.bulletAt = append(c.indent, strings.Repeat(" ", len(c.bullet))), len(c.indent)
	case "td", "th":
		if row := c.nearest("tr"); row != nil {
			if e.layout = row.layout; e.layout {
				c.separate(1)
				return
			}
			if row.count++; row.count == 1 {
				c.word("|")
			}
		}
		c.space = true
		c.cells++
	case "code", "tt", "kbd", "samp":
		if !slices.ContainsFunc(c.open, func(outer element) bool { return outer.closing == "`" }) {
			c.opening, e.closing = c.opening+"`", "`"
		}
	case "sup":
		c.opening += "^"
	case "a":
		if target := c.resolve(e.href); target != "" && !c.linked[e.href] {
			c.opening, e.closing = c.opening+"[", "]("+target+")"
		}
	case "img":
		if target := c.resolve(e.src); target != "" && strings.TrimSpace(e.alt) != "" {
			e.alt = "![" + e.alt + "](" + target + ")"
		}
		c.text([]byte(e.alt))
	}
}

func (c *converter) end(e *element) {
	if e.name == "pre" {
		if c.verbatim--; c.verbatim == 0 {
			c.fence()
		}
	}
	if c.verbatim > 0 {
		return
	}
	switch e.name {
	case "title":
		c.titleEnd = len(c.out)
	case "h1", "h2", "h3", "h4", "h5", "h6":
		c.marker = ""
	case "blockquote", "dd", "li":
		if c.indent = c.indent[:len(c.indent)-1]; c.bulletAt >= len(c.indent) {
			c.bullet = ""
		}
	case "td", "th":
		if !e.layout {
			c.cells--
			c.space = true
			c.word("|")
		}
	case "tr":
		if table := c.nearest("table"); table != nil && e.count > 0 && !e.layout {
			if table.count++; table.count == 1 && c.cells == 0 {
				c.separate(1)
				c.word("|" + strings.Repeat(" --- |", e.count))
			}
		}
	}
	if (e.closing != "" || e.name == "sup") && c.opening != "" { // a mark that is still waiting had no text
		c.opening = c.opening[:len(c.opening)-1]
	} else if e.closing != "" {
		c.out = append(c.out, e.closing...)
		if e.name == "a" && len(c.linked) < maxLinked {
			c.linked[e.href] = true
		}
	}
	if e.name == "p" && len(c.open) > 1 && c.open[len(c.open)-2].name == "li" { // a list stays tight
		c.separate(1)
	} else {
		c.separate(gap(e.name))
	}
}

// leaveCells turns the open table rows into plain blocks, for content that no line of a table can
// hold. Older sites put the whole page in one cell.
func (c *converter) leaveCells() {
	if c.cells == 0 {
		return
	}
	for i := range c.open {
		c.open[i].layout = true
	}
	c.cells = 0
	if bytes.HasSuffix(c.out, []byte("\n|")) || string(c.out) == "|" { // the row is still empty
		c.out = bytes.TrimRight(c.out[:len(c.out)-1], "\n")
	}
}

func (c *converter) nearest(names ...string) *element {
	for i := len(c.open) - 1; i >= 0; i-- {
		if slices.Contains(names, c.open[i].name) {
			return &c.open[i]
		}
	}
	return nil
}

// resolve returns the whole URL of a link, or nothing if it leads to no other page.
func (c *converter) resolve(reference string) string {
	if reference == "" || reference[0] == '#' || len(reference) > maxLink {
		return ""
	}
	target, err := c.base.Parse(reference)
	if err != nil || target.Scheme == "javascript" || target.Scheme == "data" {
		return ""
	}
	return target.String()
}

func (c *converter) separate(lineEnds int) {
	if c.cells > 0 {
		c.space = c.space || lineEnds > 0
	} else if c.bullet == "" {
		c.lineEnds = max(c.lineEnds, lineEnds)
	}
}

func (c *converter) text(text []byte) {
	if c.verbatim > 0 {
		c.code = append(c.code, text...)
		return
	}
	for len(text) > 0 {
		end := bytes.IndexAny(text, " \t\n\r\f")
		if end < 0 {
			end = len(text)
		}
		if end == 0 {
			c.space, text = true, text[1:]
			continue
		}
		word := strings.ReplaceAll(string(text[:end]), "\u00A0", " ")
		if c.cells > 0 {
			word = strings.ReplaceAll(word, "|", `\|`)
		}
		c.word(c.marker + c.opening + word)
		c.marker, c.opening, text = "", "", text[end:]
	}
}

func (c *converter) word(word string) {
	if len(c.out) > 0 {
		c.out = append(c.out, "\n\n"[:c.lineEnds]...)
	}
	if c.lineEnds > 0 || len(c.out) == 0 {
		for i, piece := range c.indent[:min(len(c.indent), maxIndent)] {
			if c.bullet != "" && i == min(c.bulletAt, maxIndent-1) {
				piece = c.bullet
			}
			c.out = append(c.out, piece...)
		}
	} else if c.space {
		c.out = append(c.out, ' ')
	}
	c.out = append(c.out, word...)
	c.lineEnds, c.space, c.bullet = 0, false, ""
}

// fence writes the collected code between fences that it does not hold itself. Its lines get no
// indentation, so that they can be copied.
func (c *converter) fence() {
	code := bytes.TrimRight(bytes.TrimLeft(c.code, "\n"), " \t\n")
	c.code = c.code[:0]
	if len(code) == 0 {
		return
	}
	fence := "```"
	for len(fence) < 10 && bytes.Contains(code, []byte(fence)) {
		fence += "`"
	}
	if len(c.out) > 0 {
		c.out = append(c.out, "\n\n"...)
	}
	c.out = append(append(append(c.out, fence+"\n"...), code...), "\n"+fence...)
	c.lineEnds, c.bullet = 2, ""
}
