package yaml

// inline reads quoted or plain text, or a collection in brackets.
func (p *parser) inline(parent int, inFlow bool) (n Node, err error) {
	n = Node{Kind: Text, Line: p.line}
	switch p.peek() {
	case '[':
		return p.flow(parent, List, ']')
	case '{':
		return p.flow(parent, Map, '}')
	case '"', '\'':
		n.Text, err = p.quoted(parent)
		return n, err
	}
	n.Text, err = p.plain(parent, inFlow)
	switch n.Text {
	case "~", "null", "Null", "NULL":
		n.Kind = Null
	}
	return n, err
}

func (p *parser) flow(parent int, kind Kind, closer byte) (Node, error) {
	n, keys := Node{Kind: kind, Line: p.line}, keyLines{}
	if p.depth++; p.depth > maxDepth {
		return n, p.errorf("values are nested more than %d deep", maxDepth)
	}
	p.at++
	for p.skip(); p.peek() != closer; p.skip() {
		if p.peek() == 0 {
			return n, &Error{n.Line, "the bracket on this line is never closed"}
		}
		item, err := p.inline(parent, true)
		if p.skip(); err == nil && kind == Map {
			if item, err = p.flowValue(parent, item); err == nil {
				err = keys.add(item)
			}
		}
		if err != nil {
			return n, err
		}
		n.Items = append(n.Items, item)
		if p.skip(); p.peek() == ',' {
			p.at++
		} else if p.peek() != closer && p.peek() != 0 {
			return n, p.errorf("expected a comma or %c for the bracket on line %d; put text that holds : [ ] { or } in quotes", closer, n.Line)
		}
	}
	p.depth--
	p.at++
	return n, nil
}

// flowValue refuses a key without a colon, which is nearly always text cut short by a comma.
func (p *parser) flowValue(parent int, key Node) (value Node, err error) {
	if key.Kind == List || key.Kind == Map || p.peek() != ':' {
		return value, &Error{key.Line, `expected "key: value" between { and }; put text that holds a comma in quotes`}
	}
	p.at++
	if p.skip(); p.peek() != ',' && p.peek() != '}' && p.peek() != 0 {
		value, err = p.inline(parent, true)
	}
	value.Key, value.Line = key.Text, key.Line
	return value, err
}
